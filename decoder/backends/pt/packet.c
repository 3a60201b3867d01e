#include "decoder/backends/pt/packet.h"

/* A short TNT has a stop bit, then up to six results from oldest to newest, then a zero. */
#define TNT_COUNT(b) \
	((b)&1 ? 0 : ((b) > 3) + ((b) > 7) + ((b) > 15) + ((b) > 31) + ((b) > 63) + ((b) > 127))
#define TNT_REVERSED(b)                                                                 \
	(((b) >> 6 & 1) | ((b) >> 4 & 2) | ((b) >> 2 & 4) | ((b)&8) | ((b) << 2 & 16) | \
	 ((b) << 4 & 32))
#define TNT(b) (TNT_COUNT(b) << 8 | TNT_REVERSED(b) >> (6 - TNT_COUNT(b)))
#define TNT4(b) TNT(b), TNT((b) + 1), TNT((b) + 2), TNT((b) + 3)
#define TNT16(b) TNT4(b), TNT4((b) + 4), TNT4((b) + 8), TNT4((b) + 12)
#define TNT64(b) TNT16(b), TNT16((b) + 16), TNT16((b) + 32), TNT16((b) + 48)

const uint16_t pt_short_tnt[256] = { TNT64(0), TNT64(64), TNT64(128), TNT64(192) };

const struct pt_ip_form pt_ip_forms[8] = {
	[0] = { 0, 1, 0 },           [1] = { 0xffff, 3, 0 },         [2] = { 0xffffffff, 5, 0 },
	[3] = { UINT64_MAX, 7, 16 }, [4] = { 0xffffffffffff, 7, 0 }, [6] = { UINT64_MAX, 9, 0 },
};

static const uint8_t psb[PSB_SIZE] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
				       2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };

/* Packets that begin with 02, by their second byte. */
static const struct {
	uint8_t type, size;
	bool announces_fup;
} extended[256] = {
	[0x03] = { PT_CBR, 4, false },    [0x12] = { PT_PTW, 6, false },
	[0x13] = { PT_CFE, 4, false },    [0x22] = { PT_PWRE, 4, false },
	[0x23] = { PT_PSBEND, 2, false }, [0x32] = { PT_PTW, 10, false },
	[0x33] = { PT_BEP, 2, false },    [0x43] = { PT_PIP, 8, false },
	[0x53] = { PT_EVD, 11, false },   [0x62] = { PT_EXSTOP, 2, false },
	[0x63] = { PT_BBP, 3, false },    [0x73] = { PT_TMA, 7, false },
	[0x82] = { PT_PSB, 16, false },   [0x83] = { PT_STOP, 2, false },
	[0x92] = { PT_PTW, 6, true },     [0xa2] = { PT_PWRX, 7, false },
	[0xa3] = { PT_TNT, 8, false },    [0xb2] = { PT_PTW, 10, true },
	[0xb3] = { PT_BEP, 2, true },     [0xc2] = { PT_MWAIT, 10, false },
	[0xc3] = { PT_MNT, 11, false },   [0xc8] = { PT_VMCS, 7, false },
	[0xe2] = { PT_EXSTOP, 2, true },  [0xf3] = { PT_OVF, 2, false },
};

const char *pt_packet_name(enum pt_type type)
{
	static const char *const names[] = {
#define X(identifier, name) name,
		PT_PACKETS(X)
#undef X
	};

	return names[type];
}

/* The last eight bytes at most of a packet of @size bytes with a header of @header bytes. */
static struct intel_packet with_payload(enum pt_type type, const uint8_t *at, unsigned header,
					unsigned size)
{
	unsigned bytes = MIN(size - header, 8);
	uint64_t value = load64(at + size - bytes);

	return (struct intel_packet){ .type = type,
				      .size = (uint8_t)size,
				      .value = bytes < 8 ? value & low_bits(8 * bytes) : value };
}

static struct intel_packet read_long_tnt(struct intel_packet packet)
{
	uint64_t newest_lowest = packet.value;

	if (!newest_lowest)
		packet.type = PT_BAD;
	for (packet.value = 0; newest_lowest > 1; newest_lowest >>= 1, packet.count++)
		packet.value = packet.value << 1 | (newest_lowest & 1);
	return packet;
}

static struct intel_packet read_extended(const uint8_t *at, size_t available)
{
	if (available < 2 || !extended[at[1]].size)
		return (struct intel_packet){ .type = PT_BAD, .size = 2 };
	if (at[1] == 0x82) {
		bool whole = !memcmp(at, psb, MIN(available, PSB_SIZE));

		return (struct intel_packet){ .type = whole ? PT_PSB : PT_BAD,
					      .size = whole ? PSB_SIZE : 2 };
	}

	struct intel_packet packet =
		with_payload(extended[at[1]].type, at, 2, extended[at[1]].size);

	packet.has_ip = extended[at[1]].announces_fup || (packet.type == PT_CFE && at[2] & 0x80);
	if (packet.type == PT_EVD)
		packet.count = at[2] & 0x3f;
	if (packet.type == PT_MNT && at[2] != 0x88)
		packet.type = PT_BAD;
	return packet.type == PT_TNT ? read_long_tnt(packet) : packet;
}

static struct intel_packet read_cycles(const uint8_t *at)
{
	enum {
		LONGEST = 9
	};
	struct intel_packet packet = { .type = PT_CYC, .size = 1, .value = *at >> 3 };

	for (bool more = *at & 4; more; packet.size++) {
		if (packet.size == LONGEST)
			return (struct intel_packet){ .type = PT_BAD, .size = 1 };
		packet.value |= (uint64_t)(at[packet.size] >> 1) << (7 * packet.size - 2);
		more = at[packet.size] & 1;
	}
	return packet;
}

static struct intel_packet read_ip(enum pt_type type, const uint8_t *at, uint64_t last_ip)
{
	const struct pt_ip_form *form = &pt_ip_forms[*at >> 5];

	if (!form->size)
		return (struct intel_packet){ .type = PT_BAD, .size = 1 };
	return (struct intel_packet){ .type = type,
				      .size = form->size,
				      .has_ip = form->size > 1,
				      .value = form->size > 1 ? pt_expand_ip(form, at + 1, last_ip)
							      : 0 };
}

static struct intel_packet read_trigger(const uint8_t *at)
{
	bool has_count = at[1] & 0x40;
	struct intel_packet packet = with_payload(PT_TRIG, at, 1, has_count ? 5 : 3);

	packet.has_ip = at[1] & 0x80;
	return packet;
}

static struct intel_packet read_any(const struct pt_reader *reader, const uint8_t *at,
				    size_t available)
{
	unsigned header = *at;

	if (reader->block_item_size && (header & 7) == 4) {
		struct intel_packet item =
			with_payload(PT_BIP, at, 1, 1U + reader->block_item_size);

		item.count = (uint8_t)(header >> 3);
		return item;
	}
	if (pt_short_tnt[header])
		return (struct intel_packet){ PT_TNT, 1, (uint8_t)(pt_short_tnt[header] >> 8),
					      false, pt_short_tnt[header] & 0xff };
	if (reader->overflow_can_cut_cyc && (header & 7) == 7 && load16(at + 1) == 0xf302)
		return (struct intel_packet){ .type = PT_OVF, .size = 3 };
	if ((header & 3) == 3)
		return read_cycles(at);
	switch (header & 0x1f) {
	case 0x0d:
		return read_ip(PT_TIP, at, reader->last_ip);
	case 0x11:
		return read_ip(PT_PGE, at, reader->last_ip);
	case 0x01:
		return read_ip(PT_PGD, at, reader->last_ip);
	case 0x1d:
		return read_ip(PT_FUP, at, reader->last_ip);
	}
	switch (header) {
	case 0x00:
		return (struct intel_packet){ .type = PT_PAD, .size = 1 };
	case 0x02:
		return read_extended(at, available);
	case 0x19:
		return with_payload(PT_TSC, at, 1, 8);
	case 0x59:
		return with_payload(PT_MTC, at, 1, 2);
	case 0xd9:
		return read_trigger(at);
	case 0x99:
		return with_payload(at[1] >> 5 > 1 ? PT_BAD
				    : at[1] >> 5   ? PT_MODE_TSX
						   : PT_MODE_EXEC,
				    at, 1, 2);
	default:
		return (struct intel_packet){ .type = PT_BAD, .size = 1 };
	}
}

static bool keeps_block_open(enum pt_type type)
{
	return 1ULL << type &
	       (1ULL << PT_PAD | 1ULL << PT_TSC | 1ULL << PT_TMA | 1ULL << PT_MTC | 1ULL << PT_CYC |
		1ULL << PT_CBR | 1ULL << PT_FUP | 1ULL << PT_MNT | 1ULL << PT_EXSTOP |
		1ULL << PT_PWRE | 1ULL << PT_PWRX | 1ULL << PT_BIP);
}

struct intel_packet pt_read_packet(struct pt_reader *reader, const uint8_t *at, const uint8_t *end)
{
	size_t available = (size_t)(end - at);
	struct intel_packet packet = read_any(reader, at, available);

	if (packet.size > available)
		return (struct intel_packet){ .type = PT_CUT, .size = (uint8_t)available };
	if (packet.type >= PT_TIP && packet.type <= PT_FUP && packet.has_ip)
		reader->last_ip = packet.value;
	else if (packet.type == PT_PSB || packet.type == PT_OVF)
		reader->last_ip = 0;
	if (packet.type == PT_BBP)
		reader->block_item_size = packet.value & 0x80 ? 4 : 8;
	else if (!keeps_block_open(packet.type))
		reader->block_item_size = 0;
	return packet;
}

const uint8_t *pt_find_psb(const uint8_t *at, const uint8_t *end)
{
	const uint8_t *found = memmem(at, (size_t)(end - at), psb, PSB_SIZE);

	/* The packet before may end in the same two bytes, but none begins with them. */
	while (found && end - found >= PSB_SIZE + 2 && !memcmp(found + PSB_SIZE, psb, 2))
		found += 2;
	return found;
}
