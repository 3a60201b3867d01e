/* What becomes of each byte of a segment, and the gaps that explain it. More is in segment.h. */
#pragma once

#include "decoder/backends/unit.h"

unsigned unit_engine_charge(const struct unit_decoder *unit);
/* Why trace is missing just before @part, as far as the track tells. */
enum auxflow_cause unit_loss_before(const struct unit_decoder *unit, struct block_part part);
void unit_close_last_charge(struct unit_decoder *unit);
/* A gap before a track's first timestamp reaches back to the first traced thread on its CPU. */
void unit_date_first_gap(struct unit_decoder *unit);
