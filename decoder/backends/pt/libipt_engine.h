/* libipt follows the code from one PSB to the next, while the decoder keeps time and thread. */
#pragma once

#include "decoder/backends/pt/decoder.h"

bool libipt_is_available(void);

/*
 * Take over from the decoder's last PSB, leaving out the instructions that have run since. False
 * if that cannot be done.
 */
bool libipt_take_over(struct pt_decoder *decoder);

/* Go on for a while. At the next PSB it hands back, and clears `library`. */
void libipt_decode(struct pt_decoder *decoder);

void libipt_destroy(struct libipt_engine *engine);
