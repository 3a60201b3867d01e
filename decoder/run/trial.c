#include "decoder/run/trial.h"

#include "decoder/history/jit.h"
#include "decoder/run/gap_pass.h"

struct watched_jit {
	struct jit_clock *clock;
	struct jitdump dump;
	struct space first_made; /* the first function at each address */
};

/* The history leaves out the JIT's functions that can tell, so each entry to one is a gap. */
struct trial {
	const struct auxflow_capture *capture;
	bool *contradicted; /* for each DSO */
	VEC(struct watched_jit) jits;
	struct index_map by_pid;
	struct space_pool pool;
};

static bool repeats_an_id(const struct namesakes *group)
{
	vec_foreach (id, &group->ids)
		for (const struct build_id *earlier = group->ids.items; earlier < id; earlier++)
			if (build_ids_match(earlier, id))
				return true;
	return false;
}

bool trial_is_wanted(const struct capture *capture)
{
	vec_foreach (group, &capture->namesakes)
		if (repeats_an_id(group))
			return true;
	vec_foreach (file, &capture->code_files)
		if (file->clock.state == JIT_CLOCK_WANTED)
			return true;
	return false;
}

static bool take_gap(void *context, const struct span_view *span)
{
	struct trial *trial = context;
	const struct gap *gap = span->gap;

	if (gap->cause == AUXFLOW_CAUSE_WRONG_CODE && gap->dso && gap->dso->file->namesakes)
		trial->contradicted[gap->dso - trial->capture->history.dsos] = true;
	if (gap->cause != AUXFLOW_CAUSE_MISSING_CODE || !gap->start.time ||
	    !trial->capture->split.common_clock)
		return true;

	struct watched_jit *jit =
		vec_find(&trial->jits, &trial->by_pid, (uint32_t)span->context->pid);
	const struct mapping *made = jit ? space_find(&jit->first_made, gap->address) : NULL;

	if (!made)
		return true;

	struct jit_clock *clock = jit->clock;
	int64_t ahead =
		(int64_t)(gap->start.time - jit->dump.functions.items[function_of(made)].time);

	/* Below the least, it was code that the JIT did not list. */
	if (ahead >= clock->least && (clock->state != JIT_CLOCK_BOUNDED || ahead < clock->most)) {
		clock->state = JIT_CLOCK_BOUNDED;
		clock->most = ahead;
	}
	return true;
}

static bool watch(struct trial *trial, struct auxflow_code *store, struct code_file *file,
		  struct image *image)
{
	struct watched_jit new = { .clock = &file->clock, .first_made = space_empty(&trial->pool) };

	if (!vec_add(&trial->jits, &trial->by_pid, (uint32_t)file->pid, new))
		return false;

	struct watched_jit *jit = vec_last(&trial->jits);

	if (!jitdump_read(&jit->dump, store, image))
		return false;
	for (size_t i = jit->dump.functions.count; i-- && !trial->pool.failed;)
		map_function(&trial->pool, &jit->first_made, &jit->dump, i);
	return !trial->pool.failed;
}

bool run_trial(struct auxflow_capture *capture, unsigned jobs, struct auxflow_error *error)
{
	struct trial trial = { .capture = capture,
			       .contradicted = calloc(capture->history.dso_count,
						      sizeof *trial.contradicted) };
	bool measured = trial.contradicted || fail_memory(error);

	for (size_t i = 0; measured && i < capture->recorded.code_files.count; i++) {
		struct code_file *file = &capture->recorded.code_files.items[i];

		if (file->clock.state != JIT_CLOCK_WANTED)
			continue;
		file->clock.state = JIT_CLOCK_UNKNOWN;
		measured = watch(&trial, capture->history.store, file,
				 capture->history.dsos[i].image) ||
			   fail_memory(error);
	}
	if (measured && (capture->split.common_clock || capture->recorded.namesakes.count))
		measured = watch_gaps(capture, jobs, take_gap, &trial, error);
	for (size_t i = 0; measured && i < capture->recorded.code_files.count; i++)
		capture->recorded.code_files.items[i].is_contradicted = trial.contradicted[i];
	free(trial.contradicted);
	vec_foreach (jit, &trial.jits)
		vec_free(&jit->dump.functions);
	vec_free(&trial.jits);
	index_map_free(&trial.by_pid);
	space_pool_free(&trial.pool);
	return measured;
}
