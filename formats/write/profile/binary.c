#include "formats/write/profile/binary.h"

#include "decoder/run/builds.h"

struct auxflow_summary *count_for(const struct export *export, bool wants_edges,
				  struct counts *counts, struct auxflow_error *error)
{
	struct auxflow_summary *summary =
		count_flow(export->capture, export->options, wants_edges ? USE_EDGES : USE_COUNTS,
			   counts, error);

	if (!wants_edges)
		counts->samples.count = 0;
	return summary;
}

struct auxflow_summary *export_counts(const struct export *export, bool wants_edges,
				      counts_writer *write, struct auxflow_error *error)
{
	struct counts counts = { 0 };
	struct auxflow_summary *summary = count_for(export, wants_edges, &counts, error);
	bool written = summary && ((!counts.nodes.count && !counts.samples.count) ||
				   write(export, &counts, error));

	counts_deinit(&counts);
	return summary_if(summary, written);
}

bool binary_address(const struct binary *binary, const struct region *region, uint64_t offset,
		    uint64_t *address)
{
	if (!region || region->image != binary->dso->image)
		return false;
	offset += region->file_offset;

	const struct load_segment *segment = image_segment_at_offset(region->image, offset);

	*address = segment ? offset - segment->file_offset + segment->address : 0;
	return segment;
}

/* Node numbers depend on the threads, so they must not decide. */
DEFINE_ORDER(compare_runs, struct binary_run, BY(address) ?: BY(counted.node->size))

bool binary_find_runs(struct binary *binary, const struct graph *graph, const struct counts *counts)
{
	vec_foreach (counted, &counts->nodes) {
		struct binary_run run = { .counted = *counted };

		if (binary_address(binary, &graph->regions[counted->node->region],
				   counted->node->offset, &run.address) &&
		    !vec_push(&binary->runs, run))
			return false;
	}
	vec_sort(&binary->runs, compare_runs);

	/* A library engine and the fast one can each have a node for the same run. */
	size_t kept = 0;

	vec_foreach (run, &binary->runs) {
		struct binary_run *last = kept ? &binary->runs.items[kept - 1] : NULL;

		if (!last || compare_runs(last, run) != 0) {
			binary->runs.items[kept++] = *run;
			continue;
		}
		last->counted.executions[0] += run->counted.executions[0];
		last->counted.executions[1] += run->counted.executions[1];
	}
	binary->runs.count = kept;
	return true;
}
