#include "decoder/pt/decoder.h"

enum {
	BLOCK_REGISTERS = 1,
	BLOCK_BASIC = 4,
	BLOCK_MEMORY = 5,
	ITEM_IP = 0,
	ITEM_COUNTERS = 1,
	ITEM_ADDRESS = 0,
	ITEM_LATENCY = 2,
	MAX_NODES_TO_PTWRITE = 4096,
};

/* ---- Finding a report's place in the flow ---- */

/* F3, perhaps REX, and 0F AE /4. */
static bool is_ptwrite(const uint8_t *bytes, unsigned size)
{
	const uint8_t *opcode = bytes ? memchr(bytes, 0x0f, size) : NULL;

	return opcode && bytes + size - opcode >= 3 && opcode[1] == 0xae &&
	       (opcode[2] >> 3 & 7) == 4 && memchr(bytes, 0xf3, (size_t)(opcode - bytes));
}

/* The next PTWRITE that no decision precedes, or 0. It moves the cursor, but runs nothing. */
static uint64_t find_ptwrite(struct walker *walker, uint64_t *after)
{
	const struct graph *graph = walker->bench->tally.hand.graph;
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	for (unsigned visits = 0; visits < MAX_NODES_TO_PTWRITE; visits++) {
		const struct node *node = walker_node(walker);
		uint64_t start = walker_address(walker);

		if (node->control >= CONTROL_INVALID || !node->instructions)
			break;
		node_offsets(graph, node, offsets);
		for (const uint16_t *at = offsets; at < offsets + node->instructions; at++) {
			*after = start + at[1];
			if (is_ptwrite(node_bytes(graph, node, at[0], at[1]),
				       (unsigned)(at[1] - at[0])))
				return start + at[0];
		}
		if (!pt_look_past(walker, node))
			break;
	}
	return 0;
}

/* Tell the flow that precedes @report. If the code does not lead there, later packets show it. */
static void run_to(struct pt_decoder *decoder, struct trace_report *report)
{
	struct walker *walker = pt_walker(decoder);
	struct cursor start = walker->cursor;
	uint64_t until = report->exact ? report->ip : 0;

	if (start.bit_count || walker->target_is_open || start.place == NODE_AWAITING)
		return;
	if (report->type == AUXFLOW_REPORT_PTWRITE) {
		uint64_t after, found = find_ptwrite(walker, &after);

		if (found && (!report->exact || found == report->ip)) {
			report->ip = found;
			until = after;
		}
		walker->cursor = start;
	}
	if (until && walker_run_until(walker, until, AUXFLOW_KIND_NONE) != WALK_OK)
		walker->cursor = start;
}

/* A PEBS record is a sample of each event whose counter it names. */
static void tell(struct pt_decoder *decoder, struct trace_report *report, bool ends_gap)
{
	const struct pt_setup *setup = &decoder->clock.capture->pt;
	uint64_t counters = report->type == AUXFLOW_REPORT_PEBS ? report->value : 0;

	for (; counters; counters &= counters - 1) {
		uint32_t event = setup->counter_events[__builtin_ctzll(counters)];

		if (event) {
			report->event = decoder->clock.capture->events.items[event - 1].name;
			tracker_report(&decoder->segment->tracker, report, ends_gap);
		}
	}
	if (!report->event)
		tracker_report(&decoder->segment->tracker, report, ends_gap);
}

static void place(struct pt_decoder *decoder, struct trace_report report)
{
	bool has_branches = decoder->clock.capture->pt.branches;

	if (!decoder->library && pt_catch_up(decoder, true)) {
		/* A sample's address is that of an earlier instruction. */
		if (report.type != AUXFLOW_REPORT_PEBS)
			run_to(decoder, &report);
		pt_time_passed(decoder);
	} else if (!decoder->library) {
		pt_choose_thread(decoder, NULL);
	}
	tell(decoder, &report, !has_branches);
}

static void take(struct pt_decoder *decoder, struct trace_report report, bool fup_follows)
{
	if (fup_follows)
		decoder->reports.waiting = report;
	else
		place(decoder, report);
}

/* ---- Packets ---- */

static void read_item(struct pt_reports *reports, unsigned item, uint64_t value)
{
	struct trace_report *pebs = &reports->pebs;

	if (reports->block_type == BLOCK_REGISTERS && item < REPORT_REGISTERS) {
		pebs->registers.present |= 1U << item;
		pebs->registers.values[item] = value;
	} else if (reports->block_type == BLOCK_BASIC && item == ITEM_IP) {
		pebs->ip = value;
		pebs->exact = true;
	} else if (reports->block_type == BLOCK_BASIC && item == ITEM_COUNTERS) {
		pebs->value = value;
	} else if (reports->block_type == BLOCK_MEMORY && item == ITEM_ADDRESS) {
		pebs->data = value;
	} else if (reports->block_type == BLOCK_MEMORY && item == ITEM_LATENCY) {
		/* Newer CPUs put the instruction's latency below that of the access. */
		pebs->latency = (uint32_t)(value >> 32 ? value >> 32 & 0xffff : value);
	}
}

/* So that the instructions of a transaction can be marked before they are shown. */
static enum auxflow_outcome find_outcome(const struct pt_decoder *decoder)
{
	const struct window *window = &decoder->segment->window;
	const uint8_t *horizon = window_horizon(window, window->at);
	struct pt_reader reader = decoder->reader;

	for (const uint8_t *at = window->at; at < horizon;) {
		struct intel_packet packet = pt_read_packet(&reader, at, window->end);

		if (packet.type <= PT_CUT || packet.type == PT_OVF)
			break;
		if (packet.type == PT_MODE_TSX && !(packet.value & TSX_INSIDE))
			return packet.value & TSX_ABORT ? AUXFLOW_OUTCOME_ABORTS
							: AUXFLOW_OUTCOME_COMMITS;
		at += packet.size;
	}
	return AUXFLOW_OUTCOME_UNKNOWN;
}

/* Of type AUXFLOW_REPORT_NONE if the packet completes none. */
static void describe(struct pt_decoder *decoder, const struct intel_packet *packet,
		     struct trace_report *report)
{
	static const uint8_t types[PT_TRIG + 1] = {
		[PT_PTW] = AUXFLOW_REPORT_PTWRITE,    [PT_MWAIT] = AUXFLOW_REPORT_MWAIT,
		[PT_PWRE] = AUXFLOW_REPORT_PWRE,      [PT_EXSTOP] = AUXFLOW_REPORT_EXSTOP,
		[PT_PWRX] = AUXFLOW_REPORT_PWRX,      [PT_CFE] = AUXFLOW_REPORT_EVENT,
		[PT_EVD] = AUXFLOW_REPORT_EVENT_DATA, [PT_STOP] = AUXFLOW_REPORT_TRACE_STOP,
	};

	*report = (struct trace_report){ .type = types[packet->type], .value = packet->value };
	if (packet->type == PT_PTW) {
		report->data = packet->size - 2U;
	} else if (packet->type == PT_CFE) {
		report->value = packet->value & 0x1f;
		report->data = packet->value >> 8;
	} else if (packet->type == PT_EVD) {
		report->value = packet->count;
		report->data = packet->value;
	} else if (packet->type == PT_BEP) {
		*report = decoder->reports.pebs;
		decoder->reports.pebs = (struct trace_report){ 0 };
	} else if (packet->type == PT_MODE_TSX && !decoder->in_psb &&
		   !(packet->value & TSX_ABORT) && (decoder->state != PT_OFF || decoder->library)) {
		bool begins = packet->value & TSX_INSIDE;

		report->type = begins ? AUXFLOW_REPORT_TSX_BEGIN : AUXFLOW_REPORT_TSX_COMMIT;
		report->value = begins ? find_outcome(decoder) : 0;
	}
}

static bool may_precede_fup(enum pt_type type)
{
	return type == PT_PAD || (type >= PT_TSC && type <= PT_CBR);
}

void pt_report_packet(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct pt_reports *reports = &decoder->reports;
	struct trace_report report;

	if (reports->waiting.type && !may_precede_fup(packet->type)) {
		report = reports->waiting;
		reports->waiting.type = AUXFLOW_REPORT_NONE;
		if (packet->type == PT_FUP && packet->has_ip && !report.exact) {
			report.ip = packet->value;
			report.exact = report.type != AUXFLOW_REPORT_PEBS;
		}
		place(decoder, report);
	}
	if (packet->type == PT_OVF) {
		reports->pebs = (struct trace_report){ 0 };
	} else if (packet->type == PT_BBP) {
		reports->pebs.type = AUXFLOW_REPORT_PEBS;
		reports->block_type = packet->value & 0x1f;
	} else if (packet->type == PT_BIP) {
		read_item(reports, packet->count, packet->value);
	} else if (packet->type > PT_OVF || packet->type == PT_MODE_TSX) {
		describe(decoder, packet, &report);
		if (report.type)
			take(decoder, report, packet->has_ip || packet->type == PT_MODE_TSX);
	}
}

/* ---- Cycles ---- */

void pt_start_cycles(struct pt_decoder *decoder)
{
	decoder->reports.first_cycle = decoder->clock.cycles;
	decoder->reports.first_instruction = pt_walker(decoder)->cursor.instructions;
}

void pt_report_cycles(struct pt_decoder *decoder)
{
	if (decoder->state == PT_FOLLOWING)
		tracker_report_cycles(&decoder->segment->tracker,
				      decoder->clock.cycles - decoder->reports.first_cycle,
				      decoder->reports.first_instruction);
}
