/* What becomes of each byte of a unit, and the gaps that explain it. */
#pragma once

#include "decoder/backends/unit.h"

/* Bytes from here on are charged to @charge. */
void unit_charge(struct unit_decoder *unit, unsigned charge);

/* Bytes from here on are decoded, by the engine that the pass asked for. */
void unit_resume(struct unit_decoder *unit);

/* The sequence or the unit ends here. */
void unit_close_last_charge(struct unit_decoder *unit);

/* Raise a gap here, and charge the bytes that follow to it. The walker loses its place. */
void unit_gap(struct unit_decoder *unit, enum auxflow_cause cause, enum gap_origin origin);

/* The same for a walk that cannot go on. An empty return stack is blamed on @stack_lost_to. */
enum auxflow_cause unit_walk_failed(struct unit_decoder *unit, enum walk_result result,
				    enum auxflow_cause stack_lost_to);

/* The same for @address, where no code could be read. */
enum auxflow_cause unit_lacks_code(struct unit_decoder *unit, uint64_t address);

/* Trace goes by that cannot be used before a sync point. A gap, unless one explains it already. */
void unit_lacks_sync(struct unit_decoder *unit);

/* Pass over bytes up to @until, in search of a sync point. Zeros and @padding are no trace. */
void unit_skip(struct unit_decoder *unit, const uint8_t *until, uint8_t padding);

/* The window has come to a @loss in its track. */
void unit_pass_loss(struct unit_decoder *unit, const struct fragment *loss);

/* Why the sequence ends inside a packet: the loss that follows it, if one is known. */
enum auxflow_cause unit_cut_cause(const struct unit_decoder *unit);
