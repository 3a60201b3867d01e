/* What lies ahead, in the code and in the packets. Looking changes nothing. */
#pragma once

#include "decoder/backends/pt/packet.h"
#include "decoder/input/window.h"
#include "decoder/walk/walker.h"

/* The code from the walker's address on, as far as it takes no trace to follow. */
struct way_ahead {
	uint64_t found, after_found; /* the instruction at which the look ended, or 0 */
	const struct node *last;     /* the node in which it ended */
	uint64_t last_instruction;   /* of that node */
	bool passes_branch;
};

typedef bool instruction_test(const uint8_t *bytes, unsigned size);

/* Ends at the instruction that is @wanted, after @skipped others that are. @wanted may be NULL. */
struct way_ahead pt_look_ahead(struct walker *walker, instruction_test *wanted, unsigned skipped);

typedef bool address_test(void *context, uint64_t address);

/* The first target of a direct branch on that way that is @wanted, or 0. */
uint64_t pt_find_target(struct walker *walker, address_test *wanted, void *context);

struct packets_ahead {
	struct pt_reader reader;
	const uint8_t *at, *horizon, *end;
};

static inline struct packets_ahead pt_packets_from(const struct window *window,
						   struct pt_reader reader, const uint8_t *at)
{
	return (struct packets_ahead){ reader, at, window_horizon(window, at), window->end };
}

/* False at the horizon, at damage and at an overflow. */
bool pt_peek(struct packets_ahead *ahead, struct intel_packet *packet);

/* What a PSB+ says. */
struct psb_statement {
	bool is_whole, has_ip, has_isa; /* without an address, tracing is off */
	bool in_guest;
	uint64_t ip;
	enum isa isa;
	struct intel_packet tsc; /* if it has one */
};

struct psb_statement pt_peek_psb(const struct window *window, const uint8_t *at);

/*
 * Load the window well past the next PSB, and return that or the end of the sequence. NULL if it is
 * too far, or cannot be loaded. Bytes may move.
 */
const uint8_t *pt_load_next_psb(struct window *window);

/* Of a MODE.Exec packet. */
static inline enum isa pt_stated_isa(const struct intel_packet *packet)
{
	return packet->value & 1 ? ISA_X86_64 : packet->value & 2 ? ISA_X86_32 : ISA_X86_16;
}
