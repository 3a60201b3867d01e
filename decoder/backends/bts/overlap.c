#include "decoder/backends/bts/overlap.h"

#include "decoder/backends/bts/record.h"
#include "decoder/base/file.h"

static bool same_record(const uint8_t *records, size_t a, size_t b)
{
	return !memcmp(records + a * BTS_RECORD_SIZE, records + b * BTS_RECORD_SIZE,
		       BTS_RECORD_SIZE);
}

/* Knuth-Morris-Pratt: the first @half records are the pattern, and the next the text. */
static size_t matched_at_end(const uint8_t *records, size_t half, size_t *borders)
{
	size_t matched = 0;

	borders[0] = 0;
	for (size_t i = 1; i < 2 * half; i++) {
		if (i == half)
			matched = 0;
		while (matched && !same_record(records, i, matched))
			matched = borders[matched - 1];
		matched += same_record(records, i, matched);
		if (i < half)
			borders[i] = matched;
	}
	return matched;
}

bool bts_snapshot_overlap(const struct extent *older, const struct extent *newer, uint64_t *overlap)
{
	size_t size = MIN(older->size, newer->size), count = size / BTS_RECORD_SIZE;
	uint8_t *records = malloc(2 * size + 1);
	size_t *borders = calloc(count + 1, sizeof *borders);
	bool read = records && borders &&
		    read_exactly(newer->fd, records, size, newer->file_offset) &&
		    read_exactly(older->fd, records + size, size,
				 older->file_offset + older->size - size);

	if (read)
		*overlap = matched_at_end(records, count, borders) * BTS_RECORD_SIZE;
	free(records);
	free(borders);
	return read;
}
