/* DynamoRIO's coverage log, version 2: the blocks that ran in each module. */
#include "formats/profile/choice.h"
#include "formats/profile/writers.h"

#include <endian.h>
#include <inttypes.h>

struct drcov_block {
	uint32_t offset;
	uint16_t size, module;
};

typedef VEC(struct drcov_block) block_list;

#define PAGE_MASK (~UINT64_C(0xfff))

static uint64_t lowest_address(const struct image *image)
{
	return image->segments.items[0].address & PAGE_MASK;
}

/* Where it was first mapped. */
static uint64_t base_of(const struct code_source *source)
{
	const struct code_file *file = source->file;

	vec_foreach (segment, &source->image->segments)
		if (segment->executable && !source->in_kernel)
			return file->start - file->file_offset + segment->file_offset -
			       segment->address + lowest_address(source->image);
	return file->start;
}

static void print_module(struct report *report, const struct code_source *source, size_t id)
{
	const struct load_segment *last = vec_last(&source->image->segments);
	uint64_t size = (last->address + last->size + ~PAGE_MASK) & PAGE_MASK;

	size -= lowest_address(source->image);
	report_print(report, "%zu, 0x%" PRIx64 ", 0x%" PRIx64 ", 0x0, ", id, base_of(source),
		     base_of(source) + size);
	report_name(report, source->file->name, ",");
	report_print(report, "\n");
}

static bool add_blocks(const struct export *export, const struct census *census,
		       const struct code_source *source, uint16_t module, block_list *blocks)
{
	struct binary binary = { .source = source };
	bool added = binary_find_runs(&binary, export_graph(export), census);

	vec_foreach (run, &binary.runs) {
		uint32_t offset = (uint32_t)(run->address - lowest_address(source->image));

		added = added &&
			vec_push(blocks, (struct drcov_block){ htole32(offset),
							       htole16(run->counted.node->size),
							       htole16(module) });
	}
	vec_free(&binary.runs);
	return added;
}

static bool write(const struct export *export, const struct census *census,
		  struct auxflow_error *error)
{
	const struct code_source *chosen = NULL;
	source_list sources = { 0 };
	block_list blocks = { 0 };

	if (export->output->binary && !(chosen = choose_binary(export, census, error)))
		return false;

	bool made =
		(chosen ? vec_push(&sources, chosen) : list_binaries(export, census, &sources)) ||
		fail_memory(error);

	if (made && sources.count > UINT16_MAX)
		made = fail(error, AUXFLOW_ERROR_LIMIT,
			    "drcov holds 65,535 modules at most; choose one with --binary");
	for (size_t i = 0; made && i < sources.count; i++)
		made = add_blocks(export, census, sources.items[i], (uint16_t)i, &blocks) ||
		       fail_memory(error);
	if (made) {
		report_print(
			export->report,
			"DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\n"
			"Module Table: version 2, count %zu\nColumns: id, base, end, entry, path\n",
			sources.count);
		for (size_t i = 0; i < sources.count; i++)
			print_module(export->report, sources.items[i], i);
		report_print(export->report, "BB Table: %zu bbs\n", blocks.count);
		vec_foreach (block, &blocks)
			report_bytes(export->report, block, sizeof *block);
	}
	vec_free(&sources);
	vec_free(&blocks);
	return made;
}

struct auxflow_summary *write_drcov(const struct export *export, struct auxflow_error *error)
{
	return export_census(export, false, write, error);
}
