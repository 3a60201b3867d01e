#include "decoder/backends/pt/counters.h"
#include "decoder/backends/pt/decoder.h"

enum {
	BLOCK_REGISTERS = 1,
	BLOCK_BASIC = 4,
	BLOCK_MEMORY = 5,
	ITEM_IP = 0,
	ITEM_COUNTERS = 1,
	ITEM_ADDRESS = 0,
	ITEM_LATENCY = 2,
};

/* ---- Finding a report's place in the flow ---- */

/* F3, perhaps REX, and 0F AE /4. */
static bool is_ptwrite(const uint8_t *bytes, unsigned size)
{
	const uint8_t *opcode = memchr(bytes, 0x0f, size);

	return opcode && bytes + size - opcode >= 3 && opcode[1] == 0xae &&
	       (opcode[2] >> 3 & 7) == 4 && memchr(bytes, 0xf3, (size_t)(opcode - bytes));
}

static struct way_ahead find_ptwrite(struct pt_decoder *decoder)
{
	struct walker *walker = pt_walker(decoder);
	const struct node *node = walker_node(walker);
	uint32_t id = (uint32_t)walker->cursor.place;
	uint64_t start = walker_address(walker);
	struct known_ptwrite *known = &decoder->reports.ptwrites[id % KNOWN_PTWRITES];

	if (known->node == id && known->to)
		return (struct way_ahead){ .found = start + known->from,
					   .after_found = start + known->to };

	struct way_ahead way = pt_look_ahead(walker, is_ptwrite, 0);

	if (way.found && way.last == node && !way.passes_branch)
		*known = (struct known_ptwrite){ id, (uint16_t)(way.found - start),
						 (uint16_t)(way.after_found - start) };
	return way;
}

/* The packets that can stand between one of @type and its FUP, besides those of time. */
static bool leads_to_fup(enum pt_type type, const struct intel_packet *next)
{
	if (type == PT_MWAIT || type == PT_PWRE)
		return next->type == PT_PWRE || (next->type == PT_EXSTOP && next->has_ip);
	return type == PT_EVD && (next->type == PT_EVD || next->type == PT_CFE);
}

/* A CFE that announces none shares the FUP of the interrupt that it names. */
static bool takes_next_fup(const struct intel_packet *packet)
{
	return packet->has_ip || packet->type == PT_CFE || packet->type == PT_MODE_TSX ||
	       packet->type == PT_MODE_EXEC;
}

uint64_t pt_peek_own_fup(const struct pt_decoder *decoder, const struct intel_packet *packet)
{
	const struct window *window = &decoder->unit->window;
	struct packets_ahead ahead = pt_packets_from(window, decoder->reader, window->at);

	for (struct intel_packet last = *packet, next; pt_peek(&ahead, &next);) {
		if (next.type == PT_PAD || (next.type >= PT_TSC && next.type <= PT_CBR))
			continue;
		if (!leads_to_fup(last.type, &next))
			return next.type == PT_FUP && takes_next_fup(&last) ? next.value : 0;
		last = next;
	}
	return 0;
}

/* Tell the flow that precedes @report, whose FUP has @ip, or 0 if it has none. */
static void run_to(struct pt_decoder *decoder, struct trace_report *report, uint64_t ip)
{
	struct walker *walker = pt_walker(decoder);
	bool is_ptwrite_report = report->type == AUXFLOW_REPORT_PTWRITE;

	/* The other FUPs can come while a filter hides the flow, or with an event that fails. */
	if (is_ptwrite_report || report_kind(report->type) == AUXFLOW_KIND_TRANSACTION)
		pt_reach(decoder, ip);
	if (!pt_catch_up(decoder, true) || !pt_knows_place(decoder))
		return;
	if (is_ptwrite_report) {
		struct way_ahead way = find_ptwrite(decoder);

		if (!way.found || (ip && way.found != ip))
			return;
		report->ip = way.found;
		ip = way.after_found;
	}

	struct walk_cursor start = walker->cursor;

	if (ip && walker_run_until(walker, ip, AUXFLOW_KIND_NONE) != WALK_OK)
		walker_rewind(walker, start);
}

/* A PEBS record is a sample of each event whose counter it names. */
static void tell_samples(struct pt_decoder *decoder, struct trace_report *report, bool ends_gap)
{
	const struct event *only = decoder->clock.capture->pt.only_pebs_event;
	bool is_told = false;

	for (uint64_t counters = only ? 0 : report->value; counters; counters &= counters - 1) {
		struct counter_owner owner =
			pt_counter_owner(decoder, (unsigned)__builtin_ctzll(counters));

		if (owner.event || owner.is_uncertain) {
			report->event = owner.event ? owner.event->name : NULL;
			builder_report(&decoder->unit->builder, report, ends_gap);
			is_told = true;
		}
	}
	if (!is_told) {
		report->event = only ? only->name : NULL;
		builder_report(&decoder->unit->builder, report, ends_gap);
	}
}

static void tell(struct pt_decoder *decoder, struct trace_report *report, bool ends_gap)
{
	if (report->type == AUXFLOW_REPORT_PEBS)
		tell_samples(decoder, report, ends_gap);
	else
		builder_report(&decoder->unit->builder, report, ends_gap);
}

/* @ip is where the flow stands at @report, or 0. */
static void place(struct pt_decoder *decoder, struct trace_report *report, uint64_t ip)
{
	/* A sample's own address is that of an earlier instruction. */
	if (ip && !report->exact) {
		report->ip = ip;
		report->exact = report->type != AUXFLOW_REPORT_PEBS;
	}
	if (!decoder->library) {
		run_to(decoder, report, ip);
		if (decoder->state == PT_FOLLOWING)
			pt_time_passed(decoder);
		else
			pt_choose_thread(decoder, 0);
	}
	tell(decoder, report, !decoder->clock.capture->pt.branches);
}

/* ---- The interrupt flag ---- */

/* The next packet that is about neither time nor the address space. */
static bool peek_past_status(struct packets_ahead *ahead, struct intel_packet *next)
{
	while (pt_peek(ahead, next))
		if (next->type != PT_PAD && next->type != PT_PIP && next->type != PT_VMCS &&
		    (next->type < PT_TSC || next->type > PT_CBR))
			return true;
	return false;
}

/* @ahead has just passed @mode. @from is the address of the interrupt that it belongs to, or 0. */
static void read_interrupt_flag(struct pt_decoder *decoder, const struct intel_packet *mode,
				struct packets_ahead ahead, uint64_t from)
{
	struct pt_reports *reports = &decoder->reports;
	bool flag = mode->value & MODE_INTERRUPT_FLAG;
	bool changes = reports->knows_interrupt_flag && flag != reports->interrupt_flag;
	struct trace_report report = { .type = AUXFLOW_REPORT_INTERRUPT_FLAG,
				       .value = flag,
				       .ip = from };
	struct intel_packet next;

	reports->knows_interrupt_flag = true;
	reports->interrupt_flag = flag;
	if (!changes || decoder->in_psb)
		return;
	if (peek_past_status(&ahead, &next) && (next.type == PT_TIP || next.type == PT_PGE))
		report.data = next.value;
	if (report.data && !from && !decoder->library && pt_catch_up(decoder, true) &&
	    pt_knows_place(decoder)) {
		struct way_ahead way = pt_look_ahead(pt_walker(decoder), NULL, 0);

		if (way.last->control >= CONTROL_RETURN && way.last->control < CONTROL_INVALID)
			report.ip = way.last_instruction;
	}
	place(decoder, &report, report.data ? report.ip : pt_peek_own_fup(decoder, mode));
}

/* An interrupt's MODE.Exec stands between its FUP and its TIP, where no report can. */
static void follow_interrupt_flag(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	const struct window *window = &decoder->unit->window;
	struct packets_ahead ahead = pt_packets_from(window, decoder->reader, window->at);
	struct intel_packet next;

	if (packet->type == PT_MODE_EXEC)
		read_interrupt_flag(decoder, packet, ahead, 0);
	else if (!decoder->library && decoder->state == PT_FOLLOWING &&
		 decoder->expectation == EXPECT_BRANCH && peek_past_status(&ahead, &next) &&
		 next.type == PT_MODE_EXEC)
		read_interrupt_flag(decoder, &next, ahead, packet->value);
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
	const struct window *window = &decoder->unit->window;
	struct packets_ahead ahead = pt_packets_from(window, decoder->reader, window->at);

	for (struct intel_packet packet; pt_peek(&ahead, &packet);)
		if (packet.type == PT_MODE_TSX && !(packet.value & TSX_INSIDE))
			return packet.value & TSX_ABORT ? AUXFLOW_OUTCOME_ABORTS
							: AUXFLOW_OUTCOME_COMMITS;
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

void pt_report_packet(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct pt_reports *reports = &decoder->reports;
	struct trace_report report;

	if (packet->type == PT_OVF) {
		reports->pebs = (struct trace_report){ 0 };
	} else if (packet->type == PT_MODE_EXEC || packet->type == PT_FUP) {
		follow_interrupt_flag(decoder, packet);
	} else if (packet->type == PT_BBP) {
		reports->pebs.type = AUXFLOW_REPORT_PEBS;
		reports->block_type = packet->value & 0x1f;
	} else if (packet->type == PT_BIP) {
		read_item(reports, packet->count, packet->value);
	} else if (packet->type > PT_OVF || packet->type == PT_MODE_TSX) {
		describe(decoder, packet, &report);
		if (report.type)
			place(decoder, &report, pt_peek_own_fup(decoder, packet));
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
		builder_report_cycles(&decoder->unit->builder,
				      decoder->clock.cycles - decoder->reports.first_cycle,
				      decoder->reports.first_instruction);
}
