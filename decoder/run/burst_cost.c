#include "decoder/run/burst_cost.h"

#include "decoder/flow/resume.h"

/* The rarer an event, the more it costs. */
enum {
	COST_UNUSUAL = 1,
	COST_PREEMPTED_EMPTY = 2,   /* the thread got no further than the kernel */
	COST_PREEMPTED_IN_WAIT = 3, /* in a call that usually blocks */
	COST_BLOCKED_EMPTY = 4,
	COST_RESTART = 6, /* without a handler before it */
	COST_UNCHECKED = 8,
	COST_ODD_SIGNAL = 10,
	COST_IMPOSSIBLE = 24,
};

/*
 * Some thread must pay for a fresh burst. If it were dear, the hypotheses that have not come to it
 * yet would crowd out the others.
 */
static unsigned cost_of(enum resumption how, const struct burst_state *state,
			const struct burst *burst)
{
	static const unsigned costs[] = { [RESUMES_BY_RESTART] = COST_RESTART,
					  [RESUMES_IN_HANDLER] = COST_ODD_SIGNAL,
					  [RESUMES_BY_KERNEL] = COST_UNCHECKED,
					  [RESUMES_IMPOSSIBLY] = COST_IMPOSSIBLE };

	if (how == RESUMES_BY_RESTART)
		return state->has_returned ? 0 : COST_RESTART;
	if (burst->is_fresh)
		return how == RESUMES_IMPOSSIBLY ? COST_UNCHECKED : 0;
	/* A handler may change where its thread goes on. */
	return state->has_returned ? MIN(costs[how], COST_UNCHECKED) : costs[how];
}

unsigned run_burst(const struct history *history, bool x86, const struct stay *stay,
		   const struct view *view, struct burst_state *state, const struct burst *burst)
{
	struct auxflow_code *store = history->store;
	unsigned cost = 0;

	if (stay->slice.tid == AUXFLOW_UNKNOWN)
		return 0;
	if (burst->tid != AUXFLOW_UNKNOWN && burst->tid != stay->slice.tid)
		return 2 * COST_IMPOSSIBLE;
	if (!burst->resume || burst->follows_loss) {
		state->interrupted_exit = EDGE_UNKNOWN;
	} else if (burst->resume != state->address && burst->tid == AUXFLOW_UNKNOWN &&
		   !view_lookup(view, store, burst->resume).mapping) {
		cost = COST_IMPOSSIBLE;
	} else if (state->exit != EDGE_UNKNOWN) {
		enum resumption how = judge_resume(
			(struct resume_code){ store, view, x86 },
			&(struct edge){ .address = state->address, .type = state->exit },
			burst->resume);

		cost = cost_of(how, state, burst);
		if (how == RESUMES_IN_HANDLER || (how == RESUMES_BY_KERNEL && burst->is_fresh)) {
			state->interrupted = state->address;
			state->interrupted_exit = state->exit;
		}
	} else if (!state->has_run && !burst->may_start_thread &&
		   stay->thread < history->threads.count &&
		   history->threads.items[stay->thread].was_forked) {
		cost = burst->is_fresh ? COST_UNUSUAL : COST_UNCHECKED;
	}
	if (burst->returns_from_signal)
		*state = (struct burst_state){ .address = state->interrupted,
					       .exit = state->interrupted_exit,
					       .has_returned = true,
					       .has_run = true };
	else
		*state = (struct burst_state){ burst->exit.address,
					       state->interrupted,
					       (uint8_t)burst->exit.type,
					       state->interrupted_exit,
					       false,
					       true };
	return cost;
}

unsigned cost_of_place(const struct stay *stay, const struct burst *burst, bool is_first)
{
	if (is_first)
		return burst->usually == USUALLY_WITHIN_SLICE ? COST_UNUSUAL : 0;
	return burst->usually == USUALLY_AFTER_SWITCH && !stay->is_joined ? COST_UNUSUAL : 0;
}

unsigned cost_of_end(const struct stay *stay, const struct burst *last)
{
	if (stay->slice.tid == AUXFLOW_UNKNOWN)
		return 0;
	if (!last)
		return stay->slice.blocked ? COST_BLOCKED_EMPTY : COST_PREEMPTED_EMPTY;
	if (stay->slice.blocked)
		return last->returns_from_signal ? COST_ODD_SIGNAL : 0;
	return last->usually_blocks ? COST_PREEMPTED_IN_WAIT : 0;
}
