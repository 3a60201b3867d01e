/* From a count over supplied code to edges between addresses, at a cost that only they decide. */
#pragma once

#include "decoder/walk/group.h"

struct edge_list {
	VEC(struct auxflow_edge) edges;
	VEC(uint32_t) slots; /* a hash table of indexes plus 1 */
};

/* Replace the edges with those of @tally, which then counts from 0. False when out of memory. */
bool edges_take(struct edge_list *list, struct tally *tally);
void edges_deinit(struct edge_list *list);
