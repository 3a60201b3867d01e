/* The backend for ETMv3 and PTM, which OpenCSD alone reads. A run is never cut into units. */
#pragma once

#include "decoder/backends/account.h"

extern const struct backend etm3_backend;
