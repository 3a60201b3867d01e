#include "decoder/pt/cr3_filter.h"

enum {
	MAX_NODES_AHEAD = 4096
};

static bool writes_cr3(const uint8_t *code, unsigned size)
{
	bool has_rex = size == 4 && (code[0] & 0xf4) == 0x40;

	code += has_rex;
	return size == 3U + has_rex && code[0] == 0x0f && code[1] == 0x22 &&
	       (code[2] >> 3 & 7) == 3;
}

void pt_note_cr3_write(struct pt_decoder *decoder)
{
	if (!decoder->clock.capture->pt.may_filter_cr3 || !pt_catch_up(decoder, true))
		return;

	uint64_t instructions = pt_walker(decoder)->cursor.instructions;

	if (decoder->cr3_writes.instructions != instructions)
		decoder->cr3_writes.count = 0;
	decoder->cr3_writes.instructions = instructions;
	decoder->cr3_writes.count++;
}

/* How far into @node the write ends that comes after @survived others, or 0. */
static unsigned find_write(const struct graph *graph, const struct node *node, unsigned *survived)
{
	const uint8_t *code = graph->regions[node->region].bytes + node->offset;
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	node_offsets(graph, node, offsets);
	for (unsigned i = 0; i < node->instructions; i++)
		if (writes_cr3(code + offsets[i], (unsigned)(offsets[i + 1] - offsets[i])) &&
		    !(*survived)--)
			return offsets[i + 1];
	return 0;
}

uint64_t pt_cr3_exit(struct pt_decoder *decoder)
{
	struct walker *walker = pt_walker(decoder);

	if (!decoder->clock.capture->pt.may_filter_cr3 || walker->target_is_open)
		return 0;

	struct cursor start = walker->cursor;
	unsigned survived = decoder->cr3_writes.instructions == start.instructions
				    ? decoder->cr3_writes.count
				    : 0;
	uint64_t exit = 0;

	for (unsigned i = 0; i < MAX_NODES_AHEAD; i++) {
		const struct node *node = walker_node(walker);

		if (node->control >= CONTROL_INVALID)
			break;

		unsigned end = find_write(walker->bench->tally.hand.graph, node, &survived);

		exit = end ? walker_address(walker) + end : 0;
		if (exit || !pt_look_past(walker, node))
			break;
	}
	walker->cursor = start;
	return exit;
}
