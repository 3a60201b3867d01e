/*
 * A beam search over the stays, in the order of their ends. Each step chooses the burst at which a
 * stay ends. A hypothesis is a row of a table, whose columns are only what the rows disagree on:
 * the next burst of a stream, or the state of a thread.
 */
#include "decoder/run/turns.h"

#include "decoder/run/burst_cost.h"
#include "decoder/run/precedents.h"

enum {
	MOST_ROWS = 64,
	MOST_COLUMNS = 32,
	/* A hypothesis that costs more than the best by this much is dropped. */
	COST_MARGIN = 16,
	/* Past so many looks at each burst and stay, only what time alone decides is decided. */
	MOST_WORK = 1024,
};

/* One end for one stay. Those of equal cost and outcome are listed through `rival`. */
struct choice {
	uint32_t first, end, before, rival;
	bool is_best; /* it is part of a best hypothesis */
};

struct row {
	uint64_t cost;
	uint32_t choice;
	struct burst_state states[MOST_COLUMNS];
};

struct candidate {
	uint64_t cost, outlook; /* the second with the least that the next stay will add */
	uint64_t outcome;       /* a hash of all its states */
	uint32_t row, first, end;
	struct burst_state thread;
};

struct search {
	const struct history *history;
	bool x86;
	const struct surveyed_stream *streams;
	size_t stream_count;
	stay_list stays;
	struct burst_state *agreed; /* by key: each stream, then each thread */
	uint32_t keys[MOST_COLUMNS];
	unsigned columns, row_count;
	struct row *rows, *next_rows;
	VEC(struct candidate) candidates;
	VEC(struct choice) choices;
	VEC(uint32_t) first_choices; /* of each stay */
	int64_t work_left;
};

static struct view view_of_stay(const struct search *search, const struct stay *stay)
{
	const struct slice *slice = &stay->slice;

	return view_of(search->history,
		       history_identity(search->history, slice->tid, slice->end).pid,
		       search->streams[stay->stream].stream->cpu, slice->begin, slice->end);
}

/* ---- The table ---- */

static bool same_state(const struct burst_state *a, const struct burst_state *b)
{
	return a->address == b->address && a->interrupted == b->interrupted && a->exit == b->exit &&
	       a->interrupted_exit == b->interrupted_exit && a->has_returned == b->has_returned &&
	       a->has_run == b->has_run;
}

static uint64_t hash_state(uint64_t hash, const struct burst_state *state)
{
	return hash_mix(hash_mix(hash_mix(hash ^ state->address) ^ state->interrupted) ^
			(uint64_t)(state->exit << 16 | state->interrupted_exit << 8 |
				   state->has_returned << 1 | state->has_run));
}

static unsigned find_column(const struct search *search, uint32_t key)
{
	unsigned column = 0;

	while (column < search->columns && search->keys[column] != key)
		column++;
	return column;
}

static unsigned need_column(struct search *search, uint32_t key)
{
	unsigned column = find_column(search, key);

	if (column < search->columns)
		return column;
	assert(column < MOST_COLUMNS);
	search->keys[search->columns++] = key;
	for (unsigned i = 0; i < search->row_count; i++)
		search->rows[i].states[column] = search->agreed[key];
	return column;
}

static void drop_agreed_columns(struct search *search)
{
	for (unsigned column = search->columns; column--;) {
		unsigned same = 1;

		while (same < search->row_count && same_state(&search->rows[same].states[column],
							      &search->rows[0].states[column]))
			same++;
		if (same < search->row_count)
			continue;
		search->agreed[search->keys[column]] = search->rows[0].states[column];
		search->keys[column] = search->keys[--search->columns];
		for (unsigned i = 0; i < search->row_count; i++)
			search->rows[i].states[column] = search->rows[i].states[search->columns];
	}
}

static uint32_t thread_key(const struct search *search, const struct stay *stay)
{
	return (uint32_t)search->stream_count + stay->thread;
}

/* ---- One step ---- */

struct step_setup {
	const struct stay *stay, *next;
	struct view view, next_view;
	unsigned stream_column, thread_column;
	bool next_is_known; /* its thread has no other stay before it */
};

static unsigned least_for_next(const struct search *search, const struct step_setup *step,
			       const struct row *row, uint32_t end)
{
	const struct surveyed_stream *stream = &search->streams[step->stay->stream];

	if (!step->next_is_known || end == stream->bursts.count ||
	    stream->bursts.items[end].follows_loss)
		return 0;

	uint32_t key = thread_key(search, step->next);
	unsigned column = find_column(search, key);
	struct burst_state state =
		column < search->columns ? row->states[column] : search->agreed[key];
	unsigned cost = run_burst(search->history, search->x86, step->next, &step->next_view,
				  &state, &stream->bursts.items[end]);

	return end < step->next->least_end ? cost : MIN(cost, cost_of_end(step->next, NULL));
}

static bool extend(struct search *search, const struct step_setup *step, uint32_t index,
		   uint64_t *best)
{
	const struct surveyed_stream *stream = &search->streams[step->stay->stream];
	const struct row *row = &search->rows[index];
	uint32_t first = (uint32_t)row->states[step->stream_column].address;
	uint32_t least = MAX(first, step->stay->least_end), most = MAX(first, step->stay->most_end);
	struct burst_state state = row->states[step->thread_column];
	uint64_t cost = row->cost, others = 0;

	for (unsigned column = 0; column < search->columns; column++)
		if (column != step->stream_column && column != step->thread_column)
			others = hash_state(others, &row->states[column]);
	for (uint32_t end = first; *best == UINT64_MAX || cost <= *best + COST_MARGIN; end++) {
		bool meets_loss = end < stream->bursts.count
					  ? stream->bursts.items[end].follows_loss
					  : stream->has_loss;
		struct candidate candidate = {
			.cost = cost +
				(meets_loss
					 ? 0
					 : cost_of_end(step->stay,
						       end > first ? &stream->bursts.items[end - 1]
								   : NULL)),
			.row = index,
			.first = first,
			.end = end
		};

		search->work_left--;
		if (end >= least) {
			candidate.thread = meets_loss || step->stay->is_last
						   ? (struct burst_state){ .has_run = true }
						   : state;
			candidate.outlook = candidate.cost + least_for_next(search, step, row, end);
			candidate.outcome = hash_state(hash_mix(others ^ end), &candidate.thread);
			*best = MIN(*best, candidate.outlook);
			if (candidate.outlook <= *best + COST_MARGIN &&
			    !vec_push(&search->candidates, candidate))
				return false;
		}
		if (end == most)
			break;
		cost += run_burst(search->history, search->x86, step->stay, &step->view, &state,
				  &stream->bursts.items[end]) +
			cost_of_place(step->stay, &stream->bursts.items[end], end == first);
	}
	return true;
}

DEFINE_ORDER(compare_candidates, struct candidate, BY(outlook) ?: BY(outcome) ?: BY(cost) ?: BY(row) ?: BY(end))

static bool add_choice(struct search *search, const struct candidate *candidate, struct row *row)
{
	uint32_t rival = row->choice;

	row->choice = (uint32_t)search->choices.count;
	return vec_push(&search->choices,
			(struct choice){ candidate->first, candidate->end,
					 search->rows[candidate->row].choice, rival, false });
}

/* Keep the best candidates, each outcome once. */
static bool select_rows(struct search *search, const struct step_setup *step)
{
	/* Each step needs two more columns, and with one row all are agreed. */
	unsigned most = search->columns + 2 > MOST_COLUMNS ? 1 : MOST_ROWS, count = 0;
	uint64_t outcomes[MOST_ROWS];

	vec_sort(&search->candidates, compare_candidates);
	vec_foreach (candidate, &search->candidates) {
		uint64_t behind = candidate->outlook - search->candidates.items[0].outlook;
		unsigned i = 0;

		if (behind > COST_MARGIN || (behind && count == most))
			break;
		while (i < count && outcomes[i] != candidate->outcome)
			i++;

		struct row *row = &search->next_rows[i < most ? i : 0];

		if (i == count && i < most) {
			outcomes[count++] = candidate->outcome;
			row->cost = candidate->cost;
			row->choice = NO_INDEX;
			memcpy(row->states, search->rows[candidate->row].states,
			       search->columns * sizeof *row->states);
			row->states[step->stream_column] =
				(struct burst_state){ .address = candidate->end };
			row->states[step->thread_column] = candidate->thread;
		}
		/* One of the best that finds no room stays a rival, so that the doubt is not lost.
		 */
		if ((i == most || candidate->cost == row->cost) &&
		    !add_choice(search, candidate, row))
			return false;
	}

	struct row *old = search->rows;

	search->rows = search->next_rows;
	search->next_rows = old;
	search->row_count = count;
	drop_agreed_columns(search);
	return true;
}

static bool take_step(struct search *search, const struct stay *stay)
{
	struct step_setup step = { .stay = stay,
				   .view = view_of_stay(search, stay),
				   .stream_column = need_column(search, stay->stream) };
	uint64_t best = UINT64_MAX;

	step.thread_column = need_column(search, thread_key(search, stay));
	if (stay->next != NO_INDEX) {
		step.next = &search->stays.items[stay->next];
		step.next_view = view_of_stay(search, step.next);
		step.next_is_known = step.next->thread != stay->thread &&
				     (step.next->before == NO_INDEX ||
				      &search->stays.items[step.next->before] < stay);
	}
	search->candidates.count = 0;
	for (uint32_t i = 0; i < search->row_count; i++)
		if (!extend(search, &step, i, &best))
			return false;
	return vec_push(&search->first_choices, (uint32_t)search->choices.count) &&
	       select_rows(search, &step);
}

/* ---- The outcome ---- */

static void mark_best(struct search *search, uint32_t choice)
{
	for (; choice != NO_INDEX && !search->choices.items[choice].is_best;
	     choice = search->choices.items[choice].rival)
		search->choices.items[choice].is_best = true;
}

/* Narrow the ends of the stays that were searched to those that a best hypothesis has. */
static void narrow_ends(struct search *search)
{
	uint64_t least = UINT64_MAX;
	uint32_t next = (uint32_t)search->choices.count;

	for (unsigned i = 0; i < search->row_count; i++)
		least = MIN(least, search->rows[i].cost);
	for (unsigned i = 0; i < search->row_count; i++)
		if (search->rows[i].cost == least)
			mark_best(search, search->rows[i].choice);
	for (size_t i = search->first_choices.count; i--;) {
		struct stay *stay = &search->stays.items[i];

		stay->least_end = stay->least_first = UINT32_MAX;
		stay->most_end = stay->most_filled = 0;
		for (; next > search->first_choices.items[i]; next--) {
			const struct choice *choice = &search->choices.items[next - 1];

			if (!choice->is_best)
				continue;
			stay->least_end = MIN(stay->least_end, choice->end);
			stay->most_end = MAX(stay->most_end, choice->end);
			if (choice->first < choice->end) {
				stay->least_first = MIN(stay->least_first, choice->first);
				stay->most_filled = MAX(stay->most_filled, choice->end);
			}
			mark_best(search, choice->before);
		}
	}
}

/* One search over all stays. It narrows their ends. */
static bool search_stays(struct search *search)
{
	search->rows[0] = (struct row){ .choice = NO_INDEX };
	search->row_count = 1;
	search->columns = 0;
	search->choices.count = search->first_choices.count = 0;
	memset(search->agreed, 0,
	       (search->stream_count + search->history->threads.count + 1) *
		       sizeof *search->agreed);
	for (size_t i = 0; i < search->stays.count && search->work_left > 0; i++)
		if (!take_step(search, &search->stays.items[i]))
			return false;
	narrow_ends(search);
	return true;
}

/* Of a burst: the first stay that a best hypothesis may give it to. */
struct owner {
	const struct stay *stay;
	uint32_t visit;
	bool is_disputed; /* another may have it, and that is not the same thread's same visit */
};

static bool add_turns(const struct search *search, const struct stay *stay, turn_list *turns)
{
	const struct surveyed_stream *stream = &search->streams[stay->stream];
	struct owner *owners = calloc(stream->bursts.count, sizeof *owners);
	uint32_t owned = 0, settled = 0; /* no later stay can change those before the second */
	bool added = owners;

	for (; added; stay = &search->stays.items[stay->next]) {
		for (uint32_t i = MAX(stay->least_first, settled);
		     i < MIN(owned, stay->most_filled); i++)
			owners[i].is_disputed |= owners[i].visit != stay->visit;
		while (settled < owned &&
		       (settled < stay->least_end || owners[settled].is_disputed))
			settled++;
		for (; owned < stay->most_filled; owned++)
			owners[owned] = (struct owner){ stay, stay->visit, false };
		if (stay->next == NO_INDEX)
			break;
	}
	for (uint32_t i = 0; added && i < owned; i++)
		if (!i || owners[i].stay != owners[i - 1].stay ||
		    owners[i].is_disputed != owners[i - 1].is_disputed)
			added = vec_push(turns, (struct turn){ stream->bursts.items[i].position,
							       owners[i].stay->slice,
							       owners[i].is_disputed });
	free(owners);
	return added;
}

bool find_turns(const struct history *history, bool x86, struct surveyed_stream *streams,
		size_t count, turn_list *turns)
{
	struct row *rows = calloc((size_t)2 * MOST_ROWS, sizeof *rows);
	struct search search = { .history = history,
				 .x86 = x86,
				 .streams = streams,
				 .stream_count = count,
				 .agreed = calloc(count + history->threads.count + 1,
						  sizeof *search.agreed),
				 .rows = rows };
	bool found = rows && search.agreed && list_stays(history, streams, count, &search.stays) &&
		     compare_addresses(streams, count);

	search.next_rows = found ? rows + MOST_ROWS : NULL;
	search.work_left = MOST_WORK * (int64_t)search.stays.count;
	for (size_t i = 0; i < count; i++)
		search.work_left += MOST_WORK * (int64_t)streams[i].bursts.count;
	/* The first search finds what is usual in this capture, and the second weighs that too. */
	found = found && search_stays(&search) && compare_paths(streams, count, &search.stays);
	search.stays.count = 0;
	found = found && list_stays(history, streams, count, &search.stays) &&
		search_stays(&search);
	vec_foreach (stay, &search.stays)
		found = found && (turns[stay->stream].count ||
				  add_turns(&search, stay, &turns[stay->stream]));
	vec_free(&search.stays);
	vec_free(&search.candidates);
	vec_free(&search.choices);
	vec_free(&search.first_choices);
	free(search.agreed);
	free(rows);
	return found;
}
