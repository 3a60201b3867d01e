#include "decoder/run/tournament.h"

/* Each node first holds the winner below it, and then, from the root down, the loser. */
bool tournament_begin(struct tournament *tournament, const portion_list *portions)
{
	size_t leaves = 1;

	while (leaves < portions->count)
		leaves *= 2;
	if (!vec_reserve(&tournament->losers, 2 * leaves))
		return false;

	contender *nodes = tournament->losers.items;

	for (size_t i = 0; i < leaves; i++)
		nodes[leaves + i] =
			i < portions->count ? contender_of(&portions->items[i], i) : ~(contender)0;
	for (size_t node = leaves; --node;)
		nodes[node] = MIN(nodes[2 * node], nodes[2 * node + 1]);
	tournament->leaves = leaves;
	tournament->winner = nodes[1];
	for (size_t node = 1; node < leaves; node++)
		nodes[node] = MAX(nodes[2 * node], nodes[2 * node + 1]);
	return true;
}
