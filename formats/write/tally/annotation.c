#include "formats/write/tally/annotation.h"

#include "decoder/code/isa/disassembly.h"
#include "decoder/code/symbols/names.h"
#include "formats/write/tally/selection.h"

#include <inttypes.h>

enum {
	LONGEST_INSTRUCTION = 15,
	LONGEST_TARGET_NAME = 1024,
	/* A list of symbols without sizes makes the last one endless. */
	LONGEST_UNUSED_CODE = 1 << 20,
};

struct annotator {
	struct rows *rows;
	const struct auxflow_tally_options *options;
	struct counted_code *code;
	struct auxflow_code *store;
	struct index_map indirect_rows; /* by the place of the branch */
	enum isa isa;                   /* of the nearest code that ran */
	size_t before;                  /* bytes that can be read before the instruction at hand */
};

static struct location locate_linked(struct auxflow_code *store, const struct dso *dso,
				     uint64_t address)
{
	const struct load_segment *segment =
		dso->image ? image_segment_at_address(dso->image, address) : NULL;
	struct location location = { .link_address = address };

	if (segment)
		location = locate_in_image(store, dso->image,
					   address - segment->address + segment->file_offset);
	location.dso = dso;
	return location;
}

/* Only within one file is the distance the same as when it ran. A JIT's file has each function
 * apart. */
static struct auxflow_target direct_target(struct annotator *annotator, const struct location *from,
					   const struct auxflow_target *place, uint64_t reach)
{
	struct location to = locate_linked(annotator->store, from->dso, from->link_address + reach);

	if (!to.symbol || (from->dso->file->kind == CODE_JITDUMP && to.symbol != from->symbol))
		return (struct auxflow_target){ .address = place->address + reach };
	return rows_describe(annotator->rows, annotator->code, &to);
}

static const char *assembly_of(struct annotator *annotator, const uint8_t *bytes, size_t size,
			       uint64_t address, const struct auxflow_target *target)
{
	char text[LONGEST_ASSEMBLY + LONGEST_TARGET_NAME + 32];
	char *end = put_assembly(text, annotator->store, annotator->isa, bytes, size,
				 annotator->before, address);
	char *name = target->function ? name_shorten(target->function) : NULL;

	*end = '\0';
	if (name) {
		end += sprintf(end, " <%.*s", LONGEST_TARGET_NAME, name);
		sprintf(end, target->offset ? "+0x%" PRIx64 ">" : ">", target->offset);
	}
	store_check(annotator->store, name || !target->function);
	free(name);
	return pool_string(&annotator->rows->names, text);
}

static void find_own_line(struct annotator *annotator, const struct selected_range *range,
			  uint64_t address, struct auxflow_row *row)
{
	const struct inlined_source *call =
		source_inlined_at(annotator->store, range->dso->image, address, &(uint64_t){ 0 });

	row->own_file = row->file;
	row->own_line = row->line;
	for (; call && call != range->inlined; call = call->caller) {
		row->own_file = rows_path(annotator->rows, &call->site);
		row->own_line = (uint32_t)call->site.line;
	}
	/* Compilers give line 0 to code that they have merged, with any file. */
	if (!row->own_line)
		row->own_file = NULL;
}

static bool add_target(struct annotator *annotator, uint32_t row, struct auxflow_target target,
		       uint64_t count)
{
	target.count = count;
	return !count || vec_push(&annotator->rows->targets, (struct row_target){ target, row });
}

/* @bytes is NULL for a sample in code that was not found. Gives the row's index, or NO_INDEX. */
static uint32_t add_row(struct annotator *annotator, const struct selected_range *range,
			const struct location *location, const uint8_t *bytes, size_t size,
			struct auxflow_row sum, bool *is_direct)
{
	struct rows *rows = annotator->rows;
	struct auxflow_target place = rows_describe(rows, annotator->code, location),
			      target = { 0 };
	struct instruction instruction = bytes ? instruction_decode(annotator->isa, bytes, size)
					       : (struct instruction){ .control = CONTROL_CUT_OFF };

	if (isa_is_thumb(annotator->isa) && instruction.kind)
		instruction = thumb_in_place(instruction, bytes, annotator->before, place.address);
	if ((*is_direct = instruction.control <= CONTROL_CALL))
		target = direct_target(annotator, location, &place,
				       instruction.size +
					       (uint64_t)(int64_t)instruction.displacement);

	struct tally_row *found = rows_find_instruction(
		rows, annotator->code, location,
		bytes ? assembly_of(annotator, bytes, size, place.address, &target) : NULL);

	if (!found)
		return NO_INDEX;
	sum.kind = sum.kind ?: instruction.kind;
	add_to_row(&found->row, &sum);
	if (annotator->options->own_lines && range->dso->image)
		find_own_line(annotator, range, location->link_address, &found->row);

	uint32_t index = (uint32_t)(found - rows->all.items);

	return !*is_direct || add_target(annotator, index, target, sum.taken) ? index : NO_INDEX;
}

static bool add_unused(struct annotator *annotator, const struct selected_range *range,
		       uint64_t address, uint64_t end)
{
	const uint8_t *bytes =
		range->dso->image && address < end && end - address < LONGEST_UNUSED_CODE
			? image_bytes_at(range->dso->image, address, end - address)
			: NULL;

	for (size_t size; bytes && address < end; address += size, bytes += size) {
		const struct image *image = range->dso->image;

		size = 1;
		if (image->symbols && !symbols_find_isa(image->symbols, address, &annotator->isa))
			continue;
		annotator->before =
			isa_is_thumb(annotator->isa) &&
					image_bytes_at(image, address - THUMB_LOOK_BACK,
						       THUMB_LOOK_BACK) == bytes - THUMB_LOOK_BACK
				? THUMB_LOOK_BACK
				: 0;

		struct location location = locate_linked(annotator->store, range->dso, address);
		struct instruction instruction = instruction_decode(
			annotator->isa, bytes, MIN(end - address, LONGEST_INSTRUCTION));

		/* The flow can jump over a prefix, or over data. */
		if (instruction.control == CONTROL_CUT_OFF)
			break;
		size = MIN(MAX(instruction.size, 1U), end - address);
		if (add_row(annotator, range, &location, bytes, size, (struct auxflow_row){ 0 },
			    &(bool){ false }) == NO_INDEX)
			return false;
	}
	return true;
}

static uint64_t place_key(uint32_t region, uint32_t offset)
{
	return (uint64_t)region << 32 | offset;
}

static bool add_used(struct annotator *annotator, const struct selected_range *range,
		     const struct counted_instruction *first, const struct counted_instruction *end)
{
	struct location location = locate_instruction(annotator->code, first);
	size_t size = first->region ? region_load(first->region, first->offset, first->size) : 0;
	bool is_direct;

	annotator->isa = first->isa;
	annotator->before = size ? region_look_back(first->region, first->isa, first->offset) : 0;

	uint32_t row = add_row(annotator, range, &location,
			       size ? first->region->bytes + first->offset : NULL, size,
			       sum_of_instruction(first, end), &is_direct);
	bool added = row != NO_INDEX;

	for (const struct counted_instruction *at = first; added && !is_direct && at < end; at++) {
		if (!at->taken)
			continue;
		assert(at->sample || at->region);
		if (!at->sample && at->region)
			added = index_map_put(&annotator->indirect_rows,
					      place_key(at->region->id, at->offset), row);
		else if (at->sample && at->sample->next.location.link_address)
			added = add_target(annotator, row,
					   rows_describe(annotator->rows, annotator->code,
							 &at->sample->next.location),
					   at->taken);
	}
	return added;
}

/* @next is the first instruction that no earlier range has passed. */
static bool add_range(struct annotator *annotator, const struct selected_range *range, size_t *next)
{
	const struct counted_code *code = annotator->code;
	uint64_t address = range->low, dso = (uint64_t)(range->dso - code->history->dsos) + 1;

	while (*next < code->instructions.count) {
		const struct counted_instruction *first = &code->instructions.items[*next];
		const struct counted_instruction *end = end_of_instruction(code, first);

		if (first->dso == dso)
			annotator->isa = first->isa;
		if (first->dso > dso || (first->dso == dso && first->address >= range->high))
			break;
		*next += (size_t)(end - first);
		if (first->dso < dso || first->address < range->low)
			continue;
		if (!add_unused(annotator, range, address, first->address) ||
		    !add_used(annotator, range, first, end))
			return false;
		address = MAX(address, first->address + first->size);
	}
	return add_unused(annotator, range, address, range->high);
}

static bool add_indirect_targets(struct annotator *annotator)
{
	vec_foreach (edge, &annotator->code->counts->edges) {
		const struct node *from = edge->from;
		uint32_t row = index_map_get(
			&annotator->indirect_rows,
			place_key(from->region, from->offset + from->size - from->last_size));

		if (row == NO_INDEX || !edge->region)
			continue;

		struct location to = locate_counted(annotator->code, edge->region, edge->offset);

		if (!add_target(annotator, row,
				rows_describe(annotator->rows, annotator->code, &to), edge->count))
			return false;
	}
	return true;
}

bool annotate_code(struct rows *rows, const struct auxflow_tally_options *options,
		   struct counted_code *code, struct auxflow_error *error)
{
	struct annotator annotator = {
		.rows = rows, .options = options, .code = code, .store = code->history->store
	};
	range_selection ranges = { 0 };
	bool added = select_function(&ranges, code, options->function, error);
	size_t next = 0;

	vec_foreach (range, &ranges)
		added = added && (add_range(&annotator, range, &next) || fail_memory(error));
	added = added && (add_indirect_targets(&annotator) || fail_memory(error));
	index_map_free(&annotator.indirect_rows);
	vec_free(&ranges);
	return added;
}
