/* From the counts of supplied code to edges between addresses. */
#pragma once

#include "decoder/walk/counts.h"

struct edge_list {
	struct counts counts;
	VEC(struct auxflow_edge) edges;
	struct index_map index;
};

/* Replace the edges with those of @worker, which then counts from 0. */
bool edges_take(struct edge_list *list, struct worker *worker);
void edges_deinit(struct edge_list *list);
