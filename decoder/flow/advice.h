#pragma once

#include "decoder/capture/capture.h"

/* auxflow_cause_advice(), but in the terms of the capture's recorder. */
const char *advice_for(const struct capture *capture, enum auxflow_cause cause);
