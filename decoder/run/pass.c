#include "decoder/run/pass.h"

#include "decoder/calls/choice.h"
#include "decoder/run/function_filter.h"
#include "decoder/run/last.h"
#include "decoder/run/scheduler.h"

#include <inttypes.h>

/* Every stream keeps a batch ready for the merge, so many streams get smaller ones. */
static size_t batch_steps(const struct split *split)
{
	enum {
		MOST = 2048,
		LEAST = 256,
		IN_ALL_STREAMS = 1 << 20
	};

	return MIN(MAX(IN_ALL_STREAMS / (split->streams.count + 1), LEAST), MOST);
}

static bool check(const struct auxflow_capture *capture, const struct auxflow_options *options,
		  enum detail detail, struct auxflow_error *error)
{
	const struct driver *driver = capture->split.driver;
	const char *name = capture->recorded.name;

	if (!check_pmu(&capture->recorded, error))
		return false;
	if (!capture->split.streams.count)
		return fail(error, AUXFLOW_ERROR_NO_TRACE,
			    "%s: tracing was set up, but the recording holds no trace; check that "
			    "the program ran while it was on",
			    name);
	if (options->last && detail <= DETAIL_NONE)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "--last needs lines of flow, so it does not go with --show gaps; leave "
			    "one out");
	if (options->function && (options->last || detail <= DETAIL_NONE))
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "--function does not go with %s; leave one out",
			    options->last           ? "--last"
			    : detail == DETAIL_NONE ? "--show gaps"
						    : "a profile, coverage or other count");
	if (filter_has_time(options) && !capture->split.has_time)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "%s: the trace has no timestamps to choose a time by; leave out the "
			    "time range, or record with them",
			    name);
	if (options->engine == AUXFLOW_ENGINE_LIBRARY && driver->has_library &&
	    !driver->has_library())
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: this auxflow was built without %s, so only the fast engine "
			    "decodes %s; install %s and build again",
			    name, driver->library, driver->name, driver->library);
	return true;
}

/* Only there does a thread stop and go on at addresses that the trace shows. */
static bool has_edges(const struct auxflow_capture *capture)
{
	return capture->history.threads.count && !capture->recorded.is_bare &&
	       !capture->recorded.traces_kernel;
}

/* Whether a thread's flow can be on several CPUs, and the sideband has the order. */
static bool needs_turns_for_order(const struct auxflow_capture *capture)
{
	const struct split *split = &capture->split;
	unsigned cpus = 0;

	vec_foreach (stream, &split->streams)
		cpus += (stream->kind == STREAM_PT || stream->kind == STREAM_ETM4) &&
			!stream->track->fragments.items[0].one_thread &&
			history_any_slices(&capture->history, stream->cpu, 0).first;
	return cpus > 1 && has_edges(capture);
}

void pass_describe(struct pass *pass, const struct auxflow_capture *capture,
		   const struct auxflow_options *options, enum detail detail)
{
	const struct split *split = &capture->split;

	*pass = (struct pass){
		.setup = { .flow = { .capture = &capture->recorded,
				     .history = &capture->history,
				     .options = options,
				     .detail = detail,
				     .x86 = split->driver && split->driver->x86,
				     .has_time = split->has_time,
				     .order = split->has_time ? ORDER_BY_TIME : ORDER_BY_BYTES,
				     .timestamps = split->timestamps,
				     .common_clock = split->common_clock,
				     .batch_steps = batch_steps(split) },
			   .engine = options->engine,
			   .survey = capture->survey,
			   .withdraws = options->engine != AUXFLOW_ENGINE_LIBRARY,
			   .edges = has_edges(capture) ? EDGES_CHECKED : EDGES_UNUSED,
			   .streams = split->streams.items,
			   .stream_count = split->streams.count }
	};
}

bool pass_start_planner(struct pass *pass, const struct auxflow_capture *capture,
			struct auxflow_error *error)
{
	if (capture->split.driver->has_frames && !(pass->setup.frames = frame_cache_create()))
		return fail_memory(error);
	planner_init(&pass->planner, &capture->split, &pass->setup, error);
	return !pass->planner.failed;
}

bool pass_init(struct pass *pass, const struct auxflow_capture *capture,
	       const struct auxflow_options *options, enum detail detail,
	       struct auxflow_error *error)
{
	const struct split *split = &capture->split;

	pass_describe(pass, capture, options, detail);
	if (!check(capture, options, detail, error) || !pass_start_planner(pass, capture, error))
		return false;
	/* Some Arm systems have no working timestamp source, and then all timestamps are 0. */
	if (!split->common_clock && !(split->has_time && planner_finds_time(&pass->planner)))
		pass->setup.flow.order =
			needs_turns_for_order(capture) ? ORDER_BY_TURNS : ORDER_BY_BYTES;
	return !pass->planner.failed;
}

void pass_deinit(struct pass *pass)
{
	plan_free(&pass->planned);
	planner_deinit(&pass->planner);
	frame_cache_destroy(pass->setup.frames);
}

static bool check_formats(const struct auxflow_capture *capture, struct auxflow_error *error)
{
	const struct aux_record *record = capture->split.unknown_format;

	return !record ||
	       fail(error, AUXFLOW_ERROR_UNSUPPORTED,
		    "%s: the AUX record at 0x%" PRIx64
		    " has the unknown format byte 0x%02x, so its trace is a gap; the file is "
		    "damaged, or needs a newer auxflow",
		    capture->recorded.name, record->file_offset, AUX_FORMAT(record->flags));
}

static bool make_plan(struct pass *pass, struct pipeline *pipeline, struct last_lines *last,
		      struct widened_filter *wide)
{
	struct flow_setup *flow = &pass->setup.flow;
	const struct auxflow_options *options = flow->options;
	bool has_stacks = pipeline->filter || (pipeline->sink && pipeline->sink->follows_hidden);

	if (pipeline->sink) {
		/* The steps of a span that --last cuts short would not last until a sink rendered
		 * them. */
		flow->takes_paths = !options->last || has_stacks || !pipeline->sink->follow;
		flow->emits_steps = pipeline->sink->emits_steps;
		flow->marks = pipeline->sink->marks;
		pass->setup.withdraws &= !pipeline->sink->keeps_doubtful_flow;
	}
	if (options->last) {
		if (!last_lines_plan(last, &pass->planner, &pass->setup, options->jobs,
				     &pass->planned))
			return false;
		pipeline->filter = &last->filter;
		last->filter.makes_steps = pipeline->sink && !pipeline->sink->follow;
	}
	if (has_stacks && (!filter_widen(wide, options, flow->history) ||
			   (options->last && !last_lines_take_plan(last, &pass->planned))))
		return fail_memory(pass->planner.error);
	if (wide->is_wider) {
		pipeline->shown = options;
		flow->options = pass->planner.setup.flow.options = &wide->options;
	}
	if (!flow->options->last)
		planner_plan(&pass->planner, &pass->planned);
	if (flow->detail > DETAIL_NONE) {
		/* Notes without a lane of their own are shown at their fragments. */
		if (flow->common_clock || flow->order == ORDER_BY_TURNS)
			planner_add_notes(&pass->planner, &pass->planned);
		else
			pass->setup.notes = pipeline->notes;
	}
	return !pass->planner.failed;
}

static bool take_counts(struct counts *counts, const struct pipeline *pipeline)
{
	return counts_take(counts, pipeline->counted) &&
	       sample_counts_locate(&pipeline->totals.samples, pipeline->counted->store, counts);
}

/* With a sink in @pipeline, or else with @counts. */
static struct auxflow_summary *make_pass(const struct auxflow_capture *capture,
					 const struct auxflow_options *options,
					 struct pipeline pipeline, struct counts *counts,
					 struct auxflow_error *error)
{
	const struct sink *sink = pipeline.sink;
	struct pass pass;
	struct last_lines last = { 0 };
	struct function_filter inside = { 0 };
	struct widened_filter wide = { 0 };
	struct auxflow_summary *summary = NULL;
	bool ready = pass_init(&pass, capture, options, sink ? sink->detail : DETAIL_COUNTS, error);

	pipeline.setup = &pass.setup;
	pipeline.notes = capture->split.notes.items;
	if (ready && options->function && sink && !sink->follow) {
		ready = function_filter_init(&inside, capture->history.store, options,
					     sink->detail >= DETAIL_RUNS) ||
			fail_memory(error);
		pass.setup.flow.detail = MAX(sink->detail, DETAIL_RUNS);
		pipeline.filter = &inside.filter;
	}
	if (ready && make_plan(&pass, &pipeline, &last, &wide) &&
	    schedule_plan(&pipeline, &pass.planned, options->jobs, error) &&
	    check_formats(capture, error) &&
	    check_choice(&inside.stacks.finder, &capture->history, error) &&
	    (!counts || take_counts(counts, &pipeline) || fail_memory(error)) &&
	    !(summary = summary_create(&pipeline, counts, &capture->split, &pass.planned)))
		fail_memory(error);
	function_filter_deinit(&inside);
	vec_free(&wide.tids);
	last_lines_deinit(&last);
	totals_deinit(&pipeline.totals);
	worker_destroy(pipeline.counted);
	pass_deinit(&pass);
	return summary;
}

struct auxflow_summary *pass_decode(const struct auxflow_capture *capture,
				    const struct auxflow_options *options, struct sink *sink,
				    struct auxflow_error *error)
{
	return make_pass(capture, options, (struct pipeline){ .sink = sink }, NULL, error);
}

struct auxflow_summary *pass_count(const struct auxflow_capture *capture,
				   const struct auxflow_options *options, enum worker_use use,
				   struct counts *counts, struct auxflow_error *error)
{
	return make_pass(capture, options, (struct pipeline){ .count_use = use }, counts, error);
}
