/* The SPE backend. It gives samples and no flow. Only the start of a fragment is a sync point. */
#pragma once

#include "decoder/backends/account.h"

extern const struct backend spe_backend;
