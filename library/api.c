/* The public calls, which join the readers, the decoder and the writers. */
#include "decoder/backends/coresight/stretches.h"
#include "decoder/code/store_problems.h"
#include "decoder/run/builds.h"
#include "decoder/run/clock.h"
#include "decoder/run/start_time.h"
#include "decoder/run/summary.h"
#include "decoder/run/survey.h"
#include "decoder/run/trial.h"
#include "decoder/verify/verify.h"
#include "formats/base/input.h"
#include "formats/base/output.h"
#include "formats/base/text_out.h"
#include "formats/inspect/description.h"
#include "formats/inspect/packet_dump.h"
#include "formats/pack/pack.h"
#include "formats/read/archive.h"
#include "formats/read/reader.h"
#include "formats/write/lines/columns.h"
#include "formats/write/merge/merge.h"
#include "formats/write/script/request.h"
#include "formats/write/script/script.h"
#include "library/exports.h"
#include "library/record_sink.h"
#include "library/sized.h"
#include "library/span_sink.h"
#include "library/tally.h"

#include <unistd.h>

enum {
	MAX_JOBS = 1024
};

const char *auxflow_version(void)
{
	return AUXFLOW_VERSION;
}

/* ---- Code ---- */

struct auxflow_code *auxflow_code_create(const char *const *symfs, size_t symfs_count,
					 struct auxflow_error *error)
{
	struct auxflow_code *code = store_create();
	bool made = code || fail_memory(error);

	for (size_t i = 0; made && i < symfs_count; i++)
		made = add_symfs(code, symfs[i], error);
	if (made)
		return code;
	store_release(code);
	return NULL;
}

static bool open_named(struct auxflow_code *code, const char *path, struct image **image,
		       struct auxflow_error *error)
{
	uint64_t size;
	int fd = path ? open_regular(path, &size) : -1;

	if (fd < 0)
		return !path || fail_read(error, path);
	close(fd);
	pthread_mutex_lock(&code->lock);
	*image = store_open(code, path);
	pthread_mutex_unlock(&code->lock);
	return *image ||
	       (store_is_sound(code, NULL, 0, error) &&
		fail(error, AUXFLOW_ERROR_READ,
		     "%s is empty or cannot be read; if it is in /proc, name a copy", path));
}

bool auxflow_code_set_kernel(struct auxflow_code *code, const char *vmlinux, const char *kallsyms,
			     struct auxflow_error *error)
{
	return open_named(code, vmlinux, &code->vmlinux, error) &&
	       open_named(code, kallsyms, &code->kallsyms, error);
}

size_t auxflow_code_memory(const struct auxflow_code *code)
{
	if (code->out_of_memory)
		return SIZE_MAX;
	return code->graph.node_count * sizeof(struct node) + code->table_bytes;
}

void auxflow_code_release(struct auxflow_code *code)
{
	store_release(code);
}

/* ---- Captures ---- */

static bool code_is_sound(const struct auxflow_capture *capture, struct auxflow_error *error)
{
	const struct history *history = &capture->history;

	return store_is_sound(history->store, history->dsos, history->dso_count, error);
}

bool auxflow_is_capture(const char *path)
{
	return looks_like_capture(path);
}

bool auxflow_is_archive(const char *path)
{
	return looks_like_archive(path);
}

struct auxflow_capture *auxflow_open(const char *path, struct auxflow_code *code,
				     struct auxflow_error *error)
{
	return auxflow_open_input(path, NULL, code, error);
}

static bool interpret(struct auxflow_capture *capture, struct auxflow_code *code,
		      struct auxflow_error *error)
{
	capture->builds = (struct build_check){ .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
	return (history_init(&capture->history, &capture->recorded, code) || fail_memory(error)) &&
	       split_init(&capture->split, &capture->recorded, &capture->history, error) &&
	       settle_boot_patches(&capture->history.kernel.boot_patches, &capture->split,
				   &capture->recorded, error) &&
	       ((capture->survey = survey_create(capture)) || fail_memory(error)) &&
	       settle_clock(capture, error) && code_is_sound(capture, error);
}

static bool settle_code(struct auxflow_capture *capture, struct auxflow_code *code,
			struct auxflow_error *error)
{
	if (!trial_is_wanted(&capture->recorded))
		return true;
	if (!run_trial(capture, auxflow_default_jobs(), error))
		return false;
	survey_destroy(capture->survey);
	split_deinit(&capture->split);
	if (capture->history.store)
		store_forget(capture->history.store, &capture->recorded.unpacked);
	history_deinit(&capture->history);
	*capture = (struct auxflow_capture){ .recorded = capture->recorded };
	return interpret(capture, code, error);
}

struct auxflow_capture *auxflow_open_input(const char *path, const struct auxflow_input *input,
					   struct auxflow_code *code, struct auxflow_error *error)
{
	struct auxflow_capture *capture = calloc(1, sizeof *capture);
	struct auxflow_input ours;

	if ((capture || fail_memory(error)) && adopt(&ours, sizeof ours, input, error) &&
	    read_input(&capture->recorded, path, &ours, error) && interpret(capture, code, error) &&
	    settle_code(capture, code, error))
		return capture;
	store_is_sound(code, NULL, 0, error); /* it knows the cause better */
	auxflow_close(capture);
	return NULL;
}

void auxflow_close(struct auxflow_capture *capture)
{
	if (!capture)
		return;
	survey_destroy(capture->survey);
	split_deinit(&capture->split);
	history_deinit(&capture->history);
	capture_deinit(&capture->recorded);
	free(capture);
}

const char *auxflow_warning(const struct auxflow_capture *capture, size_t index)
{
	const struct history *history = &capture->history;
	size_t own = capture->recorded.warnings.count;

	return index < own ? capture->recorded.warnings.items[index]
			   : store_warning(history->store, history->dsos, history->dso_count,
					   index - own);
}

bool auxflow_find_file(struct auxflow_capture *capture, size_t index, struct auxflow_file *file)
{
	if (index >= capture->history.dso_count)
		return false;
	/* Another thread's pass may refuse the file just now. */
	pthread_mutex_lock(&capture->history.store->lock);
	store_find(capture->history.store, &capture->history.dsos[index]);
	*file = file_of_dso(&capture->history.dsos[index]);
	pthread_mutex_unlock(&capture->history.store->lock);
	return true;
}

bool auxflow_describe(struct auxflow_capture *capture, enum auxflow_syntax syntax, FILE *out,
		      struct auxflow_error *error)
{
	struct auxflow_file *files = calloc(capture->history.dso_count + 1, sizeof *files);
	size_t count = 0;

	if (!files)
		return fail_memory(error);
	while (auxflow_find_file(capture, count, &files[count]))
		count++;

	bool described = code_is_sound(capture, error) &&
			 (describe_capture(&capture->recorded, files, count, syntax, out) ||
			  fail_memory(error));

	free(files);
	return described && flush_stream(out, error);
}

bool auxflow_pack(struct auxflow_capture *capture, const char *folder, struct auxflow_error *error)
{
	return write_pack(&capture->history, folder, error);
}

bool auxflow_dump(struct auxflow_capture *capture, FILE *out, struct auxflow_error *error)
{
	return dump_capture(capture, out, error);
}

/* ---- Decoding ---- */

static bool adopt_options(const struct auxflow_capture *capture, struct auxflow_options *ours,
			  const struct auxflow_options *theirs, struct auxflow_error *error)
{
	if (!adopt(ours, sizeof *ours, theirs, error))
		return false;
	if (ours->engine > AUXFLOW_ENGINE_LIBRARY)
		return fail(error, AUXFLOW_ERROR_OPTION, "this auxflow does not know that engine");
	ours->jobs = ours->jobs ? ours->jobs : auxflow_default_jobs();
	ours->jobs = MIN(ours->jobs, MAX_JOBS);
	return resolve_times(capture, ours, error);
}

/* A name or a source line that could not be looked up spoils the result too. */
static struct auxflow_summary *if_complete(const struct auxflow_capture *capture,
					   struct auxflow_summary *summary,
					   struct auxflow_error *error)
{
	return summary_if(summary, code_is_sound(capture, error));
}

void auxflow_summary_free(struct auxflow_summary *summary)
{
	summary_destroy(summary);
}

struct auxflow_summary *auxflow_count(struct auxflow_capture *capture,
				      const struct auxflow_options *options,
				      struct auxflow_error *error)
{
	struct auxflow_options ours;
	struct counts counts = { 0 };
	struct auxflow_summary *summary =
		adopt_options(capture, &ours, options, error)
			? count_flow(capture, &ours, USE_COUNTS, &counts, error)
			: NULL;

	counts_deinit(&counts);
	return if_complete(capture, summary, error);
}

struct auxflow_summary *auxflow_tally_add(struct auxflow_tally *tally,
					  struct auxflow_capture *capture,
					  const struct auxflow_options *options,
					  struct auxflow_error *error)
{
	struct auxflow_options ours;

	return adopt_options(capture, &ours, options, error)
		       ? tally_capture(tally, capture, &ours, error)
		       : NULL;
}

bool auxflow_start_time(struct auxflow_capture *capture, uint64_t *time,
			struct auxflow_error *error)
{
	return find_start_time(capture, auxflow_default_jobs(), time, error) &&
	       code_is_sound(capture, error);
}

struct auxflow_summary *auxflow_read(struct auxflow_capture *capture,
				     const struct auxflow_options *options,
				     auxflow_records_callback *callback, void *context,
				     struct auxflow_error *error)
{
	struct auxflow_options ours;

	return adopt_options(capture, &ours, options, error)
		       ? if_complete(capture,
				     deliver_records(capture, &ours, callback, context, error),
				     error)
		       : NULL;
}

struct auxflow_summary *auxflow_read_spans(struct auxflow_capture *capture,
					   const struct auxflow_options *options,
					   auxflow_spans_callback *callback, void *context,
					   struct auxflow_error *error)
{
	struct auxflow_options ours;

	return adopt_options(capture, &ours, options, error)
		       ? if_complete(capture,
				     deliver_spans(capture, &ours, callback, context, error), error)
		       : NULL;
}

bool auxflow_output_check(const struct auxflow_output *output, struct auxflow_error *error)
{
	struct auxflow_output ours;
	struct line_format format;

	return adopt(&ours, sizeof ours, output, error) && export_check(&ours, error) &&
	       line_format_init(&format, &ours, (struct known_fields){ 0 }, error);
}

static struct auxflow_summary *export_to(struct export_target target,
					 struct auxflow_capture *capture,
					 const struct auxflow_options *options,
					 const struct auxflow_output *output,
					 struct auxflow_error *error)
{
	struct auxflow_options our_options;
	struct auxflow_output our_output;

	if (!adopt_options(capture, &our_options, options, error) ||
	    !adopt(&our_output, sizeof our_output, output, error))
		return NULL;
	return if_complete(capture, export_flow(capture, &our_options, &our_output, target, error),
			   error);
}

struct auxflow_summary *auxflow_export(struct auxflow_capture *capture,
				       const struct auxflow_options *options,
				       const struct auxflow_output *output, int fd,
				       struct auxflow_error *error)
{
	return export_to((struct export_target){ .fd = fd }, capture, options, output, error);
}

struct auxflow_summary *auxflow_export_each(struct auxflow_capture *capture,
					    const struct auxflow_options *options,
					    const struct auxflow_output *output,
					    auxflow_profile_callback *callback, void *context,
					    struct auxflow_error *error)
{
	return export_to((struct export_target){ -1, callback, context }, capture, options, output,
			 error);
}

bool auxflow_diff(struct auxflow_capture *before, struct auxflow_capture *after,
		  const struct auxflow_options *options, const struct auxflow_output *output,
		  int fd, struct auxflow_summary *summaries[2], struct auxflow_error *error)
{
	const struct auxflow_capture *captures[] = { before, after };
	struct auxflow_options our_options[2];
	struct auxflow_output our_output;

	summaries[0] = summaries[1] = NULL;

	bool written = adopt_options(before, &our_options[0], options, error) &&
		       adopt_options(after, &our_options[1], options, error) &&
		       adopt(&our_output, sizeof our_output, output, error) &&
		       export_diff(captures, our_options, &our_output, fd, summaries, error);

	written = code_is_sound(before, error) && code_is_sound(after, error) && written;
	for (size_t i = 0; i < ARRAY_COUNT(captures); i++)
		summaries[i] = summary_if(summaries[i], written);
	return written;
}

bool auxflow_merge(const char *const *paths, size_t count, int fd, struct auxflow_error *error)
{
	return merge_profiles(paths, count, fd, error);
}

bool auxflow_script_check(const struct auxflow_script *script, struct auxflow_error *error)
{
	struct auxflow_script ours;
	struct script_request request;

	return adopt(&ours, sizeof ours, script, error) && parse_request(&request, &ours, error);
}

bool auxflow_script_takes(const struct auxflow_capture *capture)
{
	return capture->recorded.pmu == PMU_INTEL_PT || capture->recorded.pmu == PMU_CORESIGHT;
}

struct auxflow_summary *auxflow_script(struct auxflow_capture *capture,
				       const struct auxflow_options *options,
				       const struct auxflow_script *script, int fd,
				       struct auxflow_error *error)
{
	struct auxflow_options our_options;
	struct auxflow_script our_script;

	if (!adopt_options(capture, &our_options, options, error) ||
	    !adopt(&our_script, sizeof our_script, script, error))
		return NULL;
	return if_complete(capture, write_script(capture, &our_options, &our_script, fd, error),
			   error);
}

bool auxflow_verify(struct auxflow_capture *capture, const struct auxflow_options *options,
		    struct auxflow_verdict *verdict, struct auxflow_error *error)
{
	struct auxflow_options ours;
	bool compared = adopt_options(capture, &ours, options, error) &&
			check_builds(capture, ours.jobs, error) &&
			verify_engines(capture, &ours, verdict, error);

	return code_is_sound(capture, error) && compared;
}
