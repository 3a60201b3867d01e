/*
 * Where time is too coarse to tell who runs, all trace is first decoded for its edges alone. They
 * cut it into bursts, and turns.h shares those out among the slices. It is done once, when first
 * needed.
 */
#pragma once

#include "decoder/run/pass.h"

/* NULL without memory. @capture must not move. */
struct turn_source *survey_create(const struct auxflow_capture *capture);
void survey_destroy(struct turn_source *source);
