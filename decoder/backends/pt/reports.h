/* The packets that say more than where the flow goes: PTWRITE, power, events, PEBS and TSX. */
#pragma once

#include "decoder/backends/pt/packet.h"
#include "decoder/flow/report.h"

struct pt_decoder;

enum {
	KNOWN_PTWRITES = 16
};

/* All zero at a PSB. */
struct pt_reports {
	struct trace_report pebs; /* the record whose blocks are being read */
	uint8_t block_type;
	bool knows_interrupt_flag, interrupt_flag;
	/* The first PTWRITE in a node, in bytes from its start. Finding it means decoding the node
	 * again. */
	struct known_ptwrite {
		uint32_t node;
		uint16_t from, to;
	} ptwrites[KNOWN_PTWRITES];
	/* Where the stretch began that the next report of cycles is about. */
	uint64_t first_cycle, first_instruction;
};

/* Take any packet that the window has just passed, before its effect on the flow. */
void pt_report_packet(struct pt_decoder *decoder, const struct intel_packet *packet);

/* The address in the FUP that belongs to @packet, which the window has just passed; or 0. */
uint64_t pt_peek_own_fup(const struct pt_decoder *decoder, const struct intel_packet *packet);

/* A stretch of flow that is followed without a break begins here, or has ended. */
void pt_start_cycles(struct pt_decoder *decoder);
void pt_report_cycles(struct pt_decoder *decoder);
