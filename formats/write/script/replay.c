#include "formats/write/script/replay.h"

#include "formats/write/script/reports.h"

/* One piece on its way out. */
struct turn {
	struct replay *replay;
	struct script_lines *lines;
	const struct span_view *span;
	byte_buffer *out;
	struct graph *graph;
	struct thread_stack *stack;  /* of its thread */
	struct replay_state *stream; /* of its CPU, or else of its thread */
};

/* A bit for each kind of branch that changes the state or has a line. */
static uint32_t kinds_that_matter(const struct replay *replay)
{
	uint32_t kinds = 0;

	for (enum auxflow_kind kind = AUXFLOW_KIND_JUMP; kind <= AUXFLOW_KIND_ABORT; kind++)
		if (replay->style->request.itrace.last_branches ||
		    (replay->follows_calls && kind >= AUXFLOW_KIND_CALL) ||
		    style_shows_branch(replay->style, kind, 1))
			kinds |= 1U << kind;
	return kinds;
}

bool replay_init(struct replay *replay, const struct script_style *style)
{
	const struct itrace *itrace = &style->request.itrace;
	uint32_t fields = style->request.fields[TYPE_HARDWARE];
	bool indents = itrace->branches && fields & SHOW_CALLINDENT;
	bool recalls = itrace->chain_size || itrace->last_branches;
	bool samples =
		(itrace->instructions && itrace->period) ||
		(recalls && (itrace->instructions || itrace->transactions || itrace->other_events));

	*replay = (struct replay){ .style = style,
				   .period = period_of(style),
				   .indents = indents,
				   .follows_calls = indents || itrace->chain_size,
				   .counts_cycles = fields & SHOW_IPC &&
						    style->capture->recorded.pmu == PMU_INTEL_PT,
				   .to_skip = itrace->skip };
	replay->keeps_state = indents || samples || replay->counts_cycles;
	replay->follows_steps = replay->keeps_state || itrace->skip;
	return !replay->follows_steps ||
	       digests_init(&replay->digests, &style->capture->history.store->graph,
			    kinds_that_matter(replay));
}

void replay_deinit(struct replay *replay)
{
	digests_deinit(&replay->digests);
	vec_foreach (state, &replay->states)
		thread_stack_free(&state->stack);
	vec_free(&replay->states);
	index_map_free(&replay->state_index);
}

static uint64_t thread_key(int32_t tid)
{
	return UINT64_C(1) << 32 | (uint32_t)tid;
}

/* NO_INDEX when out of memory. */
static uint32_t state_of(struct replay *replay, uint64_t key)
{
	uint32_t index = index_map_get(&replay->state_index, key);

	if (index != NO_INDEX)
		return index;
	index = (uint32_t)replay->states.count;
	return vec_push(&replay->states, (struct replay_state){ 0 }) &&
			       index_map_put(&replay->state_index, key, index)
		       ? index
		       : NO_INDEX;
}

void replay_gap(struct replay *replay, const struct gap *gap)
{
	uint32_t index = index_map_get(&replay->state_index, thread_key(gap->tid));

	if (index != NO_INDEX)
		thread_stack_free(&replay->states.items[index].stack);
}

/* ---- Lines ---- */

static bool is_skipped(struct replay *replay)
{
	bool skips = replay->to_skip;

	replay->to_skip -= skips;
	return skips;
}

static char *put_prefix(char *out, struct script_lines *lines, const struct span_view *span,
			bool is_padded)
{
	const struct prefixes *prefixes = line_prefixes(&lines->writer, span);
	bool trims = !is_padded && lines->style->request.fields[TYPE_HARDWARE] & SHOW_COMM;
	size_t start = 0;

	while (trims && start < prefixes->starts[1] && prefixes->text[start] == ' ')
		start++;
	return mempcpy(out, prefixes->text + start, prefixes->starts[1] - start);
}

static bool end_line(const struct script_lines *lines, byte_buffer *out, const char *end)
{
	out->count = (size_t)(end - out->items);
	return !lines->names.out_of_memory;
}

bool write_event(struct script_lines *lines, const struct span_view *span,
		 const struct script_event *event, byte_buffer *out)
{
	uint32_t fields = lines->style->request.fields[event->type];
	char *fraction;

	if (!fields)
		return true;
	if (!vec_reserve(out, event_size(event)))
		return false;

	char *end = out->items + out->count;

	if (event->type == TYPE_HARDWARE)
		end = put_prefix(end, lines, span, !event->has_chain || !(fields & SHOW_IP));
	else
		end = put_origin(end, lines->style, fields, span->time, span->context, &fraction);
	return end_line(lines, out, put_event(end, lines, event));
}

static bool write_branch(const struct turn *turn, const struct branch *branch)
{
	struct step step = { .ip = branch->from + branch->size -
				   turn->graph->nodes[branch->node].size,
			     .to = branch->to,
			     .node = branch->node,
			     .kind = branch->kind };
	struct row row = row_of_branch(turn->graph, &step, turn->span->context);
	struct ipc ipc = { 0 };
	bool returns = row.kind == AUXFLOW_KIND_RETURN || row.kind == AUXFLOW_KIND_SYSRET;
	struct indentation indentation = { turn->stack->callers.count + returns,
					   turn->replay->indents ? &turn->replay->column_width
								 : NULL };
	byte_buffer *out = turn->out;

	if (!vec_reserve(out, (size_t)LONGEST_LINE))
		return false;

	if (turn->replay->counts_cycles)
		ipc = cycles_take(&turn->stream->cycles, &turn->stream->at_last_branch);

	char *end = put_prefix(out->items + out->count, turn->lines, turn->span, true);

	return end_line(turn->lines, out, put_branch(end, turn->lines, &row, ipc, indentation));
}

/* ---- Marks ---- */

static bool write_mark(const struct turn *turn, const struct step *step)
{
	char payload[LONGEST_PAYLOAD];
	struct script_event event = { .row = { .context = turn->span->context } };

	return !event_of_mark(&event, payload, turn->replay->style, step) ||
	       (step->kind == MARK_SYNC && is_skipped(turn->replay)) ||
	       write_event(turn->lines, turn->span, &event, turn->out);
}

static bool write_report(const struct turn *turn, const struct trace_report *report,
			 enum auxflow_kind kind)
{
	char payload[LONGEST_PAYLOAD];
	struct script_event event = { .row = { .context = turn->span->context, .kind = kind } };

	if (!event_of_report(&event, payload, turn->replay->style, report) ||
	    is_skipped(turn->replay))
		return true;
	if (event.type == TYPE_HARDWARE)
		thread_stack_recall(turn->stack, &turn->replay->style->request.itrace, &event);
	return write_event(turn->lines, turn->span, &event, turn->out);
}

/* The flow has an abort as a step, but perf counts it among the transactions too. */
static bool write_abort(const struct turn *turn, const struct step *step)
{
	return write_report(turn,
			    &(struct trace_report){ .type = AUXFLOW_REPORT_TSX_COMMIT,
						    .ip = step->ip,
						    .data = step->to },
			    AUXFLOW_KIND_ABORT);
}

static bool take_mark(const struct turn *turn, const struct step *step)
{
	const struct script_style *style = turn->replay->style;
	struct cycle_counter *cycles = &turn->stream->cycles;

	if (step->kind == MARK_TICKS) {
		period_clock_set(&turn->stream->clock, step->to);
		if (turn->replay->counts_cycles)
			cycles_pass(cycles, step->to,
				    style->capture->recorded.pt.max_non_turbo_ratio);
		return true;
	}
	if (step->kind == MARK_SYNC) {
		cycles->is_tracing = step->ip;
		if (step->ip)
			cycles_decide(cycles, true);
		return write_mark(turn, step);
	}
	if (cycles->ratio == step->to)
		return true;
	cycles->ratio = step->to;
	cycles_restart(cycles);
	return write_mark(turn, step);
}

static bool is_mark(const struct step *step)
{
	return step->kind >= MARK_SYNC;
}

static bool copy_between_marks(const struct turn *turn)
{
	struct span_view part = *turn->span;
	const struct step *end = part.steps.end;

	for (const struct step *step = part.steps.first; step < end; step++) {
		bool aborts = step->kind == AUXFLOW_KIND_ABORT;

		if (likely(!is_mark(step) && !aborts))
			continue;
		part.steps.end = step;
		if (!write_lines(&turn->lines->writer, &part, turn->out) ||
		    !(aborts ? write_abort(turn, step) : take_mark(turn, step)))
			return false;
		part.steps.first = step + !aborts;
	}
	part.steps.end = end;
	return write_lines(&turn->lines->writer, &part, turn->out);
}

/* ---- Steps ---- */

ALWAYS_INLINE void pass_instructions(const struct turn *turn, uint64_t instructions)
{
	period_pass(&turn->stream->clock, instructions);
	turn->stream->cycles.total.instructions += instructions;
}

/* How many instructions run up to and including the next sample. */
ALWAYS_INLINE uint64_t left_to_sample(const struct turn *turn, unsigned instructions)
{
	return instructions && turn->replay->style->request.itrace.instructions
		       ? period_left(&turn->stream->clock, &turn->replay->period)
		       : UINT64_MAX;
}

static bool write_sample(const struct turn *turn, struct script_event *event)
{
	struct replay_state *stream = turn->stream;

	event->period = stream->unshown;
	stream->unshown = 0;
	if (turn->replay->counts_cycles)
		event->ipc = cycles_take(&stream->cycles, &stream->at_last_sample);
	return write_event(turn->lines, turn->span, event, turn->out);
}

/* At least one sample falls in @step. */
static bool write_samples(const struct turn *turn, const struct step *step, uint64_t left)
{
	struct replay *replay = turn->replay;
	struct period_clock *clock = &turn->stream->clock;
	const struct node *node = &turn->graph->nodes[step->node];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];
	struct script_event event = { .name = "instructions", .has_modifier = true };
	unsigned done = 0;

	node_offsets(turn->graph, node, offsets);
	thread_stack_recall(turn->stack, &replay->style->request.itrace, &event);
	while (left <= node->instructions - done) {
		done += (unsigned)left;
		pass_instructions(turn, left);
		turn->stream->unshown += period_restart(clock, &replay->period);
		event.row = row_of_step(turn->graph, step, turn->span->context, offsets, done - 1);
		if (!is_skipped(replay) && !write_sample(turn, &event))
			return false;
		left = period_left(clock, &replay->period);
	}
	pass_instructions(turn, node->instructions - done);
	return true;
}

ALWAYS_INLINE bool remember_branches(const struct turn *turn, const struct branch *branches,
				     size_t count)
{
	return !turn->replay->style->request.itrace.last_branches ||
	       thread_stack_add_branches(turn->stack, branches, count);
}

ALWAYS_INLINE bool follow_branch(const struct turn *turn, const struct branch *branch, bool writes)
{
	struct replay *replay = turn->replay;

	if (unlikely(!branch->to))
		turn->stream->clock.is_running = turn->stream->cycles.is_tracing = false;
	else if (unlikely(branch->kind == AUXFLOW_KIND_BEGIN))
		turn->stream->cycles.is_tracing = true;
	if (replay->follows_calls && !thread_stack_follow_calls(turn->stack, branch))
		return false;
	return !writes || !style_shows_branch(replay->style, branch->kind, branch->to) ||
	       is_skipped(replay) || write_branch(turn, branch);
}

/* Whether the trace had to say how the step ends. */
static bool is_decided(const struct graph *graph, const struct step *step)
{
	enum control control = graph->nodes[step->node].control;

	if (step->node == NO_NODE)
		return step->to;
	return step->kind == AUXFLOW_KIND_NONE ? control == CONTROL_CONDITIONAL
					       : control != CONTROL_JUMP && control != CONTROL_CALL;
}

static bool follow_step(const struct turn *turn, const struct step *step)
{
	if (is_mark(step))
		return take_mark(turn, step);
	if (step->kind == AUXFLOW_KIND_ABORT && !write_abort(turn, step))
		return false;

	unsigned instructions = turn->graph->nodes[step->node].instructions;
	uint64_t left = left_to_sample(turn, instructions);
	struct branch branch = branch_of(turn->graph, step);

	if (turn->stream->cycles.is_fresh && is_decided(turn->graph, step))
		cycles_decide(&turn->stream->cycles, step->kind != AUXFLOW_KIND_NONE);
	if (left > instructions)
		pass_instructions(turn, instructions);
	else if (!write_samples(turn, step, left))
		return false;
	return step->kind == AUXFLOW_KIND_NONE || step->kind > AUXFLOW_KIND_ABORT ||
	       (remember_branches(turn, &branch, 1) && follow_branch(turn, &branch, true));
}

static NOINLINE bool follow_each_step(const struct turn *turn, const struct step *path)
{
	struct step steps[MAX_GROUP_STEPS];
	size_t count = path_expand(turn->graph, path, true, steps);

	for (size_t i = 0; i < count; i++)
		if (!follow_step(turn, &steps[i]))
			return false;
	return true;
}

ALWAYS_INLINE bool owes_cycles(const struct turn *turn)
{
	return turn->stream->cycles.total.cycles != turn->stream->at_last_branch.cycles &&
	       turn->replay->style->request.itrace.branches;
}

static bool copy_path(const struct turn *turn, const struct step *path)
{
	struct span_view part = *turn->span;

	part.steps = (struct step_range){ path, path + 1 };
	return write_lines(&turn->lines->writer, &part, turn->out);
}

/* Only a path in which a count is shown must be taken apart. */
ALWAYS_INLINE bool follow_path(const struct turn *turn, const struct step *path)
{
	struct digests *digests = &turn->replay->digests;
	const struct digest *digest = digest_of(digests, path);

	if (unlikely(!digest))
		return false;
	if (unlikely(left_to_sample(turn, digest->instructions) <= digest->instructions ||
		     turn->stream->cycles.is_fresh || owes_cycles(turn)))
		return follow_each_step(turn, path);
	pass_instructions(turn, digest->instructions);

	bool shows_branches = turn->replay->style->request.itrace.branches;
	bool writes = shows_branches && (turn->replay->indents || turn->replay->to_skip);
	const struct branch *branch = digests->branches.items + digest->first_branch;
	const struct branch *end =
		digest->only_jumps && !writes ? branch : branch + digest->branch_count;

	if (!remember_branches(turn, branch, digest->branch_count))
		return false;
	for (; branch < end; branch++)
		if (!follow_branch(turn, branch, writes))
			return false;
	return writes || !shows_branches || copy_path(turn, path);
}

static bool follow_steps(const struct turn *turn)
{
	const struct step_range steps = turn->span->steps;

	for (const struct step *step = steps.first; step < steps.end; step++)
		__builtin_prefetch(digest_slot(&turn->replay->digests, step));
	for (const struct step *step = steps.first; step < steps.end; step++)
		if (!(step->group ? follow_path(turn, step) : follow_step(turn, step)))
			return false;
	return true;
}

bool replay_flow(struct replay *replay, struct script_lines *lines, const struct span_view *span,
		 byte_buffer *out)
{
	const struct context *context = span->context;
	uint32_t thread = state_of(replay, thread_key(context->tid));
	uint32_t stream =
		replay->style->has_cpu_rings ? state_of(replay, (uint32_t)context->cpu) : thread;

	if (thread == NO_INDEX || stream == NO_INDEX)
		return false;

	struct turn turn = { .replay = replay,
			     .lines = lines,
			     .span = span,
			     .out = out,
			     .graph = &lines->names.store->graph,
			     .stack = &replay->states.items[thread].stack,
			     .stream = &replay->states.items[stream] };

	if (span->type == SPAN_REPORT)
		return write_report(&turn, span->report, AUXFLOW_KIND_NONE);
	return replay->keeps_state || replay->to_skip || turn.stream->unshown
		       ? follow_steps(&turn)
		       : copy_between_marks(&turn);
}
