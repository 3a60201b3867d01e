#include "decoder/backends/pt/libipt_input.h"

enum {
	MAX_PSB_PERIOD = 128 << 20
}; /* twice the longest that can be configured */

/* Load the window well past the next PSB, and return that or the end of the sequence. */
static const uint8_t *find_end(struct pt_decoder *decoder)
{
	struct window *window = &decoder->unit->window;
	uint64_t searched = unit_position(decoder->unit);

	while (searched - decoder->unit->window.sync <= MAX_PSB_PERIOD) {
		const uint8_t *found = pt_find_psb(window_byte(window, searched), window->end);

		if (found && window->end - found > WINDOW_LOOKAHEAD)
			return found;
		if (!found)
			searched = MAX(searched + PSB_SIZE, window_position(window, window->end)) -
				   PSB_SIZE;
		if (!window_extend(window))
			return window->error || !window->sequence_is_loaded ? NULL : found ?: window->end;
	}
	return NULL;
}

bool libipt_input_init(struct libipt_input *input, struct pt_decoder *decoder)
{
	static const uint8_t exstop_with_fup[] = { 0x02, 0xe2 };
	const struct window *window = &decoder->unit->window;
	const uint8_t *end = find_end(decoder),
		      *start = window_byte(window, decoder->unit->window.sync);
	struct pt_reader reader = { .overflow_can_cut_cyc = decoder->reader.overflow_can_cut_cyc };
	const uint8_t *at = start;

	*input = (struct libipt_input){ 0 };
	if (!start || !end)
		return false;
	input->bytes = calloc((size_t)(end - start), 1);
	if (!input->bytes)
		return false;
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
			memcpy(input->bytes + (at - start) + packet.size - 2, at + packet.size - 2,
			       2);
		else if (packet.type < PT_BBP)
			memcpy(input->bytes + (at - start), at, packet.size);
		else if (packet.has_ip)
			memcpy(input->bytes + (at - start), exstop_with_fup,
			       sizeof exstop_with_fup);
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
