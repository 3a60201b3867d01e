/*
 * With one thread, the calls of the two runs are compared one by one. With more, or with
 * coroutines, the scheduler decides which makes which call and when. Then a call differs only if
 * the other run has fewer like it.
 */
#include "formats/write/stacks/divergence.h"

#define NO_CALL SIZE_MAX

struct pair {
	size_t call[SIDES]; /* indexes, or NO_CALL */
};

struct call_order {
	int32_t tid;
	uint32_t index;
};

/* How many calls of each side have one digest. */
struct tally {
	uint64_t calls[SIDES];
};

struct matcher {
	struct divergence *divergence;
	VEC(struct call_order) order[SIDES];
	VEC(size_t) partner[SIDES]; /* the call in the same place of the same thread, or NO_CALL */
	size_t threads[SIDES];
	bool is_complete[SIDES];
	bool is_even; /* each thread makes as many calls in both */
	VEC(struct tally) tallies;
	struct index_map tally_index;
};

static const struct chosen_call *call_at(const struct matcher *matcher, int side, size_t index)
{
	return index == NO_CALL ? NULL : &matcher->divergence->digested[side].calls.items[index];
}

/* ---- Pairing calls ---- */

DEFINE_ORDER(compare_order, struct call_order, BY(tid) ?: BY(index))

static bool order_calls(struct matcher *matcher, int side)
{
	const struct choices *choices = &matcher->divergence->digested[side];
	uint64_t *left_out = &matcher->divergence->left_out[side];
	bool is_sorted = true;

	*left_out = choices->left_out;
	vec_foreach (call, &choices->calls) {
		*left_out += !call->is_whole;
		is_sorted &= call == choices->calls.items || call[-1].tid <= call->tid;
		if (!vec_push(&matcher->order[side],
			      (struct call_order){ call->tid,
						   (uint32_t)(call - choices->calls.items) }) ||
		    !vec_push(&matcher->partner[side], NO_CALL))
			return false;
	}
	if (!is_sorted)
		vec_sort(&matcher->order[side], compare_order);
	matcher->is_complete[side] = !*left_out && !choices->may_lack_calls;
	vec_foreach (call, &matcher->order[side])
		matcher->threads[side] +=
			call == matcher->order[side].items || call[-1].tid != call->tid;
	return true;
}

/* Threads are numbered as they are made, so they pair up in the order of their ids. */
static void pair_by_place(struct matcher *matcher)
{
	size_t at[SIDES] = { 0 };

	matcher->is_even = matcher->threads[BEFORE] == matcher->threads[AFTER];
	while (at[BEFORE] < matcher->order[BEFORE].count &&
	       at[AFTER] < matcher->order[AFTER].count) {
		const struct call_order *first[SIDES];
		size_t count[SIDES] = { 0 };

		for (int side = 0; side < SIDES; side++) {
			first[side] = &matcher->order[side].items[at[side]];
			for (; at[side] < matcher->order[side].count &&
			       first[side][count[side]].tid == first[side]->tid;
			     at[side]++)
				count[side]++;
		}
		matcher->is_even &= count[BEFORE] == count[AFTER];
		for (size_t i = 0; i < MIN(count[BEFORE], count[AFTER]); i++)
			for (int side = 0; side < SIDES; side++)
				matcher->partner[side].items[first[side][i].index] =
					first[!side][i].index;
	}
}

static bool are_whole(const struct matcher *matcher, struct pair pair)
{
	return call_at(matcher, BEFORE, pair.call[BEFORE])->is_whole &&
	       call_at(matcher, AFTER, pair.call[AFTER])->is_whole;
}

static bool are_alike(const struct matcher *matcher, struct pair pair)
{
	return pair.call[BEFORE] != NO_CALL && pair.call[AFTER] != NO_CALL &&
	       call_at(matcher, BEFORE, pair.call[BEFORE])->digest ==
		       call_at(matcher, AFTER, pair.call[AFTER])->digest;
}

static struct pair pair_of(int side, size_t call, size_t other)
{
	return side == BEFORE ? (struct pair){ { call, other } } : (struct pair){ { other, call } };
}

/* ---- Finding the choice ---- */

static const struct function *code_of(struct choices *choices, const struct choice *choice)
{
	return find_site(&choices->sink.stacks.finder, &choice->view, choice->address).site.code;
}

/* Whether two choices that look alike are of different branches, as only two builds can have. */
static bool are_other_branches(struct divergence *divergence, size_t index, const char *function)
{
	const struct choice *choice[SIDES];
	struct function_place place[SIDES];

	for (int side = 0; side < SIDES; side++) {
		struct choices *listed = &divergence->listed[side];

		choice[side] = &listed->chunk.items[index];
		if (choice[side]->kind > CHOICE_TAKEN ||
		    strcmp(code_of(listed, choice[side])->name, function) != 0)
			return false;
		place[side] = place_in_function(listed, &choice[side]->view, choice[side]->address);
	}
	return (choice[BEFORE]->is_new || choice[AFTER]->is_new) && place[BEFORE].has_lines &&
	       place[AFTER].has_lines && place[BEFORE].lines != place[AFTER].lines &&
	       place[BEFORE].offset != place[AFTER].offset;
}

/* A branch that only one build has shows late, if those after it happen to go the same way. */
static size_t back_to_new_branch(struct divergence *divergence, size_t index)
{
	enum {
		MOST_STEPS = 64
	};
	struct choices *after = &divergence->listed[AFTER];
	const char *function = code_of(after, &after->chunk.items[index])->name;
	size_t earlier = index - MIN(index, MOST_STEPS);

	while (earlier < index && !are_other_branches(divergence, earlier, function))
		earlier++;
	return earlier;
}

static uint64_t first_unlike_chunk(const struct matcher *matcher, struct pair pair)
{
	const struct choices *digested = matcher->divergence->digested;
	uint64_t chunk = 0, chunks = UINT64_MAX;

	for (int side = 0; side < SIDES; side++)
		chunks = pair.call[side] == NO_CALL
				 ? 0
				 : MIN(chunks, call_at(matcher, side, pair.call[side])->choices /
						       CHUNK_CHOICES);
	while (chunk < chunks &&
	       chunk_digest(&digested[BEFORE],
			    (struct chunk_request){ pair.call[BEFORE], chunk }) ==
		       chunk_digest(&digested[AFTER],
				    (struct chunk_request){ pair.call[AFTER], chunk }))
		chunk++;
	return chunk;
}

/* Sets `is_found`, unless one of the calls is cut short before they differ. */
static bool compare_pair(const struct matcher *matcher, struct pair pair,
			 struct auxflow_error *error)
{
	struct divergence *divergence = matcher->divergence;
	struct choices *listed = divergence->listed;
	uint64_t chunk = first_unlike_chunk(matcher, pair);
	size_t index = 0;

	for (int side = 0; side < SIDES; side++) {
		choices_deinit(&listed[side]);
		listed[side] = (struct choices){ 0 };
		divergence->call[side] = call_at(matcher, side, pair.call[side]);
		if (divergence->call[side] &&
		    !list_choices(&listed[side], &divergence->digested[side].export,
				  &(struct chunk_request){ pair.call[side], chunk }, error))
			return false;
	}

	size_t common = MIN(listed[BEFORE].chunk.count, listed[AFTER].chunk.count);

	while (index < common && listed[BEFORE].chunk.items[index].meaning ==
					 listed[AFTER].chunk.items[index].meaning)
		index++;
	divergence->is_found = index < common;
	if (index < common)
		index = back_to_new_branch(divergence, index);
	for (int side = 0; side < SIDES; side++) {
		divergence->choice[side] =
			index < listed[side].chunk.count ? &listed[side].chunk.items[index] : NULL;
		divergence->is_found |=
			divergence->choice[side] &&
			(!divergence->call[!side] || divergence->call[!side]->is_whole);
	}
	return !(listed[BEFORE].out_of_memory | listed[AFTER].out_of_memory) || fail_memory(error);
}

/* ---- One thread ---- */

static bool compare_in_order(const struct matcher *matcher, struct auxflow_error *error)
{
	const struct divergence *divergence = matcher->divergence;
	size_t count[SIDES] = { matcher->order[BEFORE].count, matcher->order[AFTER].count };
	size_t common = MIN(count[BEFORE], count[AFTER]);
	int longer = count[AFTER] > common ? AFTER : BEFORE;
	bool has_tried_part = false; /* each try costs a pass */

	for (size_t i = 0; i < common && !divergence->is_found; i++) {
		struct pair pair = { { i, i } };

		if (are_alike(matcher, pair) || (has_tried_part && !are_whole(matcher, pair)))
			continue;
		has_tried_part |= !are_whole(matcher, pair);
		if (!compare_pair(matcher, pair, error))
			return false;
	}
	return divergence->is_found || count[longer] == common || !matcher->is_complete[!longer] ||
	       compare_pair(matcher, pair_of(longer, common, NO_CALL), error);
}

/* ---- Several threads ---- */

static bool tally_calls(struct matcher *matcher)
{
	for (int side = 0; side < SIDES; side++) {
		vec_foreach (call, &matcher->divergence->digested[side].calls) {
			struct tally *tally =
				vec_find_or_add(&matcher->tallies, &matcher->tally_index,
						call->digest, (struct tally){ 0 });

			if (!tally)
				return false;
			tally->calls[side] += call->is_whole;
		}
	}
	return true;
}

/* Whether the other side has fewer calls like this one, or none if it @must_be_new. */
static bool is_unmatched(const struct matcher *matcher, int side, size_t index, bool must_be_new)
{
	const struct chosen_call *call = call_at(matcher, side, index);
	const struct tally *tally =
		&matcher->tallies.items[index_map_get(&matcher->tally_index, call->digest)];

	return call->is_whole && tally->calls[side] > tally->calls[!side] &&
	       !(must_be_new && tally->calls[!side]) &&
	       !are_alike(matcher, pair_of(side, index, matcher->partner[side].items[index]));
}

static size_t first_unmatched(const struct matcher *matcher, int side)
{
	uint64_t surplus = 0;

	vec_foreach (tally, &matcher->tallies)
		surplus += tally->calls[side] - MIN(tally->calls[side], tally->calls[!side]);
	/* Their likes may be among those that the other side lost. */
	if (surplus <= matcher->divergence->left_out[!side])
		return NO_CALL;
	/* Where threads share the work, only a call like no other tells which one is too many. */
	for (int must_be_new = !matcher->is_even || !matcher->is_complete[!side];
	     must_be_new >= !matcher->is_complete[!side]; must_be_new--)
		for (size_t i = 0; i < matcher->order[side].count; i++)
			if (is_unmatched(matcher, side, i, must_be_new))
				return i;
	return NO_CALL;
}

/* The call of the other side that this one most likely stands for. */
static size_t counterpart(const struct matcher *matcher, int side, size_t call)
{
	size_t partner = matcher->partner[side].items[call], count = matcher->order[!side].count;

	if (partner != NO_CALL && matcher->is_even && is_unmatched(matcher, !side, partner, false))
		return partner;
	for (size_t distance = 0; distance <= call || call + distance < count; distance++) {
		if (call - distance < count && is_unmatched(matcher, !side, call - distance, false))
			return call - distance;
		if (call + distance < count && is_unmatched(matcher, !side, call + distance, false))
			return call + distance;
	}
	return NO_CALL;
}

static bool compare_in_any_order(struct matcher *matcher, struct auxflow_error *error)
{
	if (!tally_calls(matcher))
		return fail_memory(error);
	pair_by_place(matcher);
	for (int side = AFTER; side >= BEFORE; side--) {
		size_t call = first_unmatched(matcher, side);

		if (call != NO_CALL)
			return compare_pair(matcher,
					    pair_of(side, call, counterpart(matcher, side, call)),
					    error);
	}
	return true;
}

bool find_divergence(struct divergence *divergence, struct auxflow_error *error)
{
	struct matcher matcher = { .divergence = divergence };
	bool compared = (order_calls(&matcher, BEFORE) && order_calls(&matcher, AFTER)) ||
			fail_memory(error);
	bool is_in_order = true;

	for (int side = 0; side < SIDES; side++)
		is_in_order &= matcher.threads[side] <= 1 &&
			       !divergence->digested[side].sink.stacks.parked.nodes.count;
	divergence->is_complete = matcher.is_complete[BEFORE] && matcher.is_complete[AFTER];
	compared = compared && (is_in_order ? compare_in_order(&matcher, error)
					    : compare_in_any_order(&matcher, error));
	for (int side = 0; side < SIDES; side++) {
		vec_free(&matcher.order[side]);
		vec_free(&matcher.partner[side]);
	}
	vec_free(&matcher.tallies);
	index_map_free(&matcher.tally_index);
	return compared;
}

void divergence_deinit(struct divergence *divergence)
{
	for (int side = 0; side < SIDES; side++) {
		choices_deinit(&divergence->digested[side]);
		choices_deinit(&divergence->listed[side]);
	}
}
