#include "decoder/backends/pt/look_ahead.h"

enum {
	MAX_NODES_AHEAD = 4096,
	MAX_PSB_PERIOD = 128 << 20, /* twice the longest that can be configured */
};

static bool find_in_node(struct way_ahead *way, const struct walker *walker,
			 instruction_test *wanted, unsigned *skipped)
{
	const struct graph *graph = walker->worker->graph;
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	node_offsets(graph, way->last, offsets);
	for (const uint16_t *at = offsets; at < offsets + way->last->instructions; at++) {
		const uint8_t *bytes = node_bytes(graph, way->last, at[0], at[1]);

		if (bytes && wanted(bytes, (unsigned)(at[1] - at[0])) && !(*skipped)--) {
			way->found = walker_address(walker) + at[0];
			way->after_found = walker_address(walker) + at[1];
			return true;
		}
	}
	return false;
}

static struct way_ahead look(struct walker *walker, instruction_test *wanted, unsigned skipped,
			     address_test *wanted_target, void *context)
{
	struct walk_cursor start = walker->cursor;
	struct way_ahead way = { 0 };

	for (unsigned visits = 0; visits < MAX_NODES_AHEAD; visits++) {
		const struct node *node = way.last = walker_node(walker);
		bool taken = node->control == CONTROL_JUMP || node->control == CONTROL_CALL;

		way.last_instruction = walker_address(walker) + node->size - node->last_size;
		if (node->control >= CONTROL_INVALID ||
		    (wanted && find_in_node(&way, walker, wanted, &skipped)) ||
		    (!taken && node->control != CONTROL_NEXT))
			break;
		way.passes_branch |= taken;

		uint64_t next = walker_address(walker) + (uint64_t)node_reach(node, taken);

		if (taken && wanted_target && wanted_target(context, next)) {
			way.found = next;
			break;
		}
		walker_jump(walker, next);
	}
	walker_rewind(walker, start);

	return way;
}

struct way_ahead pt_look_ahead(struct walker *walker, instruction_test *wanted, unsigned skipped)
{
	return look(walker, wanted, skipped, NULL, NULL);
}

uint64_t pt_find_target(struct walker *walker, address_test *wanted, void *context)
{
	return look(walker, NULL, 0, wanted, context).found;
}

bool pt_peek(struct packets_ahead *ahead, struct intel_packet *packet)
{
	if (ahead->at >= ahead->horizon)
		return false;
	*packet = pt_read_packet(&ahead->reader, ahead->at, ahead->end);
	ahead->at += packet->size;
	return packet->type > PT_CUT && packet->type != PT_OVF;
}

struct psb_statement pt_peek_psb(const struct window *window, const uint8_t *at)
{
	struct packets_ahead ahead = pt_packets_from(window, (struct pt_reader){ 0 }, at);
	struct psb_statement stated = { 0 };

	for (struct intel_packet packet; !stated.is_whole && pt_peek(&ahead, &packet);) {
		stated.is_whole = packet.type == PT_PSBEND;
		if (packet.type == PT_FUP && packet.has_ip && !stated.has_ip) {
			stated.has_ip = true;
			stated.ip = packet.value;
		} else if (packet.type == PT_MODE_EXEC) {
			stated.has_isa = true;
			stated.isa = pt_stated_isa(&packet);
		} else if (packet.type == PT_TSC) {
			stated.tsc = packet;
		} else if (packet.type == PT_PIP) {
			stated.in_guest = packet.value & 1;
		}
	}
	return stated;
}

const uint8_t *pt_load_next_psb(struct window *window)
{
	uint64_t searched = window_position(window, window->at);

	while (searched - window->sync <= MAX_PSB_PERIOD) {
		const uint8_t *found = pt_find_psb(window_byte(window, searched), window->end);

		if (found && window->end - found > WINDOW_LOOKAHEAD)
			return found;
		if (!found)
			searched = MAX(searched + PSB_SIZE, window_position(window, window->end)) -
				   PSB_SIZE;
		if (!window_extend(window))
			return window->error || !window->sequence_is_loaded ? NULL : found ?: window->end;
	}
	return NULL;
}
