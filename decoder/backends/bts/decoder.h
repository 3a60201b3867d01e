/* The BTS backend. All between two records ran straight, and each record is a sync point. */
#pragma once

#include "decoder/backends/account.h"

extern const struct backend bts_backend;
