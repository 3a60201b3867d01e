#include "decoder/spe/packet.h"

#include "decoder/base/bytes.h"
#include "decoder/base/compiler.h"

/* The header bits outside `mask` hold the index, and for two of these the payload's size. */
static const struct {
	const char *name;
	uint8_t mask, header, index_mask;
} forms[] = {
	[SPE_BAD] = { "bad", 0, 0, 0 },
	[SPE_CUT] = { "cut", 0, 0, 0 },
	[SPE_PADDING] = { "padding", 0xff, 0x00, 0 },
	[SPE_END] = { "end", 0xff, 0x01, 0 },
	[SPE_TIMESTAMP] = { "timestamp", 0xff, 0x71, 0 },
	[SPE_EVENTS] = { "events", 0xcf, 0x42, 0 },
	[SPE_SOURCE] = { "source", 0xcf, 0x43, 0 },
	[SPE_CONTEXT] = { "context", 0xfc, 0x64, 3 },
	[SPE_OPERATION] = { "operation", 0xfc, 0x48, 3 },
	[SPE_ADDRESS] = { "address", 0xf8, 0xb0, 7 },
	[SPE_COUNTER] = { "counter", 0xf8, 0x98, 7 },
};

const char *spe_packet_name(enum spe_type type)
{
	return forms[type].name;
}

struct spe_packet spe_read_packet(const uint8_t *at, const uint8_t *end)
{
	unsigned extension = (*at & 0xfc) == 0x20; /* a first byte with more bits of the index */
	unsigned header = at[extension], bytes = 1U << (header >> 4 & 3);
	struct spe_packet packet = { .type = SPE_COUNTER };

	while (packet.type > SPE_CUT &&
	       (header & forms[packet.type].mask) != forms[packet.type].header)
		packet.type--;
	if (packet.type == SPE_CUT ||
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
