/* The backend for ETMv3 and PTM, which OpenCSD alone reads. A run is never cut into units. */
#pragma once

#include "decoder/stream/segment.h"

extern const struct backend etm3_backend;
