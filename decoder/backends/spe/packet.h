/* Arm SPE packets, one at a time. A record ends with SPE_END or SPE_TIMESTAMP. */
#pragma once

#include <stdint.h>

enum spe_type {
	SPE_BAD,
	SPE_CUT,
	SPE_PADDING,
	SPE_END,
	SPE_TIMESTAMP,
	SPE_EVENTS,
	SPE_SOURCE,
	SPE_CONTEXT,
	SPE_OPERATION,
	SPE_ADDRESS,
	SPE_COUNTER,
};

struct spe_packet {
	enum spe_type type;
	uint8_t size;
	uint8_t index; /* which address, counter, context or class of operation */
	uint64_t value;
};

/* Read the packet at @at, which is below @end. 16 bytes from @at must be readable. */
struct spe_packet spe_read_packet(const uint8_t *at, const uint8_t *end);

const char *spe_packet_name(enum spe_type type);
