#include "decoder/backends/threads.h"

#include "decoder/backends/account.h"

enum {
	/* A fragment can have any number, and without time each system call looks at them. */
	MOST_SLICES_TO_SCAN = 64
};

/* ---- The trace names the thread ---- */

static void set_thread(struct unit_decoder *unit, int32_t tid, uint64_t from, uint64_t until)
{
	/* Without time, only the order in a shared sink tells when a thread changed CPU. */
	if (tid != unit->builder.context.tid && unit->setup->flow.detail != DETAIL_COUNTS)
		unit_update_order(unit);
	builder_set_thread(&unit->builder, tid, from, until);
	unit->thread.is_undecided = unit->thread.is_named = false;
}

void unit_set_thread_at(struct unit_decoder *unit, int32_t tid, uint64_t from, uint64_t until)
{
	unit->thread.slices.first = NULL;
	set_thread(unit, tid, from, until);
	unit->thread.is_named = true;
}

/* The turn that the window is in, or NULL. */
static const struct turn *find_turn(struct unit_decoder *unit)
{
	struct turn_source *survey = unit->setup->survey;

	if (!unit->thread.turns && survey) {
		unit->thread.turns = survey->turns_of(survey, unit->window.stream,
						      unit->setup->flow.options->jobs);
		worker_check(unit->worker, unit->thread.turns);
	}

	const turn_list *turns = unit->thread.turns;

	if (!turns || !turns->count)
		return NULL;

	size_t begun = vec_count_at_most(turns, position, position_key(unit_locate(unit)));

	return &turns->items[begun ? begun - 1 : 0];
}

static void take_turn(struct unit_decoder *unit, const struct turn *turn, int32_t tid)
{
	const struct fragment *fragment = unit->fragment;
	uint64_t from = MAX(turn->slice.begin, fragment->from);

	if (unit->setup->flow.order == ORDER_BY_TURNS)
		builder_set_order(&unit->builder, turn->slice.entered);
	unit_set_thread_at(unit, tid, from, MAX(from, MIN(turn->slice.end, fragment->until)));
	unit->thread.is_undecided = turn->is_undecided;
}

void unit_set_thread(struct unit_decoder *unit, int32_t tid)
{
	const struct history *history = unit->setup->flow.history;
	const struct fragment *fragment = unit->fragment;
	const struct turn *turn =
		unit->setup->flow.order == ORDER_BY_TURNS ? find_turn(unit) : NULL;
	uint64_t from = fragment->from, until = fragment->until;
	int32_t cpu = unit->builder.context.cpu;

	if (turn && turn->slice.tid == tid) {
		take_turn(unit, turn, tid);
		return;
	}
	/* If its code changed meanwhile, it matters when the thread really was on this CPU. */
	if (view_of(history, history_identity(history, tid, until).pid, cpu, from, until)
		    .user.count > 1) {
		struct slice_range slices = history_slices(history, cpu, from);
		uint64_t first = UINT64_MAX, last = 0;

		for (; slices.first < slices.end && slices.first->begin < until; slices.first++) {
			if (slices.first->tid != tid && slices.first->tid != AUXFLOW_UNKNOWN)
				continue;
			first = MIN(first, slices.first->begin);
			last = slices.first->end;
		}
		if (last) {
			from = MAX(from, first);
			until = MIN(until, last);
		}
	}
	unit_set_thread_at(unit, tid, from, until);
}

/* ---- It does not ---- */

struct slice_range unit_slices_at(const struct unit_decoder *unit, uint64_t time)
{
	const struct flow_setup *flow = &unit->setup->flow;
	struct slice_range slices = history_slices(flow->history, unit->builder.context.cpu, time);

	/* The idle task has no user code. */
	while (slices.first < slices.end && !slices.first->tid && !flow->capture->traces_kernel)
		slices.first++;
	return slices.first < slices.end && !unit->fragment->one_thread ? slices
									: (struct slice_range){ 0 };
}

void unit_enter_slice(struct unit_decoder *unit, struct slice_range slices, uint64_t from,
		      uint64_t until)
{
	struct slice slice =
		slices.first ? *slices.first
			     : (struct slice){ .end = UINT64_MAX, .tid = unit->fragment->tid };

	from = MAX(from, slice.begin);
	unit->thread.slices = slices;
	builder_set_slice(&unit->builder, slices.first);
	set_thread(unit, slice.tid, from, MAX(from, MIN(until, slice.end)));
}

static bool may_run_user_code(const struct history *history, const struct slice *slice)
{
	return slice->tid == AUXFLOW_UNKNOWN || history_has_code(history, slice->tid);
}

/* The survey needs no more than the right code: that of the @likely slice, or any that is there. */
static void guess_thread(struct unit_decoder *unit, const struct slice *likely,
			 struct slice_range slices, uint64_t address)
{
	const struct history *history = unit->setup->flow.history;
	struct span_builder *builder = &unit->builder;

	if (!likely && builder->context.view.key &&
	    walker_find(&builder->walker, address)->place != NODE_NOWHERE)
		return;
	for (const struct slice *slice = slices.first;
	     !likely && slice < slices.end && slice - slices.first < MOST_SLICES_TO_SCAN; slice++) {
		struct view view =
			view_of(history, history_identity(history, slice->tid, slice->end).pid,
				builder->context.cpu, slice->begin, slice->end);

		if (view_lookup(&view, history->store, address).mapping)
			likely = slice;
	}
	likely = likely ?: slices.first;
	set_thread(unit, likely->tid, likely->begin, likely->end);
}

void unit_find_thread(struct unit_decoder *unit, uint64_t address, uint64_t from, uint64_t until)
{
	const struct flow_setup *flow = &unit->setup->flow;
	struct slice_range slices = unit_slices_at(unit, MAX(from, unit->fragment->from));
	const struct slice *only = NULL, *slice = slices.first;
	unsigned candidates = 0;

	until = MIN(until, unit->fragment->until);
	for (; slice < slices.end && slice->entered <= until && candidates < 2; slice++) {
		if (flow->capture->traces_kernel || may_run_user_code(flow->history, slice)) {
			candidates++;
			only = slice;
		}
		candidates += slice - slices.first == MOST_SLICES_TO_SCAN ? 2 : 0;
	}
	builder_set_slice(&unit->builder, NULL);

	const struct turn *turn = candidates > 1 ? find_turn(unit) : NULL;

	if (unit->setup->edges == EDGES_SURVEYED && only) {
		const struct slice *sure = candidates == 1 ? only : NULL;

		guess_thread(unit, turn ? &turn->slice : sure, slices, address);
		return;
	}

	struct turn sole = { .slice = only ? *only : (struct slice){ 0 },
			     .is_undecided = candidates > 1 };

	if (!only && !turn) {
		unit_set_thread(unit, unit->fragment->tid);
		return;
	}
	turn = turn ?: &sole;
	if (flow->common_clock)
		builder_set_slice(&unit->builder, &(struct slice){ .begin = turn->slice.entered,
								   .end = turn->slice.end,
								   .tid = turn->slice.tid });
	take_turn(unit, turn, turn->slice.tid);
}

bool unit_lacks_thread(struct unit_decoder *unit)
{
	if (unit->thread.is_undecided)
		unit_gap(unit, AUXFLOW_CAUSE_AMBIGUOUS_THREAD, GAP_DECODED);
	return unit->thread.is_undecided;
}

/* ---- With the kernel traced ---- */

bool unit_is_switching(const struct unit_decoder *unit, uint64_t time)
{
	const struct flow_setup *flow = &unit->setup->flow;
	const struct slice *slice = flow->capture->traces_kernel && flow->common_clock && time
					    ? unit_slices_at(unit, time).first
					    : NULL;

	return slice && time < slice->entered;
}

static void notify_backend(void *context)
{
	struct unit_decoder *unit = context;

	unit->backend->reach_switch(unit);
}

void unit_watch_for_switch(struct unit_decoder *unit)
{
	const struct history *history = unit->setup->flow.history;
	struct walker *walker = &unit->builder.walker;

	if (!walker->watch.notify) {
		walker->watch.address =
			patches_switch_address(history->store, history->kernel.main);
		walker->watch.notify = notify_backend;
		walker->watch.context = unit;
	}
}

bool unit_pass_switch(struct unit_decoder *unit, uint64_t latest)
{
	struct slice_range *slices = &unit->thread.slices;

	/* Where records were lost, one slice stands for any number of switches. */
	if (slices_handover(*slices) == UINT64_MAX || latest < slices->first->end ||
	    (latest == UINT64_MAX && slices->first->tid == AUXFLOW_UNKNOWN))
		return false;
	slices->first++;
	return true;
}

/* ---- Edges ---- */

void unit_exit(struct unit_decoder *unit, enum edge_type type, uint64_t address)
{
	struct span_builder *builder = &unit->builder;

	unit->thread.exit.fragment = NULL;
	/* After a gap nothing is expected of the thread. */
	if (!unit->setup->edges || !unit_owns_bytes(unit))
		return;
	builder_end_span(builder);
	if (builder->gaps.is_open && unit->setup->edges == EDGES_CHECKED)
		return;
	unit->thread.exit.fragment = unit->fragment;
	unit->thread.exit.tid = builder->context.tid;
	unit->thread.exit.time = builder->now.time;
	unit->thread.exit.position = unit_position(unit);
	unit_update_order(unit);
	builder_edge(builder,
		     &(struct edge){ .address = address,
				     .latest = UINT64_MAX,
				     .position = unit_locate(unit),
				     .instructions = (uint32_t)builder->walker.cursor.instructions,
				     .type = type,
				     .names_thread = unit->thread.is_named });
}

/* Whether the thread cannot have run on another CPU since the last exit, which was its own. */
static bool has_stayed(const struct unit_decoder *unit)
{
	const struct span_builder *builder = &unit->builder;

	if (!unit->thread.exit.fragment || unit->thread.exit.tid != builder->context.tid)
		return false;
	if (unit->setup->stream_count == 1 ||
	    (unit->fragment->one_thread && unit->fragment == unit->thread.exit.fragment))
		return true;

	const struct slice *slice = builder->setup->common_clock && unit->thread.exit.time
					    ? unit_slices_at(unit, unit->thread.exit.time - 1).first
					    : NULL;

	return slice && slice->tid == builder->context.tid && builder->now.time < slice->end;
}

void unit_return(struct unit_decoder *unit, uint64_t address, uint64_t latest)
{
	if (!unit->setup->edges || !unit_owns_bytes(unit))
		return;

	bool stayed = has_stayed(unit);

	unit->thread.exit.fragment = NULL;
	if (stayed && unit->setup->edges == EDGES_CHECKED &&
	    builder_undo_edge(&unit->builder, address))
		return;
	unit_update_order(unit);
	builder_edge(
		&unit->builder,
		&(struct edge){ .address = address,
				.latest = latest,
				.position = unit_locate(unit),
				.instructions = (uint32_t)unit->builder.walker.cursor.instructions,
				.type = EDGE_RESUME,
				.names_thread = unit->thread.is_named,
				.follows_sync = unit->window.sync >= unit->thread.exit.position,
				.has_stayed = stayed });
}
