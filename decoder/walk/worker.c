#include "decoder/base/pages.h"
#include "decoder/walk/group.h"

#define MEMO_BYTES (sizeof(struct effect) << MEMO_LOG)
#define EXECUTIONS_BYTES(worker) ((worker)->counted_nodes * sizeof *(worker)->executions)
#define EXECUTED_BYTES(worker) ((worker)->graph->node_capacity * sizeof *(worker)->executed * 2)

enum {
	FIRST_COUNTED_NODES = 1 << 18,
	SMALL_EXECUTIONS_BYTES = 256 << 10,
};

static bool allocate(struct worker *worker, enum worker_use use)
{
	if (use >= USE_PATHS && !(worker->memo = pages_allocate(MEMO_BYTES, 0)))
		return false;
	if (use >= USE_COUNTS) {
		worker->counted_nodes = FIRST_COUNTED_NODES;
		worker->executions =
			pages_allocate(EXECUTIONS_BYTES(worker), SMALL_EXECUTIONS_BYTES);
		worker->filled_slots = malloc(sizeof *worker->filled_slots << MEMO_LOG);
		if (!worker->executions || !worker->filled_slots)
			return false;
	}
	if (use >= USE_FEW_EDGES &&
	    !(worker->executed = pages_allocate(EXECUTED_BYTES(worker), EXECUTED_BYTES(worker))))
		return false;
	return (use < USE_EDGES || pair_counts_init(&worker->targets)) &&
	       vec_reserve(&worker->discarded, MAX_GROUP_STEPS);
}

struct worker *worker_create(struct auxflow_code *store, bool x86, enum worker_use use)
{
	struct worker *worker = calloc(1, sizeof *worker);

	if (!worker)
		return NULL;
	worker->store = store;
	worker->graph = worker->writer.graph = &store->graph;
	worker->x86 = x86;
	if (allocate(worker, use))
		return worker;
	worker_destroy(worker);
	return NULL;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	pages_free(worker->memo, MEMO_BYTES);
	pages_free(worker->executions, EXECUTIONS_BYTES(worker));
	pages_free(worker->executed, EXECUTED_BYTES(worker));
	pair_counts_deinit(&worker->targets);
	vec_free(&worker->discarded);
	vec_free(&worker->unexpanded);
	free(worker->filled_slots);
	free(worker);
}

NOINLINE uint64_t *worker_grow_executions(struct worker *worker, uint32_t node)
{
	size_t count = MIN((size_t)node * 4, worker->graph->node_capacity);
	uint64_t(*larger)[2] =
		worker->out_of_memory ? NULL : pages_allocate(count * sizeof *larger, 0);

	/* The count fails, so it does not matter where this goes. */
	if (!worker_check(worker, larger))
		return worker->executions[NO_NODE];
	memcpy(larger, worker->executions, EXECUTIONS_BYTES(worker));
	pages_free(worker->executions, EXECUTIONS_BYTES(worker));
	worker->executions = larger;
	worker->counted_nodes = (uint32_t)count;
	return larger[node];
}

void worker_flush_tlb(struct worker *worker)
{
	memset(worker->coarse, 0, sizeof worker->coarse);
	memset(worker->fine, 0, sizeof worker->fine);
}
