/*
 * For tests/test_failures.py: driver-failures STRIDE SYMFS CAPTURE OPERATION [ARGUMENT...]
 *
 * Does the operation, from making the code to releasing it. Then again in a child process for every
 * STRIDE-th call that can fail, and prints a line wherever that gives neither the same result nor
 * an error, or leaves something behind. The last line counts the tries and the errors.
 *
 * A thread that does not start changes the numbers of the graph's nodes, but only at times. So the
 * result is first compared with that from a graph whose nodes are numbered backwards.
 */
#include "auxflow.h"
#include "decoder/base/compiler.h"
#include "decoder/base/index_map.h"
#include "decoder/code/store.h"
#include "tests/drivers/faults.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

enum {
	SECONDS_TO_HANG = 120,
	SAME_RESULT = 10,
	CLEAN_ERROR,
	COMPLAINED
};

static struct auxflow_options options = { .size = sizeof options, .jobs = 1 };
static const char *symfs, *path, *operation;
static char **arguments;
static int argument_count, output;
static struct auxflow_error error;
static uint64_t digest;
static uint8_t trace[1 << 20];
static bool renumbers;

/* ---- Results ---- */

static void note(const void *bytes, size_t size)
{
	digest = hash_mix(digest) + hash_bytes(bytes, size);
}

static void note_number(uint64_t number)
{
	note(&number, sizeof number);
}

static void note_text(const char *text)
{
	note(text, text ? strlen(text) : 0);
}

static void note_file(int fd)
{
	static char bytes[1 << 16];
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, bytes, sizeof bytes, at)) > 0; at += got)
		note(bytes, (size_t)got);
}

static bool note_summary(struct auxflow_summary *summary)
{
	if (!summary)
		return false;
	note_number(summary->instructions + summary->first_time + summary->last_time);
	note(summary->gaps, sizeof summary->gaps);
	note(&summary->trace_bytes, sizeof summary->trace_bytes);
	for (size_t i = 0; i < summary->thread_count; i++)
		note_text(summary->threads[i].comm), note_number(summary->threads[i].instructions);
	for (size_t i = 0; i < summary->function_count; i++)
		note_text(summary->functions[i].name),
			note_number(summary->functions[i].instructions);
	for (size_t i = 0; i < summary->file_count; i++)
		note_text(summary->files[i].path), note_number(summary->files[i].state);
	auxflow_summary_free(summary);
	return true;
}

static bool note_records(void *context, const struct auxflow_record *records, size_t count)
{
	(void)context;
	for (const struct auxflow_record *at = records; at < records + count; at++)
		digest = hash_mix(digest + at->ip) + at->to + at->time + at->kind +
			 (uint32_t)at->tid;
	return true;
}

static bool note_spans(void *capture, const struct auxflow_span *spans, size_t count)
{
	struct auxflow_record records[AUXFLOW_PATH_RECORDS];

	for (const struct auxflow_span *span = spans; span < spans + count; span++) {
		/* Where flow is cut into spans may vary. */
		note_records(NULL, &span->record, span->record.kind != AUXFLOW_KIND_NONE);
		for (size_t i = 0; i < span->path_count; i++)
			note_records(NULL, records,
				     auxflow_path_records(capture, &span->paths[i], records));
	}
	return true;
}

/* A sum, since the order of a folder's files is not fixed. */
static int note_and_remove(const char *name, const struct stat *status, int type, struct FTW *place)
{
	uint64_t sum = digest;
	int fd = type == FTW_F ? open(name, O_RDONLY) : -1;

	(void)status;
	if (!place->level)
		return 0;
	digest = 0;
	note_text(name);
	if (fd >= 0)
		note_file(fd), close(fd);
	digest += sum;
	return remove(name);
}

/* ---- Operations ---- */

static bool is(const char *name)
{
	return !strcmp(operation, name);
}

static bool note_profile(void *context, const struct auxflow_profile *profile)
{
	(void)context;
	note(profile->bytes, profile->size);
	return true;
}

static bool compare_with(struct auxflow_capture *capture, const char *other,
			 const struct auxflow_options *chosen, const struct auxflow_output *layout)
{
	struct auxflow_code *code = auxflow_code_create(&symfs, 1, &error);
	struct auxflow_capture *after = code ? auxflow_open(other, code, &error) : NULL;
	struct auxflow_summary *summaries[2];
	bool compared = after &&
			auxflow_diff(capture, after, chosen, layout, output, summaries, &error) &&
			note_summary(summaries[0]) && note_summary(summaries[1]);

	auxflow_close(after);
	auxflow_code_release(code);
	return compared;
}

static bool export_flow(struct auxflow_capture *capture)
{
	struct auxflow_output layout = { .size = sizeof layout };
	struct auxflow_options chosen = options;
	const char *other = NULL;

	while (!is("diff") && strcmp(auxflow_format_name(layout.format), operation) != 0)
		if (++layout.format == AUXFLOW_FORMAT_COUNT)
			errx(2, "no such operation: %s", operation);
	for (char **word = arguments; *word; word++) {
		const char *value = strchrnul(*word, '=') + 1;

		if (!strcmp(*word, "compress"))
			layout.compress = true;
		else if (!strncmp(*word, "show=", 5))
			layout.show = (enum auxflow_show)strtoul(value, NULL, 10);
		else if (!strncmp(*word, "last=", 5))
			chosen.last = strtoull(value, NULL, 10);
		else if (!strncmp(*word, "function=", 9))
			chosen.function = value;
		else if (!strncmp(*word, "at=", 3))
			layout.at = value;
		else if (!strcmp(*word, "contexts"))
			layout.contexts = true;
		else if (!strcmp(*word, "graph"))
			layout.format = AUXFLOW_FORMAT_FLAMEGRAPH;
		else if (!strncmp(*word, "other=", 6))
			other = value;
		else if (!strncmp(*word, "binary=", 7))
			layout.binary = value;
		else
			layout.fields = *word;
	}
	if (layout.binary && !strcmp(layout.binary, "all")) {
		layout.binary = NULL;
		return note_summary(
			auxflow_export_each(capture, &chosen, &layout, note_profile, NULL, &error));
	}
	return other ? compare_with(capture, other, &chosen, &layout)
		     : note_summary(auxflow_export(capture, &chosen, &layout, output, &error));
}

/* Arguments: the number of an enum auxflow_by, and a function if that needs one. */
static bool tally_twice(struct auxflow_capture *capture)
{
	struct auxflow_tally_options wanted = { .size = sizeof wanted,
						.by = (enum auxflow_by)strtoul(arguments[0], NULL,
									       10),
						.own_lines = true,
						.function = arguments[1] };
	struct auxflow_options window = options;
	struct auxflow_tally *tally = auxflow_tally_create(&wanted, &error);

	window.time_start = window.start_is_relative = argument_count > 1;

	bool added = tally && note_summary(auxflow_tally_add(tally, capture, &options, &error)) &&
		     note_summary(auxflow_tally_add(tally, capture, &window, &error)) &&
		     auxflow_tally_end(tally, &error);
	const struct auxflow_row *row;

	for (size_t i = 0; added && (row = auxflow_tally_row(tally, i)); i++) {
		note_text(row->function), note_text(row->file), note_text(row->assembly);
		note_number(row->instructions + row->count + row->taken + row->own_line);
		note_number(row->samples.latency + row->target_count);
	}
	auxflow_tally_destroy(tally);
	return added;
}

static bool use_capture(struct auxflow_capture *capture, FILE *stream)
{
	struct auxflow_script script = {
		.size = sizeof script,
		.itrace = arguments[0],
		.fields = (const char *const *)arguments + 1,
		.field_count = (size_t)MAX(argument_count - 1, 0),
		.no_itrace = is("script") && !strcmp(arguments[0], "-"),
		.time_percent = is("script") && strchr(arguments[0], 'q') ? "0%-40%,60%-90%" : NULL,
		.graph_function = is("script") && strchr(arguments[0], 'G') ? "main" : NULL,
		.switch_events = true,
		.mmap_events = true
	};
	struct auxflow_verdict verdict = { 0 };

	for (size_t i = 0; auxflow_warning(capture, i); i++)
		note_text(auxflow_warning(capture, i));
	if (is("count"))
		return note_summary(auxflow_count(capture, &options, &error));
	if (is("tally"))
		return tally_twice(capture);
	if (is("read"))
		return note_summary(auxflow_read(capture, &options, note_records, NULL, &error));
	if (is("spans"))
		return note_summary(
			auxflow_read_spans(capture, &options, note_spans, capture, &error));
	if (is("script"))
		return note_summary(auxflow_script(capture, &options, &script, output, &error));
	if (is("describe"))
		return auxflow_describe(capture, AUXFLOW_TEXT, stream, &error) &&
		       auxflow_describe(capture, AUXFLOW_JSON, stream, &error);
	if (is("dump"))
		return auxflow_dump(capture, stream, &error);
	if (is("pack"))
		return auxflow_pack(capture, "./pack", &error);
	if (!is("verify"))
		return export_flow(capture);

	bool verified = auxflow_verify(capture, &options, &verdict, &error);

	note_number(verdict.instructions + verdict.differs);
	return verified;
}

/* Arguments: pt, etr or trbe; the program; and anything to get records instead of edges. */
static bool feed_buffers(struct auxflow_code *code, const struct auxflow_input *input)
{
	struct auxflow_feed_options mode = { .size = sizeof mode,
					     .records = arguments[2] ? note_records : NULL };
	struct auxflow_feed *feed = auxflow_feed_create(input, &mode, code, &error);
	const struct auxflow_counts *counts = NULL;
	int fd = open(path, O_RDONLY);
	size_t size = (size_t)read(fd, trace, sizeof trace);

	close(fd);
	for (int i = 0; i < 2 && feed && (counts || !i); i++) {
		bool fed = auxflow_feed_bytes(feed, trace, size, &error) &&
			   auxflow_feed_aux(feed, 1, &error) &&
			   auxflow_feed_code_changes(feed, 0, UINT64_MAX, &error);

		counts = auxflow_feed_end(feed, &error);
		if (counts && !fed)
			errx(COMPLAINED, "a feed went on after a failure");
		for (size_t j = 0; counts && j < counts->edge_count; j++)
			digest +=
				hash_bytes(&counts->edges[j], offsetof(struct auxflow_edge, kind));
		note_number(counts ? counts->instructions + counts->gap_count : 0);
	}
	auxflow_feed_destroy(feed);
	return counts;
}

/* Find the blocks that ran, forget them, and number them again from the last. */
static void renumber_nodes(struct auxflow_code *code, const struct auxflow_input *input)
{
	struct auxflow_capture *capture = auxflow_open_input(path, input, code, &error);
	struct graph *graph = &code->graph;
	struct graph_writer writer = { .graph = graph };

	if (capture)
		auxflow_summary_free(auxflow_count(capture, &options, &error));
	for (uint32_t i = 1; i < graph->region_count; i++)
		memset(graph->regions[i].buckets, 0,
		       ((graph->regions[i].size >> BUCKET_SHIFT) + 1) * sizeof(uint32_t));
	for (const struct node *node = graph->nodes + graph->node_count; --node > graph->nodes;)
		if (node->region && !node->stated)
			graph_node_at(&writer, place_in(&graph->regions[node->region], node->isa,
							node->offset));
	auxflow_close(capture);
}

static bool operate(FILE *stream)
{
	if (is("merge"))
		return auxflow_merge((const char *const *)arguments, (size_t)argument_count, output,
				     &error);

	struct auxflow_code *code = auxflow_code_create(&symfs, 1, &error);
	struct auxflow_input input = { .size = sizeof input };
	struct auxflow_image image = { 0 };
	struct auxflow_capture *capture = NULL;
	bool done = false;

	if (is("feed") || is("bare")) {
		input.raw = *arguments[0] == 'p'   ? AUXFLOW_RAW_PT
			    : *arguments[0] == 'e' ? AUXFLOW_RAW_ETR
						   : AUXFLOW_RAW_TRBE;
		image.path = arguments[1];
		input.images = &image;
		input.image_count = 1;
	}
	if (renumbers && !is("feed"))
		renumber_nodes(code, &input);
	if (code && is("feed"))
		done = feed_buffers(code, &input);
	else if (code && (capture = auxflow_open_input(path, &input, code, &error)))
		done = is("bare") ? note_summary(auxflow_count(capture, &options, &error))
				  : use_capture(capture, stream);
	auxflow_close(capture);
	auxflow_code_release(code);
	return done;
}

/* ---- Trying ---- */

struct outcome {
	bool done, left_files;
	uint64_t digest;
	unsigned long calls;
	long blocks, mapped, descriptors;
};

static long count_descriptors(void)
{
	long count = 0;

	for (int fd = 0; fd < 64; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static struct outcome attempt(unsigned long fault, bool lasts)
{
	struct outcome outcome = { .blocks = -live_blocks(),
				   .mapped = -mapped_bytes(),
				   .descriptors = -count_descriptors() };
	FILE *stream = faulty_stream(output = memfd_create("output", 0));

	error.status = AUXFLOW_OK;
	digest = 0;
	faults_arm(fault, lasts);
	outcome.done = operate(stream);
	outcome.calls = faults_disarm();
	/* What a call leaves in the stream's buffer could still fail to be written. */
	note_file(output);
	outcome.digest = digest;
	digest = 0;
	nftw(".", note_and_remove, 8, FTW_DEPTH | FTW_PHYS);
	outcome.left_files = digest;
	outcome.digest += digest;
	fclose(stream);
	close(output);
	outcome.blocks += live_blocks();
	outcome.mapped += mapped_bytes();
	outcome.descriptors += count_descriptors();
	return outcome;
}

static const char *complaint(const struct outcome *outcome, const struct outcome *sound)
{
	bool says_why = error.status == AUXFLOW_ERROR_MEMORY ||
			error.status == AUXFLOW_ERROR_WRITE ||
			(error.status == AUXFLOW_ERROR_READ && strstr(error.message, "set TMPDIR"));

	if (outcome->done && outcome->digest != sound->digest)
		return "another result";
	if (!outcome->done && (!error.status || !says_why))
		return error.status ? error.message : "a failure without an error";
	if (!outcome->done && outcome->left_files)
		return "files are left";
	if (outcome->descriptors > 0 || outcome->mapped > 0)
		return "a descriptor or mapping leaks";
	if (outcome->blocks > sound->blocks ||
	    (__lsan_do_recoverable_leak_check && __lsan_do_recoverable_leak_check()))
		return "memory leaks";
	return NULL;
}

static int try_in_child(unsigned long fault, bool lasts, const struct outcome *sound)
{
	pid_t child = fork();
	int status;

	if (!child) {
		alarm(SECONDS_TO_HANG);

		struct outcome outcome = attempt(fault, lasts);
		const char *text = complaint(&outcome, sound);

		if (text)
			dprintf(STDOUT_FILENO, "%s", text);
		_exit(text ? COMPLAINED : outcome.done ? SAME_RESULT : CLEAN_ERROR);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(2, "cannot run a child");
	if (WEXITSTATUS(status) != SAME_RESULT && WEXITSTATUS(status) != CLEAN_ERROR) {
		dprintf(STDOUT_FILENO, " (status 0x%x) after call %lu%s, from", status, fault,
			lasts ? " on" : "");
		faults_print_callers(STDOUT_FILENO);
		dprintf(STDOUT_FILENO, "\n");
	}
	return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
	char folder[] = "failures-XXXXXX";
	unsigned long stride = argc > 4 ? strtoul(argv[1], NULL, 10) : 0, tries = 0, errors = 0;

	if (!stride || !mkdtemp(folder) || chdir(folder))
		errx(2, "see the top of %s; paths must be absolute", __FILE__);
	symfs = argv[2];
	path = argv[3];
	operation = argv[4];
	arguments = argv + 5;
	argument_count = argc - 5;
	/* Libraries set themselves up for good. */
	attempt(0, false);
	options.jobs = 2;
	attempt(0, false);

	struct outcome sound = attempt(0, false);

	if (!sound.done)
		errx(1, "%s", error.message);
	renumbers = true;
	if (attempt(0, false).digest != sound.digest)
		errx(1, "another result if the nodes have other numbers");
	renumbers = false;
	/* From the end, so that operations which begin alike try different calls. */
	for (unsigned long fault = sound.calls; fault; fault -= MIN(fault, stride))
		for (int lasts = 0; lasts < 2; lasts++, tries++)
			errors += try_in_child(fault, lasts, &sound) == CLEAN_ERROR;
	printf("%lu %lu %ld\n", tries, errors, sound.blocks + sound.mapped + sound.descriptors);
	return 0;
}
