#include "formats/write/tally/instructions.h"

#include "decoder/base/radix_sort.h"
#include "decoder/code/runtime/jitdump.h"
#include "decoder/run/function_counts.h"

enum {
	LONGEST_INSTRUCTION = 15,
	A64_BYTES = 4
};

bool counted_code_init(struct counted_code *code, const struct history *history,
		       const struct counts *counts)
{
	*code = (struct counted_code){ .history = history, .counts = counts };
	return index_dsos_by_image(history, &code->dso_by_image);
}

void counted_code_deinit(struct counted_code *code)
{
	index_map_free(&code->dso_by_image);
	pair_index_free(&code->jit_index);
	vec_free(&code->jit_addresses);
	vec_free(&code->instructions);
}

static const struct dso *dso_of_region(const struct counted_code *code, const struct region *region)
{
	uint32_t index = index_map_get(&code->dso_by_image, (uintptr_t)region->image);

	assert(index != NO_INDEX);
	return &code->history->dsos[index];
}

static uint64_t number_of(const struct counted_code *code, const struct dso *dso)
{
	return dso ? (uint64_t)(dso - code->history->dsos) + 1 : 0;
}

struct location locate_counted(const struct counted_code *code, const struct region *region,
			       uint64_t offset)
{
	if (!region)
		return (struct location){ 0 };

	const struct dso *dso = dso_of_region(code, region);
	struct location location =
		locate_in_image(code->history->store, dso->image, region->file_offset + offset);

	location.dso = dso;
	return location;
}

struct location locate_instruction(const struct counted_code *code,
				   const struct counted_instruction *instruction)
{
	return instruction->sample && !instruction->region
		       ? instruction->sample->code.location
		       : locate_counted(code, instruction->region, instruction->offset);
}

static bool index_jit_functions(struct counted_code *code, struct image *image)
{
	struct jitdump dump = { 0 };
	bool indexed = jitdump_read(&dump, code->history->store, image);

	vec_foreach (function, &dump.functions)
		indexed = indexed &&
			  vec_of_pair(&code->jit_addresses, &code->jit_index, (uintptr_t)image,
				      function->file_offset, function->address);
	vec_free(&dump.functions);
	return indexed;
}

uint64_t address_to_show(struct counted_code *code, const struct location *location)
{
	const struct dso *dso = location->dso;

	if (!location->symbol || !dso || dso->file->kind != CODE_JITDUMP || !dso->image)
		return location->link_address;

	uint64_t image = (uintptr_t)dso->image, start = location->symbol->address;

	if (pair_find(&code->jit_index, image, start) == NO_INDEX)
		store_check(code->history->store, index_jit_functions(code, dso->image));

	uint32_t index = pair_find(&code->jit_index, image, start);

	return location->link_address +
	       (index == NO_INDEX ? 0 : code->jit_addresses.items[index] - start);
}

struct instruction decode_in_region(const struct region *region, enum isa isa, uint64_t offset)
{
	size_t size = region ? region_load(region, offset, LONGEST_INSTRUCTION) : 0;

	return size ? instruction_decode(isa, region->bytes + offset, size)
		    : (struct instruction){ .control = CONTROL_CUT_OFF };
}

static uint64_t link_address(const struct region *region, uint64_t offset)
{
	offset += region->file_offset;

	const struct load_segment *segment = image_segment_at_offset(region->image, offset);

	return segment ? offset - segment->file_offset + segment->address : offset;
}

static bool add_node(struct counted_code *code, const struct counted_node *counted,
		     const struct dso *dso, instruction_filter *filter, void *context)
{
	const struct graph *graph = &code->history->store->graph;
	const struct node *node = counted->node;
	const struct region *region = &graph->regions[node->region];
	uint64_t address = link_address(region, node->offset);
	enum wanted wanted = filter(context, dso, address, node->size);
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];
	unsigned first = 0, last = node->instructions - 1U;

	if (wanted == WANTS_NOTHING || !node->instructions)
		return true;
	/* Only a stated node can run on over branches that were not taken. */
	if (wanted == WANTS_BRANCHES && !node->stated) {
		first = last;
		offsets[last] = (uint16_t)(node->size - node->last_size);
		offsets[last + 1] = node->size;
	} else {
		node_offsets(graph, node, offsets);
	}
	if (!vec_reserve(&code->instructions, node->instructions))
		return false;
	for (unsigned i = first; i <= last; i++) {
		uint32_t offset = node->offset + offsets[i];
		uint8_t kind = i == last ? node->kind : AUXFLOW_KIND_NONE;

		code->instructions.items[code->instructions.count++] = (struct counted_instruction){
			.address = address + offsets[i],
			.dso = number_of(code, dso),
			.region = region,
			.count = counted->executions[0] + counted->executions[1],
			.taken = kind ? counted->executions[1] : 0,
			.offset = offset,
			.size = (uint8_t)(offsets[i + 1] - offsets[i]),
			.isa = node->isa,
			.kind = !kind && node->stated
					? decode_in_region(region, node->isa, offset).kind
					: kind
		};
	}
	return true;
}

static bool add_sample(struct counted_code *code, const struct counted_sample *sample)
{
	const struct sampled_code *at = &sample->code;
	uint8_t kind = decode_in_region(at->region, ISA_A64, at->offset).kind;

	return vec_push(&code->instructions,
			(struct counted_instruction){
				.address = at->location.link_address,
				.dso = number_of(code, at->region ? dso_of_region(code, at->region)
								  : at->location.dso),
				.region = at->region,
				.count = sample->sums.count,
				.taken = sample->is_taken ? sample->sums.count : 0,
				.sample = sample,
				.offset = at->offset,
				.size = A64_BYTES,
				.isa = ISA_A64,
				.kind = kind || !sample->is_branch ? kind : AUXFLOW_KIND_JUMP });
}

/* Code that is patched has several instructions at one address. */
static int compare_bytes(const struct counted_instruction *a, const struct counted_instruction *b)
{
	if (!a->region || !b->region || (a->region == b->region && a->size == b->size))
		return 0;
	return BY(size)
		       ?: memcmp(a->region->bytes + a->offset, b->region->bytes + b->offset,
				 MIN(region_load(a->region, a->offset, a->size),
				     region_load(b->region, b->offset, b->size)));
}

DEFINE_ORDER(compare_variants, struct counted_instruction, compare_bytes(a, b))

static void sort_variants(struct counted_code *code)
{
	struct counted_instruction *first = code->instructions.items;

	for (size_t left = code->instructions.count, same; left; left -= same, first += same) {
		bool varies = false;

		for (same = 1; same < left && first[same].address == first->address &&
			       first[same].dso == first->dso;
		     same++)
			varies |= compare_bytes(first, &first[same]) != 0;
		if (varies)
			qsort(first, same, sizeof *first, compare_variants);
	}
}

bool list_instructions(struct counted_code *code, instruction_filter *filter, void *context)
{
	const struct graph *graph = &code->history->store->graph;
	const struct dso *dso = NULL;
	uint32_t region = 0;

	code->instructions.count = 0;
	for (size_t i = 0; filter && i < code->counts->nodes.count; i++) {
		const struct counted_node *counted = &code->counts->nodes.items[i];

		if (!dso || counted->node->region != region)
			dso = dso_of_region(code, &graph->regions[region = counted->node->region]);
		if (!add_node(code, counted, dso, filter, context))
			return false;
	}
	vec_foreach (sample, &code->counts->samples)
		if (!add_sample(code, sample))
			return false;
	if (!vec_radix_sort(&code->instructions, address, 0) ||
	    !vec_radix_sort(&code->instructions, dso, 0))
		return false;
	sort_variants(code);
	return true;
}

const struct counted_instruction *end_of_instruction(const struct counted_code *code,
						     const struct counted_instruction *first)
{
	const struct counted_instruction *end = first + 1;

	while (end <= vec_last(&code->instructions) && end->address == first->address &&
	       end->dso == first->dso && !compare_bytes(first, end))
		end++;
	return end;
}
