#include "library/record_sink.h"

#include "decoder/flow/step_hash.h"
#include "decoder/walk/group.h"
#include "library/records.h"

enum {
	PATH_SLOTS_LOG = 16,
	MAX_KEPT_RUNS = 1 << 20, /* then it starts again */
};

struct known_path {
	struct step path;
	uint32_t first, count; /* in `runs` */
};

/* Walking a path mispredicts at most of its branches, and copying its runs does not. */
struct renderer {
	struct graph *graph;
	VEC(struct run_of_code) runs;
	struct known_path paths[1 << PATH_SLOTS_LOG];
};

static void *create_renderer(struct sink *sink)
{
	struct renderer *renderer = calloc(1, sizeof *renderer);

	if (renderer)
		renderer->graph = ((struct record_sink *)sink)->graph;
	return renderer;
}

static void destroy_renderer(void *state)
{
	struct renderer *renderer = state;

	vec_free(&renderer->runs);
	free(renderer);
}

static struct known_path *slot_of(struct renderer *renderer, const struct step *path)
{
	return &renderer->paths[step_hash(path, 0) >> (64 - PATH_SLOTS_LOG)];
}

static NOINLINE bool learn_path(struct renderer *renderer, const struct step *path)
{
	struct step steps[MAX_GROUP_STEPS];
	size_t count = path_expand(renderer->graph, path, true, steps);

	if (renderer->runs.count > MAX_KEPT_RUNS) {
		renderer->runs.count = 0;
		memset(renderer->paths, 0, sizeof renderer->paths);
	}
	if (!vec_reserve(&renderer->runs, count + 1))
		return false;
	*slot_of(renderer, path) =
		(struct known_path){ *path, (uint32_t)renderer->runs.count, (uint32_t)count };
	for (size_t i = 0; i < count; i++)
		renderer->runs.items[renderer->runs.count++] = run_of(renderer->graph, &steps[i]);
	return true;
}

typedef char half_record
	__attribute__((vector_size(sizeof(struct auxflow_record) / 2), aligned(1), may_alias));

ALWAYS_INLINE bool add_runs(const struct auxflow_record *common, const struct run_of_code *runs,
			    size_t count, byte_buffer *out)
{
	if (!vec_reserve(out, count * sizeof *common))
		return false;

	struct auxflow_record *record = (struct auxflow_record *)(out->items + out->count);
	half_record first = ((const half_record *)common)[0],
		    second = ((const half_record *)common)[1];

	out->count += count * sizeof *common;
	for (const struct run_of_code *run = runs; run < runs + count; run++, record++) {
		((half_record *)record)[0] = first;
		((half_record *)record)[1] = second;
		describe_run(record, run);
	}
	return true;
}

static FOR_NEWER_CPUS bool add_steps(struct renderer *renderer, struct auxflow_record common,
				     struct step_range steps, byte_buffer *out)
{
	for (const struct step *step = steps.first; step < steps.end; step++)
		__builtin_prefetch(slot_of(renderer, step));
	for (const struct step *step = steps.first; step < steps.end; step++) {
		if (!step->group) {
			struct run_of_code run = run_of(renderer->graph, step);

			if (!add_runs(&common, &run, 1, out))
				return false;
			continue;
		}

		const struct known_path *known = slot_of(renderer, step);

		if ((steps_difference(&known->path, step) && !learn_path(renderer, step)) ||
		    !add_runs(&common, renderer->runs.items + known->first, known->count, out))
			return false;
	}
	return true;
}

static bool render(void *renderer, const struct span_view *span, byte_buffer *out)
{
	struct auxflow_record record;

	describe_span(&record, span);

	if (span->type == SPAN_FLOW)
		return add_steps(renderer, record, span->steps, out);
	if (!vec_reserve(out, sizeof record))
		return false;

	memcpy(out->items + out->count, &record, sizeof record);
	out->count += sizeof record;
	return true;
}

static bool emit(struct sink *base, const byte_buffer *out, struct auxflow_error *error)
{
	const struct record_sink *sink = (const struct record_sink *)base;

	return sink->callback(sink->context, (const struct auxflow_record *)out->items,
			      out->count / sizeof(struct auxflow_record)) ||
	       fail(error, AUXFLOW_ERROR_STOPPED, "stopped by the caller");
}

struct record_sink record_sink_for(struct graph *graph, auxflow_records_callback *callback,
				   void *context)
{
	return (struct record_sink){ { .detail = DETAIL_RUNS,
				       .takes_paths = true,
				       .takes_reports = true,
				       .create_renderer = create_renderer,
				       .destroy_renderer = destroy_renderer,
				       .render = render,
				       .emit = emit },
				     graph,
				     callback,
				     context };
}

struct auxflow_summary *deliver_records(const struct auxflow_capture *capture,
					const struct auxflow_options *options,
					auxflow_records_callback *callback, void *context,
					struct auxflow_error *error)
{
	struct record_sink sink =
		record_sink_for(&capture->history.store->graph, callback, context);

	return pass_decode(capture, options, &sink.sink, error);
}
