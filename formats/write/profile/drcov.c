/* DynamoRIO's coverage log, version 2: the blocks that ran in each module. */
#include "formats/write/profile/choice.h"
#include "formats/write/profile/writers.h"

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
static uint64_t base_of(const struct dso *dso)
{
	const struct code_file *file = dso->file;

	vec_foreach (segment, &dso->image->segments)
		if (segment->executable && !dso->in_kernel)
			return file->start - file->file_offset + segment->file_offset -
			       segment->address + lowest_address(dso->image);
	return file->start;
}

static void print_module(struct text_out *text, const struct dso *dso, size_t id)
{
	const struct load_segment *last = vec_last(&dso->image->segments);
	uint64_t size = (last->address + last->size + ~PAGE_MASK) & PAGE_MASK;

	size -= lowest_address(dso->image);
	text_print(text, "%zu, 0x%" PRIx64 ", 0x%" PRIx64 ", 0x0, ", id, base_of(dso),
		   base_of(dso) + size);
	text_name(text, dso->file->name, ",");
	text_print(text, "\n");
}

static bool add_blocks(const struct export *export, const struct counts *counts,
		       const struct dso *dso, uint16_t module, block_list *blocks)
{
	struct binary binary = { .dso = dso };
	bool added = binary_find_runs(&binary, export_graph(export), counts);

	vec_foreach (run, &binary.runs) {
		uint32_t offset = (uint32_t)(run->address - lowest_address(dso->image));

		added = added &&
			vec_push(blocks, (struct drcov_block){ htole32(offset),
							       htole16(run->counted.node->size),
							       htole16(module) });
	}
	vec_free(&binary.runs);
	return added;
}

/* For all modules if none is @chosen. */
bool write_drcov_of(const struct export *export, const struct counts *counts,
		    const struct dso *chosen, struct auxflow_error *error)
{
	source_list dsos = { 0 };
	block_list blocks = { 0 };
	bool made = (chosen ? vec_push(&dsos, chosen) : list_binaries(export, counts, &dsos)) ||
		    fail_memory(error);

	if (made && !dsos.count)
		made = fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: no code of an ELF file ran, and this format is for those",
			    export->capture->recorded.name);
	if (made && dsos.count > UINT16_MAX)
		made = fail(error, AUXFLOW_ERROR_LIMIT,
			    "drcov holds 65,535 modules at most; choose one with --binary");
	for (size_t i = 0; made && i < dsos.count; i++)
		made = add_blocks(export, counts, dsos.items[i], (uint16_t)i, &blocks) ||
		       fail_memory(error);
	if (made) {
		text_print(
			export->text,
			"DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\n"
			"Module Table: version 2, count %zu\nColumns: id, base, end, entry, path\n",
			dsos.count);
		for (size_t i = 0; i < dsos.count; i++)
			print_module(export->text, dsos.items[i], i);
		text_print(export->text, "BB Table: %zu bbs\n", blocks.count);
		vec_foreach (block, &blocks)
			text_bytes(export->text, block, sizeof *block);
	}
	vec_free(&dsos);
	vec_free(&blocks);
	return made;
}

static bool write(const struct export *export, const struct counts *counts,
		  struct auxflow_error *error)
{
	const struct dso *chosen = NULL;

	return (!export->output->binary || (chosen = choose_binary(export, counts, error))) &&
	       write_drcov_of(export, counts, chosen, error);
}

struct auxflow_summary *write_drcov(const struct export *export, struct auxflow_error *error)
{
	return export_counts(export, false, write, error);
}
