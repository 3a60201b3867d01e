/* The description for people: a heading on the left, and lists cut to fit a screen. */
#include "formats/inspect/description.h"

#include "formats/inspect/overview.h"

#include <inttypes.h>

enum {
	HEADING_WIDTH = 10,
	LINE_WIDTH = 100,
	MOST_LINES = 8, /* of one list */
};

/* Begins line number @index of a list. Only the first has the heading. */
static void begin_line(FILE *out, const char *heading, size_t index)
{
	fprintf(out, "%-*s", HEADING_WIDTH, index ? "" : heading);
}

static void put_name(FILE *out, const char *name)
{
	auxflow_escape(name, AUXFLOW_TEXT, out);
}

static void put_count(FILE *out, uint64_t count, const char *noun)
{
	fprintf(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void end_list(FILE *out, size_t count)
{
	if (count <= MOST_LINES)
		return;
	begin_line(out, "", 0);
	fprintf(out, "and %zu more; --json lists all\n", count - MOST_LINES);
}

static void describe_pt(const struct pt_setup *pt, FILE *out)
{
	begin_line(out, "Settings", 0);
	fprintf(out, "%s, %sreturn compression, ", pt->branches ? "branches" : "no branches",
		pt->return_compression ? "" : "no ");
	if (pt->tsc || pt->mtc || pt->cyc)
		fprintf(out, "time from%s%s%s", pt->tsc ? " TSC" : "", pt->mtc ? " MTC" : "",
			pt->cyc ? " CYC" : "");
	else
		fputs("no time", out);
	if (pt->address_filters)
		fputs(", address filters", out);
	if (pt->family)
		fprintf(out, ", CPU model %u/%u/%u", pt->family, pt->model, pt->stepping);
	fputc('\n', out);
}

static void describe_sources(const struct capture *capture, FILE *out)
{
	for (size_t i = 0; i < MIN(capture->etms.count, MOST_LINES); i++) {
		const struct etm_setup *etm = &capture->etms.items[i];

		begin_line(out, "Sources", i);
		fputs(protocol_name(etm->protocol), out);
		if (etm->cpu != AUXFLOW_UNKNOWN)
			fprintf(out, " on CPU %d", etm->cpu);
		if (etm->trace_id)
			fprintf(out, ", trace id %#x", etm->trace_id);
		if (etm->name) {
			fputs(", ", out);
			put_name(out, etm->name);
		}
		fputc('\n', out);
	}
	end_list(out, capture->etms.count);
}

static void describe_flags(const struct overview *overview, FILE *out)
{
	const char *const names[] = { "truncated", "overwrite", "partial", "collision" };
	const uint64_t counts[] = { overview->truncated, overview->overwrite, overview->partial,
				    overview->collision };
	bool any = false;

	begin_line(out, "AUX", 0);
	put_count(out, overview->aux_records, "record");
	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		if (counts[i])
			fprintf(out, ", %" PRIu64 " %s", counts[i], names[i]);
		any |= counts[i] != 0;
	}
	fputs(any ? "\n" : ", none flagged\n", out);
}

static void describe_trace(const struct overview *overview, FILE *out)
{
	const struct capture *capture = overview->capture;
	const struct ring *first = capture->rings.count ? capture->rings.items : NULL;
	bool buffers = first && first->has_sink;

	begin_line(out, "Trace", 0);
	if (capture->pmu == PMU_NONE) {
		fputs("none; record with -e intel_pt// or -e cs_etm//\n", out);
		return;
	}
	put_name(out, overview->trace);
	fputs(", ", out);
	put_count(out, overview->trace_bytes, "byte");
	if (first) {
		const char *ring =
			first->cpu == AUXFLOW_UNKNOWN ? "per-thread ring" : "per-CPU ring";

		fputs(" in ", out);
		put_count(out, capture->rings.count, buffers ? "buffer" : ring);
	}
	if (!buffers)
		fprintf(out, ", %s%s",
			capture->traces_kernel ? "with the kernel" : "user code only",
			capture->snapshot_mode ? ", snapshot mode" : "");
	fputs(capture->pmu == PMU_OTHER ? "; auxflow cannot decode it\n" : "\n", out);
	if (capture->pmu == PMU_INTEL_PT)
		describe_pt(&capture->pt, out);
	describe_sources(capture, out);
	if (!buffers)
		describe_flags(overview, out);
}

static void describe_events(const struct capture *capture, FILE *out)
{
	for (size_t i = 0; i < MIN(capture->events.count, MOST_LINES); i++) {
		const struct event *event = &capture->events.items[i];

		begin_line(out, "Events", i);
		put_name(out, event->name);
		if (event->samples || (event->period && event->precise)) {
			fputs(": ", out);
			put_count(out, event->samples, "sample");
		} else if (!event->period) {
			fputs(": only counts", out);
		}
		fputc('\n', out);
	}
	end_list(out, capture->events.count);
}

static void describe_records(const struct capture *capture, FILE *out)
{
	size_t column = LINE_WIDTH, lines = 0;

	vec_foreach (records, &capture->record_counts) {
		char text[64];
		size_t length = (size_t)snprintf(
			text, sizeof text, "%s %" PRIu64 "%s", records->name, records->count,
			records == vec_last(&capture->record_counts) ? "\n" : ",");

		if (column + length >= LINE_WIDTH) {
			fputs(lines ? "\n" : "", out);
			begin_line(out, "Records", lines++);
			column = HEADING_WIDTH;
		}
		fprintf(out, "%s%s", column > HEADING_WIDTH ? " " : "", text);
		column += length + 1;
	}
}

static void describe_threads(const struct overview *overview, FILE *out)
{
	for (size_t i = 0; i < MIN(overview->threads.count, MOST_LINES); i++) {
		const struct named_thread *thread = &overview->threads.items[i];

		begin_line(out, "Threads", i);
		fprintf(out, "%d/%d%s", thread->pid, thread->tid, *thread->comm ? " " : "");
		put_name(out, thread->comm);
		fputc('\n', out);
	}
	end_list(out, overview->threads.count);
}

static void describe_file(const struct auxflow_file *file, FILE *out)
{
	begin_line(out, "", 0);
	fprintf(out, "%-8s ", auxflow_file_state_name(file->state));
	put_name(out, file->name);
	if (file->reason) {
		fputs(": ", out);
		put_name(out, strcmp(file->path, file->name) ? file->path : "it");
		fprintf(out, " %s", file->reason);
	} else if (file->path && strcmp(file->path, file->name) != 0) {
		fputs(" at ", out);
		put_name(out, file->path);
	}
	fputc('\n', out);
}

/* Files that do not fit come first, then missing ones: those are what the user can act on. */
static void describe_files(const struct overview *overview, FILE *out)
{
	static const enum auxflow_file_state order[] = {
		AUXFLOW_FILE_WRONG_BUILD_ID, AUXFLOW_FILE_WRONG_ARCHITECTURE,
		AUXFLOW_FILE_CHANGED,        AUXFLOW_FILE_UNREADABLE,
		AUXFLOW_FILE_MISSING,        AUXFLOW_FILE_FOUND
	};
	size_t found = 0, shown = 0;

	for (size_t i = 0; i < overview->file_count; i++)
		found += overview->files[i].state == AUXFLOW_FILE_FOUND;
	begin_line(out, "Code", 0);
	fprintf(out, "%zu of ", found);
	put_count(out, overview->file_count, "file");
	fputs(" found", out);
	if (found < overview->file_count && !overview->capture->code_files.items[0].path)
		fputs("; name a folder that has the others with --symfs", out);
	fputc('\n', out);
	for (size_t state = 0; state < ARRAY_COUNT(order); state++)
		for (size_t i = 0; i < overview->file_count; i++)
			if (overview->files[i].state == order[state] && shown++ < MOST_LINES)
				describe_file(&overview->files[i], out);
	end_list(out, shown);
}

static void describe_trouble(const struct overview *overview, FILE *out)
{
	size_t lines = 0;

	vec_foreach (warning, &overview->capture->warnings) {
		begin_line(out, "Warnings", lines++);
		put_name(out, *warning);
		fputc('\n', out);
	}
	if (overview->lost_records) {
		begin_line(out, "Warnings", lines++);
		fputs("the recorder lost ", out);
		put_count(out, overview->lost_records, "record");
		fputs("; give perf record a larger buffer with -m\n", out);
	}
	vec_foreach (event, &overview->capture->events) {
		if (!is_silent_precise_event(event))
			continue;
		begin_line(out, "Warnings", lines++);
		fputs("the precise event ", out);
		put_name(out, event->name);
		fputs(" gave no samples; the CPU may lack precise support for it, so try without "
		      ":p\n",
		      out);
	}
}

static void describe_as_text(const struct overview *overview, FILE *out)
{
	begin_line(out, "Capture", 0);
	put_name(out, overview->capture->name);
	fprintf(out, " (%s)\n", overview->capture->container);
	describe_trace(overview, out);
	describe_events(overview->capture, out);
	describe_records(overview->capture, out);
	describe_threads(overview, out);
	describe_files(overview, out);
	describe_trouble(overview, out);
}

bool describe_capture(const struct capture *capture, const struct auxflow_file *files,
		      size_t file_count, enum auxflow_syntax syntax, FILE *out)
{
	struct overview overview = { .capture = capture,
				     .files = files,
				     .file_count = MIN(file_count, capture->code_files.count) };
	bool gathered = overview_gather(&overview);

	if (gathered && syntax == AUXFLOW_JSON)
		describe_as_json(&overview, out);
	else if (gathered)
		describe_as_text(&overview, out);
	vec_free(&overview.threads);
	return gathered;
}
