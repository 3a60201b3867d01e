/* A CR3 filter ends tracing at a `mov cr3`, which is no branch. perf never sets one. */
#pragma once

#include "decoder/backends/pt/decoder.h"

/* A PIP has come: tracing outlives one more of the writes ahead. */
void pt_note_cr3_write(struct pt_decoder *decoder);

/* For a TIP.PGD: the address after the first write ahead that has no PIP, or 0. */
uint64_t pt_cr3_exit(struct pt_decoder *decoder);

/* No more packets come: run the writes that have had their PIP. */
void pt_run_cr3_writes(struct pt_decoder *decoder);
