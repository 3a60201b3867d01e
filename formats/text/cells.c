#include "formats/text/cells.h"

#include "formats/text/escape.h"
#include "formats/text/numbers.h"

static char *put_name(char *out, const char *name)
{
	return mempcpy(out, name, strnlen(name, LONGEST_NAME));
}

char *put_location(char *out, const struct view *view, struct auxflow_code *store, uint64_t address)
{
	struct location location = view_locate(view, store, address);
	const struct code_source *source = location.source;

	if (location.symbol) {
		uint64_t offset = location.link_address - location.symbol->address;

		out = put_name(out, location.symbol->name);
		return offset ? put_hex(stpcpy(out, "+0x"), offset) : out;
	}
	/* An offset into a memory dump or anonymous memory would tell nothing. */
	if (!source || source->file->path || source->in_kernel ||
	    !strncmp(source->file->name, "//", 2))
		return put_hex(stpcpy(out, "0x"), address);

	const char *slash = strrchr(source->file->name, '/');

	out = put_name(out, slash ? slash + 1 : source->file->name);
	return put_hex(stpcpy(out, "+0x"), location.link_address);
}

static char *put_nothing(char *out, enum auxflow_syntax syntax)
{
	return stpcpy(out, syntax == AUXFLOW_JSON ? "null" : syntax == AUXFLOW_CSV ? "" : "-");
}

static char *put_bytes(char *out, const struct row *row)
{
	for (unsigned i = 0; i < row->size; i++)
		out = put_hex(put_hex(out, row->bytes[i] >> 4), row->bytes[i] & 15);
	return out;
}

/* A field that is a string in JSON. Writes nothing if the row lacks it. */
static char *put_words(char *out, enum field field, const struct row *row,
		       struct auxflow_code *store)
{
	const struct view *view = &row->context->view;
	const struct code_source *source;

	switch (field) {
	case FIELD_COMM:
		return mempcpy(out, row->context->comm, strnlen(row->context->comm, LONGEST_COMM));
	case FIELD_IP:
		return row->has_ip ? put_hex(out, row->ip) : out;
	case FIELD_TO:
		return row->has_to ? put_hex(out, row->to) : out;
	case FIELD_KIND:
		return stpcpy(out, auxflow_kind_name(row->kind));
	case FIELD_SYM:
		return row->ip ? put_location(out, view, store, row->ip) : out;
	case FIELD_TO_SYM:
		return row->has_to && row->to ? put_location(out, view, store, row->to) : out;
	case FIELD_DSO:
		source = row->ip ? view_locate(view, store, row->ip).source : NULL;
		return source ? put_name(out, source->file->name) : out;
	case FIELD_BYTES:
		return put_bytes(out, row);
	default:
		return row->detail ? put_name(out, row->detail) : out;
	}
}

static char *put_value(char *out, enum auxflow_syntax syntax, enum field field,
		       const struct row *row, struct auxflow_code *store)
{
	char words[LONGEST_NAME + 32];
	size_t length;

	switch (field) {
	case FIELD_TIME:
		return row->time ? put_seconds(out, row->time) : put_nothing(out, syntax);
	case FIELD_CPU:
		return put_decimal(out, row->context->cpu);
	case FIELD_PID:
		return put_decimal(out, row->context->pid);
	case FIELD_TID:
		return put_decimal(out, row->context->tid);
	default:
		length = (size_t)(put_words(words, field, row, store) - words);
		return length ? escape(out, words, length, syntax) : put_nothing(out, syntax);
	}
}

char *put_cell(char *out, const struct line_format *format, const struct column *column,
	       const struct row *row, struct auxflow_code *store)
{
	char *start = stpcpy(out, column->before);
	char *end = put_value(start, format->syntax, column->field, row, store);
	size_t length = (size_t)(end - start), width = (size_t)abs(column->width);

	if (length >= width)
		return end;
	if (column->width > 0)
		memmove(start + width - length, start, length);
	memset(column->width > 0 ? start : end, ' ', width - length);
	return start + width;
}
