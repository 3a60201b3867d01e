/* The fields that an event's sample_type selects. */
#pragma once

#include "formats/perf/record.h"

/* @fields is a part of TRAILER_FIELDS. */
void take_trailer(struct cursor *cursor, uint64_t fields, struct origin *origin);

void take_sample(struct cursor *body, const struct attr *attr, struct origin *origin,
		 struct sample_fields *sample);
