/* Intel BTS writes one record for each taken branch, interrupt or exception. */
#pragma once

#include "decoder/base/bytes.h"

enum {
	BTS_RECORD_SIZE = 24
};

/* Both are 0 in padding. */
struct bts_record {
	uint64_t from, to;
};

static inline struct bts_record bts_read_record(const uint8_t *at)
{
	return (struct bts_record){ load64(at), load64(at + 8) };
}
