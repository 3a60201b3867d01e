/* The trace from one PSB to the next, in a form that libipt reads correctly. */
#pragma once

#include "decoder/backends/pt/decoder.h"

enum {
	HARDWARE_STACK_SIZE = 64,
	/* Free bytes before the trace, for libipt_input_restart(). */
	INPUT_HEADROOM = 32 + 9 * (HARDWARE_STACK_SIZE + 1),
	INDIRECT_CALL_SIZE = 2,
};

struct libipt_input {
	uint8_t *bytes; /* from the headroom on; the caller frees them */
	size_t size; /* of the trace, up to the next PSB, a bad packet or the end of the sequence */
	bool has_end_ip;
	uint64_t end_ip; /* where the next PSB says that the flow is */

	/* The packets that the flow has used. libipt reads ahead, and does not tell. */
	struct pt_reader reader;
	size_t used;
	unsigned bits_left, deferred_tips;
	bool is_lost; /* they did not fit the flow */
};

/* From the decoder's last PSB. False if the bytes are too many, or no longer in the window. */
bool libipt_input_init(struct libipt_input *input, struct pt_decoder *decoder);

/* The flow takes a decision, or the address of an indirect branch or an interrupt. */
void libipt_input_take_bit(struct libipt_input *input);
void libipt_input_take_tip(struct libipt_input *input);
/* The flow goes on after the next packet of @type, a PGE or an OVF. */
void libipt_input_skip_to(struct libipt_input *input, enum pt_type type);

enum return_form {
	RETURN_COMPRESSED,
	RETURN_BY_TIP,
	RETURN_UNKNOWN
};

enum return_form libipt_input_take_return(struct libipt_input *input);

/*
 * After RETURN_BY_TIP: overwrite what was used with a PSB+ and the trace of one indirect call
 * before each of the @count return addresses. The last goes to the TIP's target. Returns the PSB's
 * offset.
 */
size_t libipt_input_restart(struct libipt_input *input, enum isa isa, const uint64_t *returns,
			    unsigned count);
