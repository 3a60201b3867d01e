#include "decoder/backends/coresight/packet.h"

#define ATOMS(count, bits) ((uint32_t)(count) << 24 | (bits))
/* Three more E than the header's low bits say, then one last atom. */
#define STREAK(low, last) ATOMS((low) + 4, ((1U << ((low) + 3)) - 1) | (last) << ((low) + 3))
#define STREAKS3(low, last) STREAK(low, last), STREAK((low) + 1, last), STREAK((low) + 2, last)
#define STREAKS21(last)                                                             \
	STREAKS3(0, last), STREAKS3(3, last), STREAKS3(6, last), STREAKS3(9, last), \
		STREAKS3(12, last), STREAKS3(15, last), STREAKS3(18, last)

/* clang-format off */
const uint32_t etm_atoms[64] = {
	/* C0 */ STREAKS21(1U),
	/* D5 */ ATOMS(5, 0x00), ATOMS(5, 0x0a), ATOMS(5, 0x15),
	/* D8 */ ATOMS(2, 0), ATOMS(2, 1), ATOMS(2, 2), ATOMS(2, 3),
	/* DC */ ATOMS(4, 0xe), ATOMS(4, 0x0), ATOMS(4, 0xa), ATOMS(4, 0x5),
	/* E0 */ STREAKS21(0U),
	/* F5 */ ATOMS(5, 0x1e), ATOMS(1, 0), ATOMS(1, 1),
	/* F8 */ ATOMS(3, 0), ATOMS(3, 1), ATOMS(3, 2), ATOMS(3, 3),
	/* FC */ ATOMS(3, 4), ATOMS(3, 5), ATOMS(3, 6), ATOMS(3, 7),
};
/* clang-format on */

static const uint8_t sync_bytes[ETM_SYNC_SIZE] = { [ETM_SYNC_SIZE - 1] = 0x80 };

const char *etm_packet_name(enum etm_type type)
{
	static const char *const names[] = {
#define X(identifier, name) name,
		ETM_PACKETS(X)
#undef X
	};

	return names[type];
}

const uint8_t *etm_find_sync(const uint8_t *at, const uint8_t *end)
{
	return memmem(at, (size_t)(end - at), sync_bytes, ETM_SYNC_SIZE);
}

/* One packet being read. It may run past the end of the trace, into the padding. */
struct packet_bytes {
	struct etm_reader *reader;
	const uint8_t *at;
	struct etm_packet packet;
};

static uint64_t take_bytes(struct packet_bytes *reading, unsigned count)
{
	uint64_t value = load64(reading->at);

	reading->at += count;
	return count < 8 ? value & low_bits(8 * count) : value;
}

static uint32_t take_varint(struct packet_bytes *reading)
{
	enum {
		LONGEST = 5
	};
	uint32_t value = 0;

	for (unsigned i = 0; i < LONGEST; i++) {
		uint8_t byte = *reading->at++;

		value |= (byte & 0x7fU) << 7 * i;
		if (!(byte & 0x80))
			return value;
	}
	reading->packet.type = ETM_BAD;
	return 0;
}

enum address_form {
	FORM_MATCH,
	FORM_SHORT,
	FORM_32,
	FORM_64
};

/* @variant is the history entry for a match, and else whether the address is Thumb's. */
static void take_address(struct packet_bytes *reading, enum address_form form, unsigned variant)
{
	uint64_t *history = reading->reader->history, address;
	uint64_t replaced = form == FORM_64 ? UINT64_MAX : UINT32_MAX;

	if (form == FORM_MATCH) {
		address = history[variant];
	} else {
		unsigned size = form == FORM_SHORT ? 1U + (*reading->at >> 7)
				: form == FORM_32  ? 4
						   : 8;
		uint64_t payload = take_bytes(reading, size);

		if (form == FORM_SHORT)
			replaced = low_bits(8 * size);
		if (variant)
			address = etm_thumb_address(payload, history[0], replaced);
		else if (form == FORM_SHORT)
			address = etm_short_address(payload, history[0]);
		else
			address = etm_long_address(payload, history[0], replaced);
	}
	history[2] = history[1];
	history[1] = history[0];
	history[0] = address;
	reading->packet.has_address = true;
	reading->packet.is_thumb = address & 1;
	reading->packet.address = address & ~UINT64_C(1);
}

static void take_context(struct packet_bytes *reading)
{
	uint32_t idr2 = reading->reader->setup->idr2;
	struct etm_packet *packet = &reading->packet;
	uint8_t info = *reading->at++;

	packet->has_context = true;
	packet->exception_level = info & 3;
	packet->is_aarch64 = info & 0x10;
	reading->reader->is_aarch32 = !packet->is_aarch64;
	packet->has_vmid = info & 0x40;
	packet->has_context_id = info & 0x80;
	if (packet->has_vmid)
		packet->vmid = (uint32_t)take_bytes(reading, MIN(idr2 >> 10 & 31, 4));
	if (packet->has_context_id)
		packet->context_id = (uint32_t)take_bytes(reading, MIN(idr2 >> 5 & 31, 4));
}

/* In AArch32, a 32-bit address is whole: it takes no upper half from a 64-bit kernel's. */
static void end_32_bit_address(struct packet_bytes *reading)
{
	if (!reading->reader->is_aarch32)
		return;
	reading->reader->history[0] &= UINT32_MAX;
	reading->packet.address &= UINT32_MAX;
}

/* False if @header is none of the target address packets. */
static bool take_target(struct packet_bytes *reading, unsigned header)
{
	switch (header) {
	case 0x82:
	case 0x83:
	case 0x85:
	case 0x86:
		take_address(reading, header < 0x85 ? FORM_32 : FORM_64,
			     header == 0x83 || header == 0x86);
		take_context(reading);
		if (header < 0x85)
			end_32_bit_address(reading);
		return true;
	case HEADER_MATCH ... HEADER_MATCH + 2:
		take_address(reading, FORM_MATCH, header - HEADER_MATCH);
		return true;
	case HEADER_SHORT ... HEADER_SHORT + 1:
		take_address(reading, FORM_SHORT, header - HEADER_SHORT);
		return true;
	case HEADER_LONG_32 ... HEADER_LONG_32 + 1:
		take_address(reading, FORM_32, header - HEADER_LONG_32);
		end_32_bit_address(reading);
		return true;
	case HEADER_LONG_64 ... HEADER_LONG_64 + 1:
		take_address(reading, FORM_64, header - HEADER_LONG_64);
		return true;
	default:
		return false;
	}
}

static enum etm_type read_extension(struct packet_bytes *reading, const uint8_t *start,
				    size_t available)
{
	size_t zeros = 1;

	if (start[1] == 3 || start[1] == 5)
		return *reading->at++ == 3 ? ETM_DISCARD : ETM_OVERFLOW;
	while (zeros < MIN(available, ETM_SYNC_SIZE) && !start[zeros])
		zeros++;
	if (zeros == MIN(available, ETM_SYNC_SIZE))
		return ETM_PADDING;
	if (memcmp(start, sync_bytes, ETM_SYNC_SIZE) != 0)
		return ETM_BAD;
	reading->at = start + ETM_SYNC_SIZE;
	return ETM_SYNC;
}

static enum etm_type read_info(struct packet_bytes *reading)
{
	enum {
		SECTIONS = 5,
		SPECULATION = 2,
		THRESHOLD = 3
	};
	uint32_t present = take_varint(reading), values[SECTIONS] = { 0 };

	for (unsigned i = 0; i < SECTIONS; i++)
		if (present >> i & 1)
			values[i] = take_varint(reading);
	*reading->reader = (struct etm_reader){ .setup = reading->reader->setup,
						.cycle_threshold = values[THRESHOLD] };
	reading->packet.value = values[SPECULATION];
	/* Deeper than the unit can speculate, which also crashes OpenCSD 1.3. */
	return values[SPECULATION] > reading->reader->setup->idr8 ? ETM_BAD : ETM_INFO;
}

static enum etm_type read_timestamp(struct packet_bytes *reading, bool has_cycles)
{
	reading->at = etm_update_timestamp(reading->at, &reading->reader->timestamp);
	reading->packet.value = reading->reader->timestamp;
	if (has_cycles)
		take_varint(reading);
	return ETM_TIMESTAMP;
}

static enum etm_type read_exception(struct packet_bytes *reading)
{
	enum {
		TYPE_RESET = 0,
		TYPE_TRANSACTION_FAIL = 0x18,
		ADDRESS_UNKNOWN = 0x70
	};
	uint8_t info = *reading->at++;
	unsigned type = info >> 1 & 31;

	if (info & 0x80)
		type |= (*reading->at++ & 31U) << 5;
	reading->packet.value = type;
	reading->packet.address_is_target = (info & 0x41) == 0x40;
	if (*reading->at == 0x81) {
		reading->at++;
		take_context(reading);
	}

	unsigned header = *reading->at++;

	if (header == ADDRESS_UNKNOWN) {
		uint64_t *history = reading->reader->history;

		memmove(history + 1, history, 2 * sizeof *history);
		history[0] = 0;
	} else if (!take_target(reading, header)) {
		return ETM_BAD;
	}
	if (reading->reader->setup->protocol == PROTOCOL_ETE && type == TYPE_TRANSACTION_FAIL)
		return ETM_TRANSACTION_FAIL;
	return type == TYPE_RESET || !reading->packet.has_address ? ETM_RESET : ETM_EXCEPTION;
}

static enum etm_type read_cycles(struct packet_bytes *reading, unsigned header)
{
	const struct etm_setup *setup = reading->reader->setup;
	bool commits = !(setup->idr0 >> 29 & 1);
	struct etm_packet *packet = &reading->packet;

	if (header >= 0x10) {
		packet->commits = (header >> 2 & 3) + 1;
		packet->value = header & 3;
	} else if (header <= 0x0d) {
		uint8_t byte = *reading->at++;

		packet->commits = (byte >> 4) + (header & 1 ? setup->idr8 - 15 : 1);
		packet->value = byte & 15;
	} else {
		packet->commits = commits ? take_varint(reading) : 0;
		packet->value = header & 1 ? 0 : take_varint(reading);
	}
	packet->commits *= commits;
	packet->value += header == 0x0f ? 0 : reading->reader->cycle_threshold;
	return ETM_CYCLES;
}

/* The atoms of these come first, then the cancelling, then the misprediction. */
static enum etm_type read_cancel(struct packet_bytes *reading, unsigned header)
{
	static const uint32_t atoms[] = { 0, ATOMS(1, 1), ATOMS(2, 3), ATOMS(1, 0) };
	struct etm_packet *packet = &reading->packet;
	uint32_t added = header < 0x30 ? 0 : atoms[header & (header < 0x38 ? 3 : 1)];

	packet->mispredicts = header != 0x2e;
	packet->atom_count = (uint8_t)(added >> 24);
	packet->atoms = added & 3;
	if (header < 0x30)
		packet->cancels = take_varint(reading);
	else
		packet->cancels = header < 0x38 ? header >> 2 & 1 : (header >> 1 & 3) + 2;
	return ETM_CANCEL;
}

/* The low bits pick the address's form, as they do in the headers from 0x90. */
static enum etm_type read_q(struct packet_bytes *reading, unsigned form)
{
	enum {
		NO_ADDRESS = 0xc,
		NO_COUNT = 0xf
	};

	if (form != NO_ADDRESS && form != NO_COUNT &&
	    (form > NO_ADDRESS || !take_target(reading, HEADER_MATCH | form)))
		return ETM_BAD;
	reading->packet.value = form == NO_COUNT ? 0 : take_varint(reading);
	return ETM_Q;
}

static enum etm_type read_ete_only(struct packet_bytes *reading, unsigned header)
{
	switch (header) {
	case 0x09:
		reading->packet.exception_level = *reading->at++ & 3;
		reading->packet.value = take_bytes(reading, 8);
		return ETM_INSTRUMENTATION;
	case 0x0a:
		return ETM_TRANSACTION_START;
	case 0x0b:
		return ETM_TRANSACTION_COMMIT;
	case 0xb0 ... 0xb2:
		take_address(reading, FORM_MATCH, header & 3);
		return ETM_SOURCE;
	case 0xb4 ... 0xb9:
		take_address(reading, FORM_SHORT + (header - 0xb4) / 2, header & 1);
		return ETM_SOURCE;
	default:
		return ETM_BAD;
	}
}

static enum etm_type read_any(struct packet_bytes *reading, size_t available)
{
	const uint8_t *start = reading->at;
	unsigned header = *reading->at++;
	bool is_ete = reading->reader->setup->protocol == PROTOCOL_ETE;

	switch (header) {
	case FIRST_ATOM_HEADER ... 0xff:
		reading->packet.atom_count = (uint8_t)(etm_atoms[header - FIRST_ATOM_HEADER] >> 24);
		reading->packet.atoms = etm_atoms[header - FIRST_ATOM_HEADER] & 0xffffff;
		return ETM_ATOMS;
	case 0x00:
		return read_extension(reading, start, available);
	case 0x01:
		return read_info(reading);
	case 0x02:
	case 0x03:
		return read_timestamp(reading, header & 1);
	case 0x04:
		return ETM_TRACE_ON;
	case 0x05: /* from a function in the other security state */
		return reading->reader->setup->m_profile ? ETM_EXCEPTION_RETURN : ETM_BAD;
	case 0x06:
		return read_exception(reading);
	case 0x07:
		return is_ete ? ETM_BAD : ETM_EXCEPTION_RETURN;
	case 0x0c ... 0x1f:
		return read_cycles(reading, header);
	case 0x2d:
		reading->packet.commits = take_varint(reading);
		return ETM_COMMIT;
	case 0x2e ... 0x3f:
		return read_cancel(reading, header);
	case 0x70:
		return ETM_PADDING;
	case 0x71 ... 0x7f:
		reading->packet.value = header & 15;
		return ETM_EVENT;
	case 0x81:
		take_context(reading);
		__attribute__((fallthrough));
	case 0x80:
		return ETM_CONTEXT;
	case 0x88:
		return ETM_MARKER;
	case 0xa0 ... 0xaf:
		return reading->reader->setup->idr0 >> 15 & 3 ? read_q(reading, header & 15)
							      : ETM_BAD;
	default:
		if (take_target(reading, header))
			return ETM_ADDRESS;
		return is_ete ? read_ete_only(reading, header) : ETM_BAD;
	}
}

struct etm_packet etm_read_packet(struct etm_reader *reader, const uint8_t *at, const uint8_t *end)
{
	struct packet_bytes reading = { reader, at, { .type = ETM_PADDING } };
	enum etm_type type = read_any(&reading, (size_t)(end - at));

	if (reading.at > end)
		return (struct etm_packet){ .type = ETM_CUT, .size = (uint8_t)(end - at) };
	if (type == ETM_BAD || reading.packet.type == ETM_BAD)
		return (struct etm_packet){ .type = ETM_BAD, .size = 1 };
	reading.packet.type = type;
	reading.packet.size = (uint8_t)(reading.at - at);
	return reading.packet;
}
