#include "library/record_sink.h"

#include "decoder/flow/path_cache.h"
#include "decoder/run/builds.h"
#include "decoder/walk/group.h"
#include "decoder/walk/step.h"
#include "library/records.h"

struct renderer {
	struct graph *graph;
	struct path_cache paths; /* of struct run_of_code */
};

static void destroy_renderer(void *renderer)
{
	path_cache_deinit(&((struct renderer *)renderer)->paths);
	free(renderer);
}

static void *create_renderer(struct sink *sink)
{
	struct renderer *renderer = malloc(sizeof *renderer);

	if (!renderer)
		return NULL;
	renderer->graph = ((struct record_sink *)sink)->graph;
	if (path_cache_init(&renderer->paths, sizeof(struct run_of_code)))
		return renderer;
	destroy_renderer(renderer);
	return NULL;
}

static NOINLINE bool learn_path(struct renderer *renderer, const struct step *path)
{
	struct step steps[MAX_GROUP_STEPS];
	struct run_of_code runs[MAX_GROUP_STEPS];
	size_t count = path_expand(renderer->graph, path, true, steps);

	for (size_t i = 0; i < count; i++)
		runs[i] = run_of(renderer->graph, &steps[i]);
	return path_cache_add(&renderer->paths, path, runs, count);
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
		__builtin_prefetch(path_slot(&renderer->paths, step));
	for (const struct step *step = steps.first; step < steps.end; step++) {
		if (!step->group) {
			struct run_of_code run = run_of(renderer->graph, step);

			if (!add_runs(&common, &run, 1, out))
				return false;
			continue;
		}

		const struct known_path *known = path_slot(&renderer->paths, step);

		if ((!path_is_known(known, step) && !learn_path(renderer, step)) ||
		    !add_runs(&common, path_items(&renderer->paths, known), known->count, out))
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

	return decode_flow(capture, options, &sink.sink, error);
}
