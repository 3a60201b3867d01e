/* What becomes of each byte of a segment, and the gaps that explain it. More is in segment.h. */
#pragma once

#include "decoder/stream/segment.h"

unsigned segment_engine_charge(const struct segment *segment);
/* Why trace is missing just before @part, as far as the track tells. */
enum auxflow_cause segment_loss_before(const struct segment *segment, struct block_part part);
void segment_close_last_charge(struct segment *segment);
/* A gap before a track's first timestamp reaches back to the first traced thread on its CPU. */
void segment_date_first_gap(struct segment *segment);
