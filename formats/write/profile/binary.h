/* The one code file that a profile is for, and the runs of its code. */
#pragma once

#include "decoder/walk/counts.h"
#include "formats/base/text_out.h"

struct binary_run {
	uint64_t address; /* link-time */
	struct counted_node counted;
};

struct binary {
	const struct dso *dso;
	VEC(struct binary_run) runs; /* by address; they can overlap */
};

/* Writes one format. */
typedef bool counts_writer(const struct export *export, const struct counts *counts,
			   struct auxflow_error *error);

/* Writes one format for one binary. It fails with UNSUPPORTED if that can have no such profile. */
typedef bool binary_writer(const struct export *export, const struct counts *counts,
			   const struct dso *dso, struct auxflow_error *error);

/* A format that @wants_edges can take SPE's samples in their place. */
struct auxflow_summary *count_for(const struct export *export, bool wants_edges,
				  struct counts *counts, struct auxflow_error *error);

/* Count the flow and call @write, unless nothing ran. */
struct auxflow_summary *export_counts(const struct export *export, bool wants_edges,
				      counts_writer *write, struct auxflow_error *error);

/* Fill in `runs` for `dso`. False when out of memory; free them either way. */
bool binary_find_runs(struct binary *binary, const struct graph *graph,
		      const struct counts *counts);

/* False if byte @offset of @region, which may be NULL, is no code of the binary. */
bool binary_address(const struct binary *binary, const struct region *region, uint64_t offset,
		    uint64_t *address);

static inline uint64_t run_last_address(const struct binary_run *run)
{
	return run->address + run->counted.node->size - run->counted.node->last_size;
}

static inline const struct graph *export_graph(const struct export *export)
{
	return &export->capture->history.store->graph;
}
