/* The fields that an event's sample_type selects. */
#pragma once

#include "formats/read/perf/record.h"

/* @fields is a part of TRAILER_FIELDS. */
void take_trailer(struct cursor *cursor, uint64_t fields, struct record_origin *origin);

void take_sample(struct cursor *body, const struct attr *attr, struct record_origin *origin,
		 struct sample_fields *sample);
