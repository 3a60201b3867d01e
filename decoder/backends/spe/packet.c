#include "decoder/backends/spe/packet.h"

#include "decoder/base/bytes.h"
#include "decoder/base/compiler.h"

/* The bits of a header that hold its index. */
static const struct {
	const char *name;
	uint8_t index_mask;
} forms[] = {
	[SPE_BAD] = { "bad", 0 },
	[SPE_CUT] = { "cut", 0 },
	[SPE_PADDING] = { "padding", 0 },
	[SPE_END] = { "end", 0 },
	[SPE_TIMESTAMP] = { "timestamp", 0 },
	[SPE_EVENTS] = { "events", 0 },
	[SPE_SOURCE] = { "source", 0 },
	[SPE_CONTEXT] = { "context", 3 },
	[SPE_OPERATION] = { "operation", 3 },
	[SPE_ADDRESS] = { "address", 7 },
	[SPE_COUNTER] = { "counter", 7 },
};

/* Bits 5:4 of a header give the payload's size, and two types come in every size. */
#define EACH_SIZE(header, type)                                                    \
	[header] = (type), [(header) | 0x10] = (type), [(header) | 0x20] = (type), \
	[(header) | 0x30] = (type)

static const uint8_t types[256] = {
	[0x00] = SPE_PADDING,
	[0x01] = SPE_END,
	EACH_SIZE(0x42, SPE_EVENTS),
	EACH_SIZE(0x43, SPE_SOURCE),
	[0x48 ... 0x4b] = SPE_OPERATION,
	[0x64 ... 0x67] = SPE_CONTEXT,
	[0x71] = SPE_TIMESTAMP,
	[0x98 ... 0x9f] = SPE_COUNTER,
	[0xb0 ... 0xb7] = SPE_ADDRESS,
};

const char *spe_packet_name(enum spe_type type)
{
	return forms[type].name;
}

struct spe_packet spe_read_packet(const uint8_t *at, const uint8_t *end)
{
	unsigned extension = (*at & 0xfc) == 0x20; /* a first byte with more bits of the index */
	unsigned header = at[extension], bytes = 1U << (header >> 4 & 3);
	struct spe_packet packet = { .type = types[header] };

	if (packet.type == SPE_BAD ||
	    (extension && packet.type < SPE_ADDRESS && packet.type != SPE_PADDING))
		return (struct spe_packet){ .type = SPE_BAD, .size = 1 };
	if (packet.type <= SPE_END)
		bytes = 0;
	packet.size = (uint8_t)(extension + 1 + bytes);
	if (packet.size > end - at)
		return (struct spe_packet){ .type = SPE_CUT, .size = (uint8_t)(end - at) };
	packet.index = (uint8_t)((extension ? *at & 3U : 0) << 3 |
				 (header & forms[packet.type].index_mask));
	packet.value = load64(at + extension + 1) & (bytes < 8 ? low_bits(8 * bytes) : UINT64_MAX);
	return packet;
}
