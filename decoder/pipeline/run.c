#include "decoder/pipeline/run.h"

#include "decoder/pipeline/census.h"
#include "decoder/pipeline/inside.h"
#include "decoder/pipeline/last.h"
#include "decoder/pipeline/notes.h"
#include "decoder/pipeline/scheduler.h"
#include "decoder/pipeline/summary.h"
#include "decoder/pt/libipt_engine.h"

#include <inttypes.h>

/* Every stream keeps a batch ready for the merge, so many streams get smaller ones. */
static size_t batch_steps(const struct layout *layout)
{
	enum {
		MOST = 2048,
		LEAST = 256,
		IN_ALL_STREAMS = 1 << 20
	};

	return MIN(MAX(IN_ALL_STREAMS / (layout->streams.count + 1), LEAST), MOST);
}

static bool check(const struct auxflow_capture *capture, const struct auxflow_options *options,
		  enum detail detail, struct auxflow_error *error)
{
	const char *name = capture->recorded.name;

	if (!dispatch_check_pmu(&capture->recorded, error))
		return false;
	if (!capture->layout.streams.count)
		return fail(error, AUXFLOW_ERROR_NO_TRACE,
			    "%s: tracing was set up, but the recording holds no trace; check that "
			    "the program ran while it was on",
			    name);
	if (options->last && detail <= DETAIL_NONE)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "the last lines can be chosen only where branches or instructions are "
			    "shown");
	if (options->function && (options->last || detail <= DETAIL_NONE))
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "a function can be chosen only where all the flow is shown; leave out "
			    "the one or the other");
	if (filter_has_time(options) && !capture->layout.has_time)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "%s: the trace has no timestamps to choose a time by; leave out the "
			    "time range, or record with them",
			    name);
	if (options->engine == AUXFLOW_ENGINE_LIBRARY && capture->recorded.pmu == PMU_INTEL_PT &&
	    !libipt_is_available())
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: this auxflow was built without libipt, so only the fast engine "
			    "decodes Intel PT; install libipt and build again",
			    name);
	return true;
}

static void describe_run(struct run *run, const struct auxflow_capture *capture,
			 const struct auxflow_options *options, enum detail detail)
{
	const struct layout *layout = &capture->layout;

	*run = (struct run){ .setup = {
				     .flow = { .capture = &capture->recorded,
					       .history = &capture->history,
					       .options = options,
					       .detail = detail,
					       .has_time = layout->has_time,
					       .merged_by_time = layout->has_time,
					       .converts_timestamps = layout->converts_timestamps,
					       .common_clock = layout->common_clock,
					       .batch_steps = batch_steps(layout) },
				     .engine = options->engine,
				     .streams = layout->streams.items,
				     .stream_count = layout->streams.count } };
}

static bool start_planner(struct run *run, const struct auxflow_capture *capture,
			  struct auxflow_error *error)
{
	if (capture->recorded.pmu == PMU_CORESIGHT && !(run->setup.frames = frame_cache_create()))
		return fail_memory(error);
	planner_init(&run->planner, &capture->layout, &run->setup, error);
	return !run->planner.failed;
}

bool run_init(struct run *run, const struct auxflow_capture *capture,
	      const struct auxflow_options *options, enum detail detail,
	      struct auxflow_error *error)
{
	const struct layout *layout = &capture->layout;

	describe_run(run, capture, options, detail);
	if (!check(capture, options, detail, error) || !start_planner(run, capture, error))
		return false;
	/* Some Arm systems have no working timestamp source, and then all timestamps are 0. */
	if (layout->has_time && !layout->common_clock)
		run->setup.flow.merged_by_time = planner_finds_time(&run->planner);
	return !run->planner.failed;
}

void run_deinit(struct run *run)
{
	plan_free(&run->planned);
	planner_deinit(&run->planner);
	frame_cache_destroy(run->setup.frames);
}

bool settle_clock(struct auxflow_capture *capture, struct auxflow_error *error)
{
	struct layout *layout = &capture->layout;

	/* Arm metadata can promise that timestamps are on perf's clock when they are not. */
	if (capture->recorded.pmu == PMU_CORESIGHT && layout->common_clock) {
		const struct auxflow_options options = { .jobs = 1 };
		struct run run;

		describe_run(&run, capture, &options, DETAIL_NONE);

		bool probed = start_planner(&run, capture, error);

		layout->common_clock = probed && planner_clocks_agree(&run.planner);
		probed = probed && !run.planner.failed;
		run_deinit(&run);
		if (!probed)
			return false;
	}
	return layout->common_clock || place_notes(layout) || fail_memory(error);
}

static bool check_formats(const struct auxflow_capture *capture, struct auxflow_error *error)
{
	const struct aux_record *record = capture->layout.unknown_format;

	return !record ||
	       fail(error, AUXFLOW_ERROR_UNSUPPORTED,
		    "%s: the AUX record at 0x%" PRIx64
		    " has the unknown format byte 0x%02x, so its trace is a gap; the file is "
		    "damaged, or needs a newer auxflow",
		    capture->recorded.name, record->file_offset, AUX_FORMAT(record->flags));
}

static bool make_plan(struct run *run, struct crew *crew, struct last_lines *last)
{
	const struct flow_setup *flow = &run->setup.flow;

	run->setup.flow.takes_paths =
		crew->sink && crew->sink->takes_paths && !flow->options->last && !crew->gate;
	run->setup.flow.emits_steps = crew->sink && crew->sink->emits_steps;
	run->setup.flow.takes_marks = crew->sink && crew->sink->takes_marks;
	run->setup.flow.takes_ticks = crew->sink && crew->sink->takes_ticks;
	if (!flow->options->last)
		planner_plan(&run->planner, &run->planned);
	else if (last_lines_plan(last, &run->planner, &run->setup, flow->options->jobs,
				 &run->planned))
		crew->gate = &last->gate;
	else
		return false;
	if (flow->detail > DETAIL_NONE) {
		run->setup.notes = crew->notes;
		planner_add_notes(&run->planner, &run->planned);
	}
	return !run->planner.failed;
}

static struct auxflow_summary *run_for(const struct auxflow_capture *capture,
				       const struct auxflow_options *options, struct sink *sink,
				       struct census *census, struct auxflow_error *error)
{
	struct run run;
	struct crew crew = { .setup = &run.setup,
			     .notes = capture->layout.notes.items,
			     .sink = sink,
			     .counts_targets = census && census->wants_edges };
	struct last_lines last = { 0 };
	struct inside_gate inside = { 0 };
	struct auxflow_summary *summary = NULL;
	bool ready = run_init(&run, capture, options, sink ? sink->detail : DETAIL_COUNTS, error);

	if (ready && options->function && sink && !sink->follows_calls) {
		ready = inside_gate_init(&inside, capture->history.store, options->function,
					 sink->detail >= DETAIL_RUNS) ||
			fail_memory(error);
		run.setup.flow.detail = MAX(sink->detail, DETAIL_RUNS);
		crew.gate = &inside.gate;
	}
	if (ready && make_plan(&run, &crew, &last) &&
	    run_plan(&crew, &run.planned, options->jobs, error) && check_formats(capture, error) &&
	    call_stacks_check_chosen(&inside.stacks, capture->recorded.name, error) &&
	    (!census || census_take(census, &crew) || fail_memory(error)) &&
	    !(summary = summary_create(&crew, &capture->layout, &run.planned)))
		fail_memory(error);
	call_stacks_deinit(&inside.stacks);
	last_lines_deinit(&last);
	crew_deinit(&crew);
	run_deinit(&run);
	return summary;
}

struct auxflow_summary *run_flow(const struct auxflow_capture *capture,
				 const struct auxflow_options *options, struct sink *sink,
				 struct auxflow_error *error)
{
	return run_for(capture, options, sink, NULL, error);
}

struct auxflow_summary *run_census(const struct auxflow_capture *capture,
				   const struct auxflow_options *options, struct census *census,
				   struct auxflow_error *error)
{
	return run_for(capture, options, NULL, census, error);
}
