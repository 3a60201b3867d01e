/* The address filter of PT, as perf writes it: "filter 0x10/0x20@/bin/a,stop 0xffff0000/0x30". */
#include "formats/read/perf/reading.h"

#include <ctype.h>

static bool take_word(const char **at, const char *word)
{
	bool found = begins_with(*at, word);

	*at += found ? strlen(word) : 0;
	return found;
}

static bool take_hex(const char **at, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**at))
		return false;
	*number = strtoull(*at, &end, 16);
	*at = end;
	return true;
}

/* All but the file. PT has no filter without a size. */
static bool take_range(const char **at, struct filter_range *range)
{
	range->stops = take_word(at, "stop ");
	return (range->stops || take_word(at, "filter ")) && take_hex(at, &range->start) &&
	       take_word(at, "/") && take_hex(at, &range->size);
}

/* Far more than any CPU has. */
enum {
	MAX_FILTER_RANGES = 64
};

bool read_address_filters(struct reading *reading, struct cursor text)
{
	struct capture *capture = reading->capture;

	for (const char *at = take_text(&text); *at; at += strspn(at, ", ")) {
		struct filter_range range = { 0 };

		if (!take_range(&at, &range) ||
		    capture->pt.filter_ranges.count == MAX_FILTER_RANGES) {
			/* Some of the ranges say nothing about what is left out. */
			vec_free(&capture->pt.filter_ranges);
			return true;
		}
		if (take_word(&at, "@")) {
			size_t length = strcspn(at, ", ");

			if (!(range.file = pool_text(&capture->strings, at, length)))
				return fail_memory(reading->error);
			at += length;
		}
		if (!vec_push(&capture->pt.filter_ranges, range))
			return fail_memory(reading->error);
	}
	return true;
}
