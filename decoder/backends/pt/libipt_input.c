#include "decoder/backends/pt/libipt_input.h"

bool libipt_input_init(struct libipt_input *input, struct pt_decoder *decoder)
{
	static const uint8_t exstop_with_fup[] = { 0x02, 0xe2 };
	const struct window *window = &decoder->unit->window;
	const uint8_t *end = pt_load_next_psb(&decoder->unit->window),
		      *start = window_byte(window, decoder->unit->window.sync);
	struct pt_reader reader = { .overflow_can_cut_cyc = decoder->reader.overflow_can_cut_cyc };
	const uint8_t *at = start;

	*input = (struct libipt_input){ 0 };
	if (!start || !end)
		return false;
	input->bytes = calloc(INPUT_HEADROOM + (size_t)(end - start) + LONGEST_PT_PACKET, 1);
	if (!input->bytes)
		return false;

	uint8_t *copy = input->bytes + INPUT_HEADROOM;

	while (at < end) {
		struct intel_packet packet = pt_read_packet(&reader, at, end);

		if (packet.type <= PT_CUT)
			break;
		/*
		 * libipt would read PEBS items as TNT and stop at event packets, so those become
		 * padding. Their FUPs must stay, as later addresses build on them: EXSTOP takes
		 * them.
		 */
		if (packet.type == PT_OVF) /* without the CYC that it may have cut */
			memcpy(copy + (at - start) + packet.size - 2, at + packet.size - 2, 2);
		else if (packet.type < PT_BBP)
			memcpy(copy + (at - start), at, packet.size);
		else if (packet.has_ip)
			memcpy(copy + (at - start), exstop_with_fup, sizeof exstop_with_fup);
		at += packet.size;
	}
	input->size = (size_t)(at - start);
	if (at == end) {
		struct psb_statement stated = pt_peek_psb(window, end);

		input->has_end_ip = stated.has_ip;
		input->end_ip = stated.ip;
	}
	return true;
}

/* ---- Keeping step with the flow ---- */

/* The next packet that the flow has a use for, or a cut one. */
static struct intel_packet next_flow_packet(struct libipt_input *input)
{
	const uint8_t *trace = input->bytes + INPUT_HEADROOM;

	while (input->used < input->size) {
		struct intel_packet packet =
			pt_read_packet(&input->reader, trace + input->used, trace + input->size);

		input->used += packet.size;
		if (packet.type == PT_TIP && input->deferred_tips)
			input->deferred_tips--;
		else if ((packet.type > PT_TNT && packet.type <= PT_PGD) || packet.type == PT_OVF ||
			 (packet.type == PT_TNT && packet.count))
			return packet;
	}
	return (struct intel_packet){ .type = PT_CUT };
}

/* It stays unused if it ends the flow, so that libipt_input_skip_to() finds it. */
static struct intel_packet take_packet(struct libipt_input *input)
{
	struct libipt_input before = *input;
	struct intel_packet packet = next_flow_packet(input);

	if (packet.type == PT_TNT) {
		input->bits_left = packet.count;
	} else if (packet.type != PT_TIP) {
		*input = before;
		input->is_lost = true;
	}
	return packet;
}

void libipt_input_take_bit(struct libipt_input *input)
{
	if (!input->is_lost && !input->bits_left)
		input->is_lost = take_packet(input).type != PT_TNT;
	input->bits_left -= !input->is_lost;
}

void libipt_input_take_tip(struct libipt_input *input)
{
	if (!input->is_lost && (input->bits_left || take_packet(input).type == PT_TNT))
		input->deferred_tips++;
}

void libipt_input_skip_to(struct libipt_input *input, enum pt_type type)
{
	enum pt_type found;

	input->bits_left = input->deferred_tips = 0;
	while ((found = next_flow_packet(input).type) != type && found != PT_CUT)
		continue;
	input->is_lost = found == PT_CUT;
}

enum return_form libipt_input_take_return(struct libipt_input *input)
{
	if (!input->is_lost && !input->bits_left && take_packet(input).type == PT_TIP)
		return RETURN_BY_TIP;
	libipt_input_take_bit(input);
	return input->is_lost ? RETURN_UNKNOWN : RETURN_COMPRESSED;
}

static uint8_t *put_full_ip(uint8_t *at, uint8_t header, uint64_t ip)
{
	*at = header;
	return mempcpy(at + 1, &ip, sizeof ip);
}

size_t libipt_input_restart(struct libipt_input *input, enum isa isa, const uint64_t *returns,
			    unsigned count)
{
	enum {
		FULL_FUP = 0xdd,
		FULL_TIP = 0xcd
	};
	uint8_t start[INPUT_HEADROOM], *at = start;

	assert(count <= HARDWARE_STACK_SIZE);
	for (unsigned i = 0; i < PSB_SIZE / 2; i++)
		at = mempcpy(at, "\x02\x82", 2);
	at = mempcpy(at, (uint8_t[]){ 0x99, isa == ISA_X86_64 ? 1 : isa == ISA_X86_32 ? 2 : 0 }, 2);
	for (unsigned i = 0; i <= count; i++) {
		at = put_full_ip(at, i ? FULL_TIP : FULL_FUP,
				 i < count ? returns[i] - INDIRECT_CALL_SIZE
					   : input->reader.last_ip);
		if (!i)
			at = mempcpy(at, "\x02\x23", 2); /* PSBEND */
	}

	size_t size = (size_t)(at - start), offset = INPUT_HEADROOM + input->used - size;

	memcpy(input->bytes + offset, start, size);
	return offset;
}
