/* Where records begin and end in a file, and where they begin again after damage. */
#pragma once

#include "formats/perf/file_view.h"
#include "formats/perf/record.h"

/* A stretch of a file that holds records. Check view.failed after using it. */
struct record_area {
	struct file_view view;
	uint64_t end;
	bool swapped;
};

enum frame_state {
	FRAME_WHOLE,
	FRAME_PAST_END, /* the area ends inside the header, the record or its payload */
	FRAME_IMPOSSIBLE,
};

struct frame {
	enum frame_state state;
	struct record_header header;
	uint64_t start, end; /* the end is that of the payload, if there is one */
};

/* Does not move the view. */
struct frame frame_at(struct record_area *area, uint64_t offset);

/* The first offset from @from and below @limit where sound records begin, or else @limit. */
uint64_t find_sound_record(struct record_area *area, uint64_t from, uint64_t limit);
