/* Where records begin and end in a file, and where they begin again after damage. */
#pragma once

#include "formats/read/perf/file_view.h"
#include "formats/read/perf/record.h"

/* A stretch of a file that holds records. Check view.failed after using it. */
struct record_area {
	struct file_view view;
	uint64_t end;
	bool swapped;
};

enum bounds_state {
	BOUNDS_WHOLE,
	BOUNDS_PAST_END, /* the area ends inside the header, the record or its payload */
	BOUNDS_IMPOSSIBLE,
};

struct record_bounds {
	enum bounds_state state;
	struct record_header header;
	uint64_t start, end; /* the end is that of the payload, if there is one */
};

/* Does not move the view. */
struct record_bounds bounds_at(struct record_area *area, uint64_t offset);

/* The first offset from @from and below @limit where sound records begin, or else @limit. */
uint64_t find_sound_record(struct record_area *area, uint64_t from, uint64_t limit);
