/* The trace from one PSB to the next, in a form that libipt reads correctly. */
#pragma once

#include "decoder/backends/pt/decoder.h"

struct libipt_input {
	uint8_t *bytes; /* the caller frees them */
	size_t size;    /* up to the next PSB, a bad packet or the end of the sequence */
	bool has_end_ip;
	uint64_t end_ip; /* where the next PSB says that the flow is */
};

/* From the decoder's last PSB. False if the bytes are too many, or no longer in the window. */
bool libipt_input_init(struct libipt_input *input, struct pt_decoder *decoder);
