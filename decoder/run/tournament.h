/*
 * Merges the portions of one job. With cycle packets the CPUs take turns every few branches, in no
 * pattern that a branch predictor could learn. So this is a tree of losers, and has no branches.
 */
#pragma once

#include "decoder/run/merge.h"

/* The next span's order above, its portion's index below; or all ones. */
typedef unsigned __int128 contender;

struct tournament {
	VEC(contender) losers;
	size_t leaves;
	contender winner;
};

ALWAYS_INLINE contender contender_of(const struct portion *portion, size_t index)
{
	return likely(portion->at < portion->end) ? (contender)portion->at->at.order << 64 | index
						  : ~(contender)0;
}

bool tournament_begin(struct tournament *tournament, const portion_list *portions);

/* The portion that has the next span, or NULL. */
ALWAYS_INLINE struct portion *tournament_winner(const struct tournament *tournament,
						portion_list *portions)
{
	size_t index = (size_t)tournament->winner;

	return index < portions->count ? &portions->items[index] : NULL;
}

/* It is among those that the winner beat. */
ALWAYS_INLINE contender tournament_runner_up(const struct tournament *tournament)
{
	contender best = ~(contender)0;

	for (size_t node = (tournament->leaves + (size_t)tournament->winner) / 2; node; node /= 2)
		best = MIN(best, tournament->losers.items[node]);
	return best;
}

/* The winner has moved on to its next span. */
ALWAYS_INLINE void tournament_replay(struct tournament *tournament, const struct portion *moved)
{
	size_t index = (size_t)tournament->winner;
	contender rising = contender_of(moved, index), *losers = tournament->losers.items;

	for (size_t node = (tournament->leaves + index) / 2; node; node /= 2) {
		uint64_t swaps = -(uint64_t)(losers[node] < rising);
		contender change = (losers[node] ^ rising) & ((contender)swaps << 64 | swaps);

		losers[node] ^= change;
		rising ^= change;
	}
	tournament->winner = rising;
}
