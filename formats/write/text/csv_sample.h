/*
 * DuckDB and its like guess a table's quoting and types from the first rows, and fail on a later
 * one that does not fit. So the first rows of a long table are held back, and made to show both.
 */
#pragma once

#include "decoder/flow/sink.h"
#include "formats/write/lines/columns.h"

struct csv_sample {
	byte_buffer rows;
	size_t row_count;
};

/* Append whole @rows, which are a zstd frame if @is_compressed. */
bool csv_sample_add(struct csv_sample *sample, const byte_buffer *rows, bool is_compressed);

bool csv_sample_is_full(const struct csv_sample *sample);

/*
 * If the sample is full, quote its first row's last cell. And where no value in a column of hex has
 * a letter that tells it from a decimal number, put a 0 before the first.
 */
bool csv_sample_finish(struct csv_sample *sample, const struct line_format *format);
