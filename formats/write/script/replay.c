#include "formats/write/script/replay.h"

#include "formats/write/script/reports.h"

/* The replay of one span. */
struct span_replay {
	struct replay *replay;
	const struct span_view *span;
	byte_buffer *events;
	size_t last_copy; /* where in `events` the last steps to be copied end, or 0 */
	struct graph *graph;
	struct thread_stack *stack;  /* of its thread */
	struct replay_state *stream; /* of its CPU, or else of its thread */
};

static uint32_t kinds_that_matter(const struct replay *replay)
{
	uint32_t kinds = 0;

	for (enum auxflow_kind kind = AUXFLOW_KIND_JUMP; kind <= AUXFLOW_KIND_ABORT; kind++)
		if (replay->keeps_branches ||
		    (replay->follows_calls && kind >= AUXFLOW_KIND_CALL) ||
		    style_shows_branch(replay->style, kind, 1))
			kinds |= 1U << kind;
	return kinds;
}

bool replay_init(struct replay *replay, const struct script_style *style,
		 struct perf_symbols *symbols)
{
	const struct itrace *itrace = &style->request.itrace;
	uint32_t fields = style->request.fields[TYPE_HARDWARE];
	bool indents = itrace->branches && fields & SHOW_CALLINDENT;
	const char *graph = style->request.options.graph_function;
	bool is_pt = style->capture->recorded.pmu == PMU_INTEL_PT;
	bool recalls = itrace->chain_size || itrace->last_branches;
	bool samples =
		(itrace->instructions && itrace->period) || itrace->sample_chain_size ||
		itrace->sample_last_branches ||
		(recalls && (itrace->instructions || itrace->transactions || itrace->other_events));

	*replay = (struct replay){ .style = style,
				   .period = period_of(style),
				   .indents = indents,
				   .graph_functions = graph,
				   .follows_calls = indents || graph || itrace->chain_size ||
						    itrace->sample_chain_size,
				   .keeps_branches =
					   itrace->last_branches || itrace->sample_last_branches,
				   .counts_cycles = (fields & SHOW_IPC || itrace->cycles) && is_pt,
				   .shows_ipc = fields & SHOW_IPC && is_pt,
				   .to_skip = itrace->skip };
	replay->keeps_state = indents || graph || samples || replay->counts_cycles;
	replay->follows_steps = replay->keeps_state || itrace->skip;
	replay->kinds = kinds_that_matter(replay);
	replay->follows_only_period = samples && !replay->kinds && !replay->counts_cycles;
	if ((indents || graph) && (replay->names = calloc(1, sizeof *replay->names))) {
		replay->names->store = style->capture->history.store;
		replay->names->symbols = symbols;
	}
	return (!(indents || graph) || replay->names) &&
	       (!replay->follows_steps || path_cache_init(&replay->paths, sizeof(struct branch)));
}

void replay_deinit(struct replay *replay)
{
	if (replay->names)
		vec_free(&replay->names->text);
	free(replay->names);
	path_cache_deinit(&replay->paths);
	vec_foreach (state, &replay->states)
		thread_stack_free(&state->stack);
	vec_free(&replay->states);
	index_map_free(&replay->state_index);
}

/* NO_INDEX when out of memory. */
static uint32_t state_of(struct replay *replay, uint64_t key)
{
	const struct replay_state *state = vec_find_or_add(&replay->states, &replay->state_index,
							   key, (struct replay_state){ 0 });

	return state ? (uint32_t)(state - replay->states.items) : NO_INDEX;
}

void replay_skip(struct replay *replay, int32_t tid)
{
	uint32_t index = index_map_get(&replay->state_index, pair_key(1, tid));

	if (index != NO_INDEX)
		thread_stack_free(&replay->states.items[index].stack);
}

/* ---- Events ---- */

static bool is_skipped(struct replay *replay)
{
	bool skips = replay->to_skip;

	replay->to_skip -= skips;
	return skips;
}

static bool is_outside_graph(const struct span_replay *it)
{
	return it->replay->graph_functions && !it->stack->is_in_graph;
}

static void recall(const struct span_replay *it, struct script_event *event)
{
	const struct itrace *itrace = &it->replay->style->request.itrace;

	thread_stack_recall(it->stack, itrace->chain_size, itrace->last_branches, event);
}

static bool add_branch(struct span_replay *it, const struct branch *branch)
{
	struct replay *replay = it->replay;
	bool returns = branch->kind == AUXFLOW_KIND_RETURN || branch->kind == AUXFLOW_KIND_SYSRET;
	struct branch_line line = { it->span->time, it->span->context, *branch,
				    .depth = (uint32_t)it->stack->callers.count + returns,
				    .column_width = replay->column_width };

	if (is_outside_graph(it))
		return true;
	if (replay->shows_ipc)
		line.ipc = cycles_take(&it->stream->cycles, &it->stream->at_last_branch);
	if (replay->indents)
		fit_callindent(&line, replay->names);
	replay->column_width = line.column_width;
	return !(replay->indents && replay->names->out_of_memory) &&
	       sink_event_put(it->events, REPLAY_BRANCH, line);
}

/* Its callers, branches and payload follow it. */
struct replayed_sample {
	uint64_t time;
	struct script_event event;
};

static bool add_event(struct span_replay *it, const struct script_event *event)
{
	if (is_outside_graph(it))
		return true;

	size_t callers = event->caller_count * sizeof *event->callers;
	size_t branches = event->branch_count * sizeof *event->branches;
	size_t payload = event->payload ? strlen(event->payload) + 1 : 0;
	struct replayed_sample *sample = sink_event_add(
		it->events, REPLAY_SAMPLE, sizeof *sample + callers + branches + payload);

	if (!sample)
		return false;
	*sample = (struct replayed_sample){ it->span->time, *event };
	if (callers)
		memcpy(sample + 1, event->callers, callers);
	if (branches)
		memcpy((char *)(sample + 1) + callers, event->branches, branches);
	if (payload)
		memcpy((char *)(sample + 1) + callers + branches, event->payload, payload);
	return true;
}

bool write_replayed_sample(struct script_lines *lines, const void *data, byte_buffer *out)
{
	const struct replayed_sample *sample = data;
	struct script_event event = sample->event;

	event.callers = (const uint64_t *)(sample + 1);
	event.branches = (const struct branch *)(event.callers + event.caller_count);
	if (event.payload)
		event.payload = (const char *)(event.branches + event.branch_count);
	return write_event(lines, sample->time, &event, out);
}

/* Steps whose lines depend on the code alone, and so are copied. */
static bool add_copy(struct span_replay *it, const struct step *first, const struct step *end)
{
	struct span_view part = *it->span;

	if (!style_shows_steps(it->replay->style))
		return true;
	if (it->last_copy && it->last_copy == it->events->count) {
		struct span_view *last =
			(struct span_view *)(it->events->items + it->last_copy) - 1;

		if (last->steps.end == first)
			return (last->steps.end = end);
	}
	part.steps = (struct step_range){ first, end };
	if (first == end || !sink_event_put(it->events, SINK_EVENT_SPAN, part))
		return first == end;
	it->last_copy = it->events->count;
	return true;
}

/* ---- Marks ---- */

static bool add_mark(struct span_replay *it, const struct step *step)
{
	char payload[LONGEST_PAYLOAD];
	struct script_event event = { .row = { .context = it->span->context } };

	return !event_of_mark(&event, payload, it->replay->style, step) ||
	       (step->kind == MARK_SYNC && is_skipped(it->replay)) || add_event(it, &event);
}

static bool add_report(struct span_replay *it, const struct trace_report *report,
		       enum auxflow_kind kind)
{
	char payload[LONGEST_PAYLOAD];
	struct script_event event = { .row = { .context = it->span->context, .kind = kind } };

	if (!event_of_report(&event, payload, it->replay->style, report) || is_skipped(it->replay))
		return true;
	if (event.type == TYPE_HARDWARE)
		recall(it, &event);
	return add_event(it, &event);
}

/* The flow has an abort as a step, but perf counts it among the transactions too. */
static bool add_abort(struct span_replay *it, const struct step *step)
{
	return add_report(it,
			  &(struct trace_report){ .type = AUXFLOW_REPORT_TSX_COMMIT,
						  .ip = step->ip,
						  .data = step->to },
			  AUXFLOW_KIND_ABORT);
}

static bool take_mark(struct span_replay *it, const struct step *step)
{
	const struct script_style *style = it->replay->style;
	struct cycle_counter *cycles = &it->stream->cycles;

	if (step->kind == MARK_TICKS) {
		period_clock_set(&it->stream->clock, step->to);
		if (it->replay->counts_cycles)
			cycles_pass(cycles, step->to,
				    style->capture->recorded.pt.max_non_turbo_ratio);
		return true;
	}
	if (step->kind == MARK_SYNC) {
		cycles->is_tracing = step->ip;
		if (step->ip)
			cycles_decide(cycles, true);
		return add_mark(it, step);
	}
	if (cycles->ratio == step->to)
		return true;
	cycles->ratio = step->to;
	cycles_restart(cycles);
	return add_mark(it, step);
}

static bool is_mark(const struct step *step)
{
	return step->kind >= MARK_SYNC;
}

static bool copy_between_marks(struct span_replay *it)
{
	const struct step *first = it->span->steps.first, *end = it->span->steps.end;

	for (const struct step *step = first; step < end; step++) {
		bool aborts = step->kind == AUXFLOW_KIND_ABORT;

		if (likely(!is_mark(step) && !aborts))
			continue;
		if (!add_copy(it, first, step) ||
		    !(aborts ? add_abort(it, step) : take_mark(it, step)))
			return false;
		first = step + !aborts;
	}
	return add_copy(it, first, end);
}

/* ---- Steps ---- */

static struct branch branch_of(const struct graph *graph, const struct step *step)
{
	const struct node *node = &graph->nodes[step->node];

	return (struct branch){ step->ip + node->size - node->last_size, step->to, step->node,
				step->kind, node->last_size };
}

ALWAYS_INLINE void pass_instructions(struct span_replay *it, uint64_t instructions)
{
	period_pass(&it->stream->clock, instructions);
	it->stream->cycles.total.instructions += instructions;
}

/* How many instructions run up to and including the next sample. */
ALWAYS_INLINE uint64_t left_to_sample(struct span_replay *it, unsigned instructions)
{
	return instructions && it->replay->style->request.itrace.instructions
		       ? period_left(&it->stream->clock, &it->replay->period)
		       : UINT64_MAX;
}

static bool add_sample(struct span_replay *it, struct script_event *event)
{
	const struct itrace *itrace = &it->replay->style->request.itrace;
	struct replay_state *stream = it->stream;

	event->period = stream->unshown;
	stream->unshown = 0;
	if (it->replay->shows_ipc)
		event->ipc = cycles_take(&stream->cycles, &stream->at_last_sample);
	if (!itrace->only_cycles && !add_event(it, event))
		return false;
	if (!itrace->cycles)
		return true;

	struct ipc passed = cycles_take(&stream->cycles, &stream->at_last_cycles);
	struct script_event cycles = *event;

	cycles.name = "cycles";
	cycles.period = passed.cycles;
	if (it->replay->shows_ipc)
		cycles.ipc = passed;
	return !passed.cycles || add_event(it, &cycles);
}

/* At least one sample falls in @step. */
static bool add_samples(struct span_replay *it, const struct step *step, uint64_t left)
{
	struct replay *replay = it->replay;
	struct period_clock *clock = &it->stream->clock;
	const struct node *node = &it->graph->nodes[step->node];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];
	struct script_event event = { .name = "instructions", .has_modifier = true };
	unsigned done = 0;

	node_offsets(it->graph, node, offsets);
	recall(it, &event);
	while (left <= node->instructions - done) {
		done += (unsigned)left;
		pass_instructions(it, left);
		it->stream->unshown += period_restart(clock, &replay->period);
		event.row = row_of_step(it->graph, step, it->span->context, offsets, done - 1);
		if (!is_skipped(replay) && !add_sample(it, &event))
			return false;
		left = period_left(clock, &replay->period);
	}
	pass_instructions(it, node->instructions - done);
	return true;
}

ALWAYS_INLINE bool remember_branches(struct span_replay *it, const struct branch *branches,
				     size_t count)
{
	return !it->replay->keeps_branches || thread_stack_add_branches(it->stack, branches, count);
}

static bool enters_graph(struct span_replay *it, const struct branch *branch)
{
	struct name_cache *names = it->replay->names;

	if (!branch->to || branch->kind < AUXFLOW_KIND_CALL ||
	    branch->kind == AUXFLOW_KIND_RETURN || branch->kind == AUXFLOW_KIND_SYSRET)
		return false;

	const struct address_name *named = find_name(names, &it->span->context->view, branch->to);

	for (const char *name = it->replay->graph_functions; named->has_symbol && *name;) {
		size_t length = strcspn(name, ",");

		if (length == named->symbol_size && !memcmp(name, name_text(names, named), length))
			return true;
		name += length + (name[length] == ',');
	}
	return false;
}

/* The call of such a function and its return both have a line. */
static NOINLINE bool follow_in_graph(struct span_replay *it, const struct branch *branch)
{
	struct thread_stack *stack = it->stack;
	bool returns =
		branch->kind == AUXFLOW_KIND_RETURN && stack->callers.count == stack->graph_depth;

	if (!thread_stack_follow_calls(stack, branch))
		return false;
	if (!stack->is_in_graph && enters_graph(it, branch)) {
		stack->is_in_graph = true;
		stack->graph_depth = stack->callers.count;
	}
	if (style_shows_branch(it->replay->style, branch->kind, branch->to) && stack->is_in_graph &&
	    !is_skipped(it->replay) && !add_branch(it, branch))
		return false;
	stack->is_in_graph &= !returns && stack->callers.count >= stack->graph_depth;
	return !it->replay->names->out_of_memory;
}

ALWAYS_INLINE bool follow_branch(struct span_replay *it, const struct branch *branch, bool writes)
{
	struct replay *replay = it->replay;

	if (unlikely(!branch->to))
		it->stream->clock.is_running = it->stream->cycles.is_tracing = false;
	else if (unlikely(branch->kind == AUXFLOW_KIND_BEGIN))
		it->stream->cycles.is_tracing = true;
	if (unlikely(replay->graph_functions))
		return follow_in_graph(it, branch);
	if (replay->follows_calls && !thread_stack_follow_calls(it->stack, branch))
		return false;
	return !writes || !style_shows_branch(replay->style, branch->kind, branch->to) ||
	       is_skipped(replay) || add_branch(it, branch);
}

/* Whether the trace had to say how the step ends. */
static bool is_decided(const struct graph *graph, const struct step *step)
{
	enum control control = graph->nodes[step->node].control;

	if (!step_has_code(step))
		return step->to;
	return step->kind == AUXFLOW_KIND_NONE ? control == CONTROL_CONDITIONAL
					       : control != CONTROL_JUMP && control != CONTROL_CALL;
}

static bool follow_step(struct span_replay *it, const struct step *step)
{
	if (is_mark(step))
		return take_mark(it, step);
	if (step->kind == AUXFLOW_KIND_ABORT && !add_abort(it, step))
		return false;

	unsigned instructions = it->graph->nodes[step->node].instructions;
	uint64_t left = left_to_sample(it, instructions);
	struct branch branch = branch_of(it->graph, step);

	if (it->stream->cycles.is_fresh && is_decided(it->graph, step))
		cycles_decide(&it->stream->cycles, step->kind != AUXFLOW_KIND_NONE);
	if (left > instructions)
		pass_instructions(it, instructions);
	else if (!add_samples(it, step, left))
		return false;
	return step->kind == AUXFLOW_KIND_NONE || step->kind > AUXFLOW_KIND_ABORT ||
	       (remember_branches(it, &branch, 1) && follow_branch(it, &branch, true));
}

static NOINLINE bool follow_each_step(struct span_replay *it, const struct step *path)
{
	struct step steps[MAX_GROUP_STEPS];
	size_t count = path_expand(it->graph, path, true, steps);

	for (size_t i = 0; i < count; i++)
		if (!follow_step(it, &steps[i]))
			return false;
	return true;
}

ALWAYS_INLINE bool owes_cycles(struct span_replay *it)
{
	return it->stream->cycles.total.cycles != it->stream->at_last_branch.cycles &&
	       it->replay->shows_ipc && it->replay->style->request.itrace.branches;
}

static NOINLINE bool learn_path(struct span_replay *it, const struct step *path)
{
	struct step steps[MAX_GROUP_STEPS];
	struct branch branches[MAX_GROUP_STEPS];
	size_t count = 0, instructions = 0, step_count = path_expand(it->graph, path, true, steps);
	bool only_jumps = true;

	for (const struct step *step = steps; step < steps + step_count; step++) {
		instructions += it->graph->nodes[step->node].instructions;
		if (step->kind && (it->replay->kinds >> step->kind & 1 || !step->to)) {
			branches[count++] = branch_of(it->graph, step);
			only_jumps &= step->kind < AUXFLOW_KIND_CALL && step->to;
		}
	}

	struct known_path *known = path_cache_add(&it->replay->paths, path, branches, count);

	if (known) {
		known->instructions = (uint16_t)instructions;
		known->flag = only_jumps;
	}
	return known;
}

/* Only a path in which a count is shown must be taken apart. */
ALWAYS_INLINE bool follow_path(struct span_replay *it, const struct step *path)
{
	const struct known_path *known = path_slot(&it->replay->paths, path);

	if (!path_is_known(known, path) && !learn_path(it, path))
		return false;
	if (unlikely(left_to_sample(it, known->instructions) <= known->instructions ||
		     it->stream->cycles.is_fresh || owes_cycles(it)))
		return follow_each_step(it, path);
	pass_instructions(it, known->instructions);

	bool shows_branches = it->replay->style->request.itrace.branches;
	bool writes = shows_branches &&
		      (it->replay->indents || it->replay->graph_functions || it->replay->to_skip);
	const struct branch *branch = path_items(&it->replay->paths, known);
	const struct branch *end = known->flag && !writes ? branch : branch + known->count;

	if (!remember_branches(it, branch, known->count))
		return false;
	for (; branch < end; branch++)
		if (!follow_branch(it, branch, writes))
			return false;
	return writes || !shows_branches || add_copy(it, path, path + 1);
}

static bool follow_steps(struct span_replay *it, struct step_range steps)
{
	for (const struct step *step = steps.first; step < steps.end; step++)
		__builtin_prefetch(path_slot(&it->replay->paths, step));
	for (const struct step *step = steps.first; step < steps.end; step++)
		if (!(step->group ? follow_path(it, step) : follow_step(it, step)))
			return false;
	return true;
}

/*
 * If only the period is followed, a span without a sample need not be looked into. Its last step
 * with code still is, as only that can leave the trace without an event after it.
 */
static bool follow_period(struct span_replay *it)
{
	struct step_range all = it->span->steps, plain = all;

	while (plain.first < plain.end && !step_has_code(plain.first))
		plain.first++;
	while (plain.first < plain.end && !step_has_code(--plain.end))
		;
	for (const struct step *step = plain.first; step < plain.end; step++)
		if (!step_has_code(step))
			return follow_steps(it, all);
	if (!follow_steps(it, (struct step_range){ all.first, plain.first }))
		return false;
	if (plain.first == plain.end || left_to_sample(it, 1) <= it->span->instructions)
		return follow_steps(it, (struct step_range){ plain.first, all.end });

	const struct known_path *last = path_slot(&it->replay->paths, plain.end);

	if (plain.end->group && !path_is_known(last, plain.end) && !learn_path(it, plain.end))
		return false;
	pass_instructions(it, it->span->instructions -
				      (plain.end->group
					       ? last->instructions
					       : it->graph->nodes[plain.end->node].instructions));
	return follow_steps(it, (struct step_range){ plain.end, all.end });
}

static bool begin_span(struct span_replay *it, struct replay *replay, const struct span_view *span,
		       byte_buffer *events)
{
	const struct context *context = span->context;
	uint32_t thread = state_of(replay, pair_key(1, context->tid));
	uint32_t stream =
		replay->style->has_cpu_rings ? state_of(replay, (uint32_t)context->cpu) : thread;

	if (thread == NO_INDEX || stream == NO_INDEX)
		return false;
	*it = (struct span_replay){ .replay = replay,
				    .span = span,
				    .events = events,
				    .graph = &replay->style->capture->history.store->graph,
				    .stack = &replay->states.items[thread].stack,
				    .stream = &replay->states.items[stream] };
	return true;
}

bool replay_sample(struct replay *replay, const struct span_view *span, struct script_event *event,
		   byte_buffer *events)
{
	const struct itrace *itrace = &replay->style->request.itrace;
	struct span_replay it;

	if (!begin_span(&it, replay, span, events))
		return false;
	thread_stack_recall(it.stack, itrace->sample_chain_size, itrace->sample_last_branches,
			    event);
	return add_event(&it, event);
}

bool replay_flow(struct replay *replay, const struct span_view *span, byte_buffer *events)
{
	struct span_replay it;

	if (!begin_span(&it, replay, span, events))
		return false;
	if (span->type == SPAN_REPORT)
		return add_report(&it, span->report, AUXFLOW_KIND_NONE);
	/* As in perf, so that profiles from the last branches are the same. */
	if (it.stack->cpu != span->context->cpu &&
	    replay->style->capture->recorded.pmu == PMU_INTEL_PT)
		it.stack->branches.count = 0;
	it.stack->cpu = span->context->cpu;
	if (replay->follows_only_period)
		return follow_period(&it);
	return replay->keeps_state || replay->to_skip || it.stream->unshown
		       ? follow_steps(&it, span->steps)
		       : copy_between_marks(&it);
}
