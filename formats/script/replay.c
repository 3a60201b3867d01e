#include "formats/script/replay.h"

#include "formats/text/numbers.h"

#include <inttypes.h>

/* One piece on its way out. */
struct turn {
	struct replay *replay;
	struct script_lines *lines;
	const struct piece *piece;
	byte_buffer *out;
	const struct graph *graph;
	struct past *past;           /* of its thread */
	struct replay_state *stream; /* of its CPU, or else of its thread */
};

void replay_init(struct replay *replay, const struct script_style *style)
{
	const struct itrace *itrace = &style->request.itrace;
	bool indents = itrace->branches && style->request.fields[TYPE_HARDWARE] & SHOW_CALLINDENT;
	bool recalls = itrace->chain_size || itrace->last_branches;

	*replay = (struct replay){ .style = style,
				   .period = period_of(style),
				   .follows_steps =
					   indents || itrace->skip ||
					   (itrace->instructions && (itrace->period || recalls)),
				   .follows_calls = indents || itrace->chain_size,
				   .to_skip = itrace->skip };
}

void replay_deinit(struct replay *replay)
{
	vec_foreach (state, &replay->states)
		past_free(&state->past);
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
		past_free(&replay->states.items[index].past);
}

/* ---- Lines ---- */

static bool is_skipped(struct replay *replay)
{
	bool skips = replay->to_skip;

	replay->to_skip -= skips;
	return skips;
}

static char *put_prefix(char *out, struct script_lines *lines, const struct piece *piece,
			bool is_padded)
{
	const struct prefixes *prefixes = line_prefixes(&lines->writer, piece);
	bool trims = !is_padded && lines->style->request.fields[TYPE_HARDWARE] & SHOW_COMM;
	size_t start = 0;

	while (trims && start < prefixes->starts[1] && prefixes->text[start] == ' ')
		start++;
	return mempcpy(out, prefixes->text + start, prefixes->starts[1] - start);
}

static bool end_line(const struct script_lines *lines, byte_buffer *out, const char *end)
{
	out->count = (size_t)(end - out->items);
	return !lines->places.out_of_memory;
}

bool write_event(struct script_lines *lines, const struct piece *piece,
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
		end = put_prefix(end, lines, piece, !event->has_chain || !(fields & SHOW_IP));
	else
		end = put_origin(end, lines->style, fields, piece->time, piece->context, &fraction);
	return end_line(lines, out, put_event(end, lines, event));
}

static bool write_branch(const struct turn *turn, const struct step *step)
{
	struct row row = row_of_branch(turn->graph, step, turn->piece->context);
	bool returns = row.kind == AUXFLOW_KIND_RETURN || row.kind == AUXFLOW_KIND_SYSRET;
	bool indents = turn->replay->style->request.fields[TYPE_HARDWARE] & SHOW_CALLINDENT;
	struct indentation indentation = { turn->past->callers.count + returns,
					   indents ? &turn->replay->column_width : NULL };
	byte_buffer *out = turn->out;

	if (!vec_reserve(out, (size_t)LONGEST_LINE))
		return false;

	char *end = put_prefix(out->items + out->count, turn->lines, turn->piece, true);

	return end_line(turn->lines, out, put_branch(end, turn->lines, &row, indentation));
}

/* ---- Marks ---- */

static void describe_clock_ratio(char *text, size_t size, const struct capture *capture,
				 uint64_t ratio)
{
	const struct time_conversion *conversion = &capture->time_conversion;
	uint64_t nominal = capture->pt.max_non_turbo_ratio, kilohertz = 0, percent = 0;

	if (nominal && conversion->multiplier) {
		uint64_t hertz = (uint64_t)(((unsigned __int128)NANOSECONDS << conversion->shift) /
					    conversion->multiplier);

		kilohertz = ratio * (hertz / nominal / 1000);
		percent = (1000 * ratio / nominal + 5) / 10;
	}
	snprintf(text, size, " cbr: %2" PRIu64 " freq: %4" PRIu64 " MHz (%3" PRIu64 "%%) ", ratio,
		 (kilohertz + 500) / 1000, percent);
}

static bool write_mark(const struct turn *turn, const struct step *step)
{
	char payload[96];
	struct script_event event = { .name = step->kind == MARK_SYNC ? "psb" : "cbr",
				      .type = TYPE_SYNTH,
				      .row = { .context = turn->piece->context, .ip = step->ip },
				      .period = 1,
				      .payload = payload };

	if (step->kind == MARK_SYNC) {
		snprintf(payload, sizeof payload, " psb offs: %#" PRIx64, step->to);
		if (is_skipped(turn->replay))
			return true;
	} else {
		if (turn->stream->clock_ratio == step->to)
			return true;
		turn->stream->clock_ratio = step->to;
		describe_clock_ratio(payload, sizeof payload,
				     &turn->replay->style->capture->recorded, step->to);
	}
	return write_event(turn->lines, turn->piece, &event, turn->out);
}

static bool is_mark(const struct step *step)
{
	return step->kind >= MARK_SYNC;
}

static bool copy_between_marks(const struct turn *turn)
{
	struct piece part = *turn->piece;
	const struct step *end = part.steps.end;

	for (const struct step *step = part.steps.first; step < end; step++) {
		if (likely(!is_mark(step)))
			continue;
		part.steps.end = step;
		if (!write_lines(&turn->lines->writer, &part, turn->out) || !write_mark(turn, step))
			return false;
		part.steps.first = step + 1;
	}
	part.steps.end = end;
	return write_lines(&turn->lines->writer, &part, turn->out);
}

/* ---- Steps ---- */

/* At least one sample falls in @step. */
static NOINLINE bool write_samples(const struct turn *turn, const struct step *step, uint64_t left)
{
	struct replay *replay = turn->replay;
	struct period_clock *clock = &turn->stream->clock;
	const struct node *node = &turn->graph->nodes[step->node];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];
	struct script_event event = { .name = "instructions", .has_modifier = true };
	unsigned done = 0;

	node_offsets(turn->graph, node, offsets);
	past_recall(turn->past, &replay->style->request.itrace, &event);
	while (left <= node->instructions - done) {
		done += (unsigned)left;
		period_pass(clock, left);
		event.period = period_restart(clock, &replay->period);
		event.row = row_of_step(turn->graph, step, turn->piece->context, offsets, done - 1);
		if (!is_skipped(replay) &&
		    !write_event(turn->lines, turn->piece, &event, turn->out))
			return false;
		left = period_left(clock, &replay->period);
	}
	period_pass(clock, node->instructions - done);
	return true;
}

static bool follow_branch(const struct turn *turn, const struct step *step)
{
	struct replay *replay = turn->replay;
	const struct itrace *itrace = &replay->style->request.itrace;
	const struct node *node = &turn->graph->nodes[step->node];
	uint64_t from = step->ip + node->size - node->last_size;

	if (!step->to)
		turn->stream->clock.is_running = false;
	if (replay->follows_calls &&
	    !past_follow_calls(turn->past, step->kind, from, node->last_size, step->to))
		return false;
	if (itrace->last_branches &&
	    !past_add_branch(turn->past, (struct past_branch){ from, step->to,
							       step->kind == AUXFLOW_KIND_ABORT }))
		return false;
	return !itrace->branches || !style_shows_branch(replay->style, step->kind, step->to) ||
	       is_skipped(replay) || write_branch(turn, step);
}

static bool follow_steps(const struct turn *turn)
{
	const struct period *period = &turn->replay->period;
	struct period_clock *clock = &turn->stream->clock;
	bool samples = turn->replay->style->request.itrace.instructions;

	period_clock_set(clock, period, turn->piece->time);
	for (const struct step *step = turn->piece->steps.first; step < turn->piece->steps.end;
	     step++) {
		unsigned instructions = samples ? turn->graph->nodes[step->node].instructions : 0;
		uint64_t left = instructions ? period_left(clock, period) : 1;

		if (likely(left > instructions))
			period_pass(clock, instructions);
		else if (!write_samples(turn, step, left))
			return false;
		if (step->kind != AUXFLOW_KIND_NONE && step->kind <= AUXFLOW_KIND_ABORT &&
		    !follow_branch(turn, step))
			return false;
		if (unlikely(is_mark(step)) && !write_mark(turn, step))
			return false;
	}
	return true;
}

bool replay_flow(struct replay *replay, struct script_lines *lines, const struct piece *piece,
		 byte_buffer *out)
{
	const struct context *context = piece->context;
	uint32_t thread = state_of(replay, thread_key(context->tid));
	uint32_t stream =
		replay->style->has_cpu_rings ? state_of(replay, (uint32_t)context->cpu) : thread;

	if (thread == NO_INDEX || stream == NO_INDEX)
		return false;

	struct turn turn = { .replay = replay,
			     .lines = lines,
			     .piece = piece,
			     .out = out,
			     .graph = &lines->places.store->graph,
			     .past = &replay->states.items[thread].past,
			     .stream = &replay->states.items[stream] };

	return replay->follows_steps ? follow_steps(&turn) : copy_between_marks(&turn);
}
