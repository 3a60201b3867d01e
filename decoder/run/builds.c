#include "decoder/run/builds.h"

#include "decoder/run/gap_pass.h"
#include "decoder/run/other_build.h"

static bool take_gap(void *evidence, const struct span_view *span)
{
	return evidence_add(evidence, span->gap);
}

/* Sets @refuted to the worst file, if there is one. */
static bool try_builds(const struct auxflow_capture *capture, unsigned jobs,
		       const struct dso **refuted, struct auxflow_error *error)
{
	const struct history *history = &capture->history;
	struct evidence evidence = { .history = history,
				     .by_dso =
					     calloc(history->dso_count, sizeof *evidence.by_dso) };
	bool tried = evidence.by_dso ? watch_gaps(capture, jobs, take_gap, &evidence, error)
				     : fail_memory(error);

	*refuted = tried ? evidence_worst(&evidence) : NULL;
	evidence_deinit(&evidence);
	return tried;
}

/* The next search for its file passes over the present one. */
static bool refuse(struct auxflow_capture *capture, const struct dso *refuted)
{
	struct dso *dso = &capture->history.dsos[refuted - capture->history.dsos];
	struct dso again = { .file = dso->file,
			     .capture = dso->capture,
			     .kernel = dso->kernel,
			     .other_builds = { dso->image } };

	/* The capture takes the path over, as earlier summaries may point to it. */
	if (!vec_push(&capture->recorded.strings.strings, dso->path))
		return false;
	for (size_t i = 1; i < MOST_TRIALS; i++)
		again.other_builds[i] = dso->other_builds[i - 1];
	pthread_mutex_lock(&capture->history.store->lock);
	*dso = again;
	pthread_mutex_unlock(&capture->history.store->lock);
	space_pool_forget(&capture->history.pool, dso);
	return true;
}

static bool has_unchecked_code(const struct history *history)
{
	for (struct dso *dso = history->dsos; dso < history->dsos + history->dso_count; dso++)
		if (dso->file->kind == CODE_FILE && !dso->file->build_id.size && !dso->file->path &&
		    store_find(history->store, dso) && dso->is_unchecked)
			return true;
	return false;
}

/* Gives the capture if it is not yet checked. It is then locked, and may be changed. */
static struct auxflow_capture *lock_unchecked(const struct auxflow_capture *shared)
{
	struct auxflow_capture *capture = (struct auxflow_capture *)shared;

	if (capture->builds.is_done)
		return NULL;
	pthread_mutex_lock(&capture->builds.lock);
	if (!capture->builds.is_done && capture->split.streams.count &&
	    has_unchecked_code(&capture->history))
		return capture;
	capture->builds.is_done = true;
	pthread_mutex_unlock(&capture->builds.lock);
	return NULL;
}

static void unlock(struct auxflow_capture *locked)
{
	if (locked)
		pthread_mutex_unlock(&locked->builds.lock);
}

bool check_builds(const struct auxflow_capture *capture, unsigned jobs, struct auxflow_error *error)
{
	struct auxflow_capture *locked = lock_unchecked(capture);
	bool checked = true;

	for (unsigned round = 0; locked && checked && round < MOST_TRIALS; round++) {
		const struct dso *refuted;

		checked = try_builds(capture, jobs, &refuted, error);
		if (!refuted)
			break;
		checked = refuse(locked, refuted) || fail_memory(error);
	}
	if (locked)
		locked->builds.is_done = checked;
	unlock(locked);
	return checked;
}

/* Whether a count met wrong code in an unchecked file. If it saw all the trace and did not, all is
 * checked. */
static bool casts_doubt(struct auxflow_capture *locked, const struct auxflow_options *options,
			const struct auxflow_summary *summary)
{
	for (size_t i = 0; summary->gaps[AUXFLOW_CAUSE_WRONG_CODE] && i < summary->file_count; i++)
		for (size_t j = 0; j < summary->unchecked_file_count; j++)
			if (summary->files[i].path == summary->unchecked_files[j].path)
				return true;
	locked->builds.is_done = !filter_is_set(options);
	return false;
}

struct auxflow_summary *count_flow(const struct auxflow_capture *capture,
				   const struct auxflow_options *options, enum worker_use use,
				   struct counts *counts, struct auxflow_error *error)
{
	struct auxflow_capture *locked = lock_unchecked(capture);
	struct auxflow_summary *summary = pass_count(capture, options, use, counts, error);

	if (locked && summary && casts_doubt(locked, options, summary)) {
		summary_destroy(summary);
		summary = check_builds(capture, options->jobs, error)
				  ? pass_count(capture, options, use, counts, error)
				  : NULL;
	}
	unlock(locked);
	return summary;
}

/* A count is the cheapest trial. Of a small window, it counts only that. */
static bool check_by_count(struct auxflow_capture *locked, const struct auxflow_options *options,
			   struct auxflow_error *error)
{
	struct auxflow_options part = *options;
	struct auxflow_error failure;

	part.last = 0;
	part.function = NULL;
	part.progress = NULL;
	part.engine = AUXFLOW_ENGINE_FAST;

	struct auxflow_summary *summary = pass_count(locked, &part, USE_COUNTS, NULL, &failure);
	bool has_doubt = summary && casts_doubt(locked, &part, summary);

	summary_destroy(summary);
	if (!summary)
		return failure.status != AUXFLOW_ERROR_MEMORY || fail_memory(error);
	return !has_doubt || check_builds(locked, options->jobs, error);
}

struct auxflow_summary *decode_flow(const struct auxflow_capture *capture,
				    const struct auxflow_options *options, struct sink *sink,
				    struct auxflow_error *error)
{
	struct auxflow_capture *locked = lock_unchecked(capture);
	bool checked = !locked || check_by_count(locked, options, error);

	if (locked && locked->builds.is_done) {
		unlock(locked);
		locked = NULL;
	}

	struct auxflow_summary *summary =
		checked ? pass_decode(capture, options, sink, error) : NULL;

	unlock(locked);
	return summary;
}
