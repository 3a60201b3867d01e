#include "decoder/run/survey.h"

#include "decoder/flow/resume.h"
#include "decoder/run/scheduler.h"
#include "decoder/run/turns.h"

/* Programs that share addresses mislead the guess of whose code runs. A second round knows better.
 */
enum {
	MOST_ROUNDS = 3
};

struct survey {
	struct turn_source source; /* first, so that a pointer to it is one to the whole */
	const struct auxflow_capture *capture;
	pthread_mutex_t lock;
	turn_list *turns; /* for each stream, once they are found */
};

struct burst_collector {
	struct ordered_filter filter; /* first */
	const struct auxflow_capture *capture;
	struct surveyed_stream *found; /* for each stream */
	uint64_t contradictions;
};

/* Trace that follows a loss, or a sync point in mid-flow, starts a burst without a resume. */
static struct burst *open_burst(struct surveyed_stream *found, uint64_t position)
{
	struct burst burst = { .position = position,
			       .latest = UINT64_MAX,
			       .tid = AUXFLOW_UNKNOWN,
			       .follows_loss = found->has_loss };

	found->has_loss = false;
	found->is_in_burst = true;
	return vec_push(&found->bursts, burst) ? vec_last(&found->bursts) : NULL;
}

static bool add_edge(const struct auxflow_capture *capture, struct surveyed_stream *found,
		     const struct edge *edge, const struct context *context, uint64_t time)
{
	const struct fragment *fragment =
		block_fragment(found->stream->track, edge->position.block);
	bool is_new = edge->type == EDGE_RESUME || !found->is_in_burst;
	struct burst *burst =
		!is_new ? vec_last(&found->bursts)
			: open_burst(found, edge->type == EDGE_RESUME ? position_key(edge->position)
								      : found->position + 1);

	if (!burst)
		return false;
	found->position = position_key(edge->position);
	if (is_new) {
		burst->time = time;
		burst->earliest = MAX(time, fragment->from);
		burst->latest = MIN(edge->latest, fragment->until);
		burst->tid = edge->names_thread ? context->tid : AUXFLOW_UNKNOWN;
	}
	if (edge->type == EDGE_RESUME) {
		burst->resume = edge->address;
		burst->follows_sync = edge->follows_sync;
		burst->instructions = -edge->instructions;
		return true;
	}
	/* A time that came while it ran is one at which its thread did. */
	if (time > burst->time)
		burst->earliest = burst->latest = burst->time = time;
	burst->exit = *edge;
	burst->instructions += edge->instructions;
	burst->returns_from_signal =
		is_signal_return((struct resume_code){ capture->history.store, &context->view,
						       capture->split.driver->x86 },
				 edge);
	found->is_in_burst = false;
	return true;
}

static bool collect(struct ordered_filter *filter, struct queued_batch *queued,
		    struct span_view *span)
{
	struct burst_collector *collector = (struct burst_collector *)filter;
	struct surveyed_stream *found =
		&collector->found[queued->stream - collector->capture->split.streams.items];

	span->is_hidden = true;
	collector->contradictions +=
		span->type == SPAN_GAP && span->gap->cause == AUXFLOW_CAUSE_WRONG_CODE;
	if (span->type == SPAN_GAP && span->gap->any_thread) {
		found->has_loss = true;
		found->is_in_burst = false;
	}
	return span->type != SPAN_EDGE ||
	       add_edge(collector->capture, found, span->edge, span->context,
			collector->capture->split.common_clock ? span->time : 0);
}

static const turn_list *turns_so_far(struct turn_source *source, const struct stream *stream,
				     unsigned jobs)
{
	const struct survey *survey = (const struct survey *)source;

	(void)jobs;
	return &survey->turns[stream - survey->capture->split.streams.items];
}

static bool collect_bursts(struct survey *earlier, unsigned jobs, struct burst_collector *collector)
{
	const struct auxflow_options options = { .jobs = jobs };
	struct auxflow_error error;
	struct pass pass;
	struct pipeline pipeline = { .setup = &pass.setup, .filter = &collector->filter };

	pass_describe(&pass, earlier->capture, &options, DETAIL_NONE);
	if (pass.setup.edges == EDGES_UNUSED)
		return true;
	pass.setup.survey = earlier->turns ? &earlier->source : NULL;
	pass.setup.edges = EDGES_SURVEYED;
	pass.setup.withdraws = false;

	bool collected = pass_start_planner(&pass, earlier->capture, &error);

	pass.setup.flow.takes_paths = true; /* for the memo */
	if (collected)
		planner_plan(&pass.planner, &pass.planned);
	collected = collected && !pass.planner.failed &&
		    schedule_plan(&pipeline, &pass.planned, jobs, &error);
	totals_deinit(&pipeline.totals);
	pass_deinit(&pass);
	/* The pass that asked will meet any other fault itself, and say what it is. */
	return collected || error.status != AUXFLOW_ERROR_MEMORY;
}

static void free_turns(turn_list *turns, size_t count)
{
	for (size_t i = 0; turns && i < count; i++)
		vec_free(&turns[i]);
	free(turns);
}

/* Replaces the turns of @survey, with NULL if memory runs out. Returns how often code was wrong. */
static uint64_t make_round(struct survey *survey, unsigned jobs)
{
	const struct auxflow_capture *capture = survey->capture;
	size_t count = capture->split.streams.count;
	struct surveyed_stream *found = calloc(count, sizeof *found);
	struct burst_collector collector = { .filter.apply = collect,
					     .capture = capture,
					     .found = found };
	turn_list *turns = calloc(count, sizeof *turns);

	for (size_t i = 0; found && i < count; i++)
		found[i].stream = &capture->split.streams.items[i];
	if (!found || !turns || !collect_bursts(survey, jobs, &collector) ||
	    !find_turns(&capture->history, capture->split.driver->x86, found, count, turns)) {
		free_turns(turns, count);
		turns = NULL;
	}
	for (size_t i = 0; found && i < count; i++)
		vec_free(&found[i].bursts);
	free(found);
	free_turns(survey->turns, count);
	survey->turns = turns;
	return turns ? collector.contradictions : 0;
}

static turn_list *make_survey(const struct auxflow_capture *capture, unsigned jobs)
{
	struct survey draft = { .source = { turns_so_far }, .capture = capture };
	uint64_t before = UINT64_MAX;

	for (unsigned round = 0; round < MOST_ROUNDS; round++) {
		uint64_t contradictions = make_round(&draft, jobs);

		if (!contradictions || contradictions >= before ||
		    capture->history.sole_process != AUXFLOW_UNKNOWN)
			break;
		before = contradictions;
	}
	return draft.turns;
}

static const turn_list *turns_of(struct turn_source *source, const struct stream *stream,
				 unsigned jobs)
{
	struct survey *survey = (struct survey *)source;

	pthread_mutex_lock(&survey->lock);

	const turn_list *turns = survey->turns =
		survey->turns ?: make_survey(survey->capture, jobs);

	pthread_mutex_unlock(&survey->lock);
	return turns ? &turns[stream - survey->capture->split.streams.items] : NULL;
}

struct turn_source *survey_create(const struct auxflow_capture *capture)
{
	struct survey *survey = malloc(sizeof *survey);

	if (!survey)
		return NULL;
	*survey = (struct survey){ { turns_of }, capture, PTHREAD_MUTEX_INITIALIZER, NULL };
	return &survey->source;
}

void survey_destroy(struct turn_source *source)
{
	struct survey *survey = (struct survey *)source;

	if (survey)
		free_turns(survey->turns, survey->capture->split.streams.count);
	free(survey);
}
