#include "formats/write/text/csv_sample.h"

#include <zstd.h>

enum {
	/* DuckDB looks at 20,480 lines, among which is the heading. */
	SAMPLE_ROWS = 20000
};

bool csv_sample_add(struct csv_sample *sample, const byte_buffer *rows, bool is_compressed)
{
	size_t size =
		is_compressed ? ZSTD_getFrameContentSize(rows->items, rows->count) : rows->count;

	if (!size || !vec_reserve(&sample->rows, size))
		return !size;

	char *added = sample->rows.items + sample->rows.count;

	if (!is_compressed)
		memcpy(added, rows->items, size);
	else if (ZSTD_decompress(added, size, rows->items, rows->count) != size)
		return false;
	sample->rows.count += size;
	for (size_t i = 0; i < size; i++)
		sample->row_count += added[i] == '\n';
	return true;
}

bool csv_sample_is_full(const struct csv_sample *sample)
{
	return sample->row_count >= SAMPLE_ROWS;
}

/* Each row ends with a newline, and no cell holds one. */
static const char *cell_end(const char *cell)
{
	for (bool in_quotes = false; *cell != '\n' && (in_quotes || *cell != ','); cell++)
		in_quotes ^= *cell == '"';
	return cell;
}

static const char *find_cell(const char *row, unsigned column)
{
	while (column--)
		row = cell_end(row) + 1;
	return row;
}

static bool insert(byte_buffer *rows, size_t at, char character)
{
	if (!vec_reserve(rows, 1))
		return false;
	memmove(rows->items + at + 1, rows->items + at, rows->count++ - at);
	rows->items[at] = character;
	return true;
}

static bool show_hex(byte_buffer *rows, unsigned column)
{
	const char *row = rows->items, *first = NULL;

	for (size_t i = 0; i < SAMPLE_ROWS; i++, row = (const char *)rawmemchr(row, '\n') + 1) {
		const char *cell = find_cell(row, column);
		size_t length = (size_t)(cell_end(cell) - cell);

		/* 4013e0 could be a number too. */
		if (strspn(cell, "0123456789e") < length)
			return true;
		if (length && !first)
			first = cell;
	}
	return !first || insert(rows, (size_t)(first - rows->items), '0');
}

bool csv_sample_finish(struct csv_sample *sample, const struct line_format *format)
{
	byte_buffer *rows = &sample->rows;

	if (!csv_sample_is_full(sample))
		return true;
	for (unsigned i = 0; i < format->column_count; i++) {
		enum field field = format->columns[i].field;

		if ((field == FIELD_IP || field == FIELD_TO) && !show_hex(rows, i))
			return false;
	}

	const char *last = find_cell(rows->items, format->column_count - 1);
	size_t start = (size_t)(last - rows->items), end = (size_t)(cell_end(last) - rows->items);

	return *last == '"' || (insert(rows, end, '"') && insert(rows, start, '"'));
}
