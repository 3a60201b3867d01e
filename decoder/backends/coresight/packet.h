/* ETMv4 and ETE instruction trace packets, one at a time. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/capture/capture.h"

/* X(identifier, name) */
/* clang-format off */
#define ETM_PACKETS(X) \
	X(BAD, "bad") X(CUT, "cut") \
	X(PADDING, "padding") X(SYNC, "A-sync") \
	X(INFO, "trace info") X(TRACE_ON, "trace on") \
	X(OVERFLOW, "overflow") X(DISCARD, "discard") \
	X(TIMESTAMP, "timestamp") X(CONTEXT, "context") \
	X(ADDRESS, "address") X(ATOMS, "atoms") \
	X(EXCEPTION, "exception") X(SOURCE, "source address") \
	X(Q, "Q") X(TRANSACTION_START, "transaction start") \
	X(TRANSACTION_COMMIT, "transaction commit") X(TRANSACTION_FAIL, "transaction fail") \
	X(RESET, "PE reset") X(CYCLES, "cycle count") \
	X(COMMIT, "commit") X(CANCEL, "cancel") \
	X(EXCEPTION_RETURN, "exception return") X(EVENT, "event") \
	X(MARKER, "timestamp marker") X(INSTRUMENTATION, "instrumentation")
/* clang-format on */

enum etm_type {
#define X(identifier, name) ETM_##identifier,
	ETM_PACKETS(X)
#undef X
};

enum {
	ETM_SYNC_SIZE = 12,
	ETM_IGNORE = 0x70, /* a packet of one byte, with which TRBE pads */
	EXCEPTION_CALL = 2
};

/* An exception's address and context are read as part of it. */
struct etm_packet {
	enum etm_type type;
	uint8_t size;
	uint8_t atom_count;
	bool has_address, is_thumb;
	bool has_context, is_aarch64, has_vmid, has_context_id;
	bool address_is_target; /* exceptions: of the branch before, as well */
	bool mispredicts;
	uint8_t exception_level;
	uint32_t atoms; /* oldest lowest; 1 is E */
	uint32_t vmid, context_id;
	uint32_t commits, cancels;
	uint64_t address;
	uint64_t value; /* the timestamp, exception type, count or speculation depth */
};

/* What earlier packets leave for later ones. */
struct etm_reader {
	const struct etm_setup *setup;
	uint64_t history[3]; /* newest first; bit 0 marks Thumb */
	uint64_t timestamp;
	uint32_t cycle_threshold;
	bool is_aarch32; /* by the last context */
};

/* Read the packet at @at, which is below @end. 48 bytes from @at must be readable. */
struct etm_packet etm_read_packet(struct etm_reader *reader, const uint8_t *at, const uint8_t *end);

/* With bit 0 set for T32, as the walker takes it. */
static inline uint64_t etm_target(const struct etm_packet *packet)
{
	return packet->address | packet->is_thumb;
}

const char *etm_packet_name(enum etm_type type);

/* The first A-sync that lies whole between @at and @end, or NULL. */
const uint8_t *etm_find_sync(const uint8_t *at, const uint8_t *end);

/* ---- For the inner loop ---- */

enum {
	FIRST_ATOM_HEADER = 0xc0,
	MOST_ATOMS = 24,
	HEADER_TIMESTAMP = 0x02,
	HEADER_MATCH = 0x90,
	HEADER_SHORT = 0x95,
	HEADER_LONG_32 = 0x9a,
	HEADER_LONG_64 = 0x9d,
};

/* By header, from FIRST_ATOM_HEADER: the atoms, with their count in the top byte. */
extern const uint32_t etm_atoms[64];

/* A64 and A32 addresses. The payload of a short one has a second byte if its bit 7 is set. */
ALWAYS_INLINE uint64_t etm_short_address(uint64_t payload, uint64_t last)
{
	uint64_t replaced = payload & 0x80 ? 0x1ffff : 0x1ff;

	return last ^ ((last ^ ((payload & 0x7f) << 2 | (payload & 0xff00) << 1)) & replaced);
}

/* The payload at @at replaces the low bits of @timestamp. Returns its end. */
ALWAYS_INLINE const uint8_t *etm_update_timestamp(const uint8_t *at, uint64_t *timestamp)
{
	for (unsigned bits = 0; bits < 56; bits += 7) {
		*timestamp = (*timestamp & ~(UINT64_C(0x7f) << bits)) | (uint64_t)(*at & 0x7f)
										<< bits;
		if (!(*at++ & 0x80))
			return at;
	}
	*timestamp = (*timestamp & low_bits(56)) | (uint64_t)*at << 56;
	return at + 1;
}

ALWAYS_INLINE uint64_t etm_long_address(uint64_t payload, uint64_t last, uint64_t replaced)
{
	uint64_t bits =
		(payload & ~UINT64_C(0xffff)) | (payload & 0x7f) << 2 | (payload & 0x7f00) << 1;

	return last ^ ((last ^ bits) & replaced);
}

/* A T32 address of any length, with bit 0 set. */
ALWAYS_INLINE uint64_t etm_thumb_address(uint64_t payload, uint64_t last, uint64_t replaced)
{
	return (last & ~replaced) | (payload & ~UINT64_C(0xff)) | (payload & 0x7f) << 1 | 1;
}
