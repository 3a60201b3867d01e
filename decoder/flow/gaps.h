/* A gap stays open until flow resumes, so that one hole is reported once, with both its times. */
#pragma once

#include "decoder/flow/batch.h"

/* For gaps that have no place in time: after all flow. */
#define ORDER_AT_END (UINT64_MAX - 1)

struct gap_keeper {
	const struct history *history;
	bool common_clock;        /* trace times can be compared with the sideband's */
	bool every_thread_traced; /* also those without code of their own */
	bool is_open;
	struct gap open;
};

/* Make @gap part of the open one, if they are the same hole. */
bool gap_keeper_absorb(struct gap_keeper *keeper, const struct gap *gap);

/* Append the open gap to @batch. @end is zero if no flow follows. */
bool gap_keeper_close(struct gap_keeper *keeper, struct instant end, struct batch *batch);
