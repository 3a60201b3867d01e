#include "decoder/run/jit_clock.h"

#include "decoder/history/jit.h"

struct watched_jit {
	struct jit_clock *clock;
	struct jitdump dump;
	struct space first_made; /* the first function at each address */
};

/* The history leaves out the functions that can tell, so each entry to one is a gap. */
struct clock_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	VEC(struct watched_jit) jits;
	struct index_map by_pid;
	struct space_pool pool;
};

bool jit_clocks_are_wanted(const struct capture *capture)
{
	vec_foreach (file, &capture->code_files)
		if (file->clock.state == JIT_CLOCK_WANTED)
			return true;
	return false;
}

static bool follow(struct sink *base, const struct span_view *span, byte_buffer *events,
		   struct auxflow_error *error)
{
	struct clock_sink *sink = (struct clock_sink *)base;
	const struct gap *gap = span ? span->gap : NULL;

	(void)events;
	(void)error;
	if (!gap || gap->cause != AUXFLOW_CAUSE_MISSING_CODE || !gap->start.time)
		return true;

	struct watched_jit *jit =
		vec_find(&sink->jits, &sink->by_pid, (uint32_t)span->context->pid);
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

static bool emit(struct sink *sink, const byte_buffer *out, struct auxflow_error *error)
{
	(void)sink;
	(void)out;
	(void)error;
	return true;
}

static bool watch(struct clock_sink *sink, struct auxflow_code *store, struct code_file *file,
		  struct image *image)
{
	struct watched_jit new = { .clock = &file->clock, .first_made = space_empty(&sink->pool) };

	if (!vec_add(&sink->jits, &sink->by_pid, (uint32_t)file->pid, new))
		return false;

	struct watched_jit *jit = vec_last(&sink->jits);

	if (!jitdump_read(&jit->dump, store, image))
		return false;
	for (size_t i = jit->dump.functions.count; i-- && !sink->pool.failed;)
		map_function(&sink->pool, &jit->first_made, &jit->dump, i);
	return !sink->pool.failed;
}

bool measure_jit_clocks(struct auxflow_capture *capture, unsigned jobs, struct auxflow_error *error)
{
	struct clock_sink sink = {
		.sink = { .detail = DETAIL_NONE, .follow = follow, .emit = emit }
	};
	const struct auxflow_options options = { .jobs = jobs };
	bool measured = true;

	for (size_t i = 0; measured && i < capture->recorded.code_files.count; i++) {
		struct code_file *file = &capture->recorded.code_files.items[i];

		if (file->clock.state != JIT_CLOCK_WANTED)
			continue;
		file->clock.state = JIT_CLOCK_UNKNOWN;
		measured = watch(&sink, capture->history.store, file,
				 capture->history.dsos[i].image) ||
			   fail_memory(error);
	}
	if (measured && capture->split.common_clock) {
		struct auxflow_error failure;
		struct auxflow_summary *summary =
			pass_decode(capture, &options, &sink.sink, &failure);

		/* A capture that cannot be decoded can still be described. */
		measured = summary || failure.status != AUXFLOW_ERROR_MEMORY || fail_memory(error);
		summary_destroy(summary);
	}
	vec_foreach (jit, &sink.jits)
		vec_free(&jit->dump.functions);
	vec_free(&sink.jits);
	index_map_free(&sink.by_pid);
	space_pool_free(&sink.pool);
	return measured;
}
