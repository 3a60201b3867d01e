#pragma once

#include "common/bytes.h"

/* The body of the AUXTRACE_INFO record, for Intel PT or CoreSight. */
void put_auxtrace_info(struct bytes *out);
