/*
 * Visits every sound record of a recording in file order, and every stretch that is not one.
 * A compressed or split record is followed by those inside it.
 */
#pragma once

#include "formats/read/perf/header.h"
#include "formats/read/perf/record.h"

/* Either returns false to stop the walk, and then answers for the error. */
struct visitor {
	bool (*record)(void *context, const struct record *record);
	bool (*damage)(void *context, struct damage damage); /* without a moment */
	void *context;
};

/* Adds the events and ids that records announce to @header, before it visits them. */
bool walk_records(const struct capture *capture, struct perf_header *header,
		  const struct visitor *visitor, struct auxflow_error *error);
