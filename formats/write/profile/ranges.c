/*
 * From counts to a compiler profile. Runs that fall through into each other are joined to ranges,
 * each from a branch target to a taken branch. Where ranges overlap, the counts do not say which
 * start went with which end; any pairing gives each instruction and fall-through its true count.
 */
#include "decoder/code/find/paths.h"
#include "formats/write/profile/choice.h"
#include "formats/write/profile/profile.h"
#include "formats/write/profile/sampled.h"
#include "formats/write/profile/writers.h"

/* Passes that have fallen through to `next`, and may go on there. */
struct open_range {
	struct profile_entry range;
	uint64_t next;
};

struct joiner {
	VEC(struct open_range) open;
	entry_list *ranges;
};

static bool close_before(struct joiner *joiner, uint64_t address)
{
	size_t kept = 0;

	vec_foreach (open, &joiner->open) {
		if (open->range.count && open->next >= address)
			joiner->open.items[kept++] = *open;
		else if (open->range.count && !vec_push(joiner->ranges, open->range))
			return false;
	}
	joiner->open.count = kept;
	return true;
}

static bool pass_through(struct joiner *joiner, const struct binary_run *run, bool taken)
{
	uint64_t left = run->counted.executions[taken];

	for (size_t i = 0; left; i++) {
		struct open_range *open = i < joiner->open.count ? &joiner->open.items[i] : NULL;
		struct open_range executed = { { run->address, run_last_address(run), left, 0 },
					       run->address + run->counted.node->size };

		if (open && (open->next != run->address || !open->range.count))
			continue;
		if (open) {
			executed.range.from = open->range.from;
			executed.range.count = MIN(left, open->range.count);
			open->range.count -= executed.range.count;
		}
		left -= executed.range.count;
		if (!(taken ? vec_push(joiner->ranges, executed.range)
			    : vec_push(&joiner->open, executed)))
			return false;
	}
	return true;
}

static bool add_ranges(const struct binary *binary, entry_list *ranges)
{
	struct joiner joiner = { .ranges = ranges };
	bool added = true;

	vec_foreach (run, &binary->runs)
		added = added && close_before(&joiner, run->address) &&
			pass_through(&joiner, run, true) && pass_through(&joiner, run, false);
	added = added && close_before(&joiner, UINT64_MAX);
	vec_free(&joiner.open);
	return added;
}

static bool add_branch(struct profile *profile, const struct binary *binary,
		       const struct graph *graph, const struct node *from,
		       const struct region *to_region, uint64_t to_offset, uint64_t count)
{
	struct profile_entry branch = { .count = count };

	if (!count || from->kind == AUXFLOW_KIND_SYSCALL || from->kind == AUXFLOW_KIND_SYSRET)
		return true;
	if (!binary_address(binary, &graph->regions[from->region],
			    from->offset + from->size - from->last_size, &branch.from))
		branch.from = OUTSIDE;
	if (!binary_address(binary, to_region, to_offset, &branch.to))
		branch.to = OUTSIDE;
	return profile_add_branch(profile, branch);
}

static bool add_branches(struct profile *profile, const struct binary *binary,
			 const struct graph *graph, const struct counts *counts)
{
	vec_foreach (counted, &counts->nodes) {
		const struct node *node = counted->node;

		if (node->control <= CONTROL_CALL &&
		    !add_branch(profile, binary, graph, node, &graph->regions[node->region],
				node->offset + (uint64_t)node_reach(node, true),
				counted->executions[1]))
			return false;
	}
	vec_foreach (edge, &counts->edges)
		if (!add_branch(profile, binary, graph, edge->from, edge->region, edge->offset,
				edge->count))
			return false;
	return true;
}

uint64_t profile_base(const struct auxflow_output *output, const struct image *image,
		      uint64_t address)
{
	const struct load_segment *segment = image->segments.items;

	if (output->format == AUXFLOW_FORMAT_LLVM_PROFGEN) {
		while (!segment->executable && segment < vec_last(&image->segments))
			segment++;
		return segment->address & ~UINT64_C(0xfff);
	}
	if (output->from_load_base)
		return segment->address;
	segment = image_segment_at_address(image, address);
	return segment ? segment->address - segment->file_offset : 0;
}

static void rebase(entry_list *entries, const struct auxflow_output *output,
		   const struct image *image)
{
	vec_foreach (entry, entries) {
		entry->from -= profile_base(output, image, entry->from);
		entry->to -= profile_base(output, image, entry->to);
	}
}

bool write_profile_of(const struct export *export, const struct counts *counts,
		      const struct dso *dso, struct auxflow_error *error)
{
	const struct auxflow_output *output = export->output;
	struct binary binary = { .dso = dso };
	struct profile profile = { .format = output->format };
	bool is_module = binary.dso->file->kind == CODE_KERNEL_MODULE && !binary.dso->kernel->kcore;

	/* Their code is known by run-time address, which a compiler would misread in silence. */
	if (binary.dso->file->kind == CODE_JITDUMP ||
	    (binary.dso->in_kernel && !is_module && !binary.dso->image->is_elf))
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s is kernel or JIT code that comes from no linked file; a compiler "
			    "profile needs a program, library, vmlinux or .ko file",
			    binary.dso->file->name);

	const struct image *image = binary.dso->image;
	bool made = binary_find_runs(&binary, export_graph(export), counts) &&
		    add_ranges(&binary, &profile.ranges) &&
		    add_branches(&profile, &binary, export_graph(export), counts) &&
		    add_sampled_branches(&profile, &binary, counts);
	bool is_empty = !profile.ranges.count;

	/* A module's addresses count from the start of its .text. */
	if (output->format != AUXFLOW_FORMAT_BOLT && !is_module) {
		rebase(&profile.ranges, output, image);
		rebase(&profile.branches, output, image);
	}
	snprintf(profile.build_id, sizeof profile.build_id, "%s",
		 build_id_text(&image->build_id).text);
	snprintf(profile.base, sizeof profile.base, output->from_load_base ? LOAD_BASE : FILE_BASE);
	made = made && profile_settle(&profile);
	if (made && !is_empty)
		profile_print(&profile, export->text);
	profile_deinit(&profile);
	vec_free(&binary.runs);
	return (made || fail_memory(error)) &&
	       (!is_empty || fail(error, AUXFLOW_ERROR_UNSUPPORTED,
				  "%s has no samples of branches; record for longer, and without "
				  "load_filter or store_filter",
				  dso->file->name));
}

static bool write(const struct export *export, const struct counts *counts,
		  struct auxflow_error *error)
{
	const struct dso *dso = choose_binary(export, counts, error);

	return dso && write_profile_of(export, counts, dso, error);
}

struct auxflow_summary *write_profile(const struct export *export, struct auxflow_error *error)
{
	return export_counts(export, true, write, error);
}
