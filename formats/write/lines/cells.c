#include "formats/write/lines/cells.h"

#include "decoder/calls/functions.h"
#include "decoder/code/dwarf/source_lines.h"
#include "decoder/code/isa/disassembly.h"
#include "formats/base/escape.h"
#include "formats/base/numbers.h"
#include "formats/base/padding.h"

static char *put_name(char *out, const char *name)
{
	return mempcpy(out, name, strnlen(name, LONGEST_NAME));
}

char *put_location(char *out, const struct view *view, struct auxflow_code *store, uint64_t address)
{
	struct location location = view_locate(view, store, address);
	const char *file = location_file(&location);

	if (location.symbol && location.symbol->name) {
		uint64_t offset = location.link_address - location.symbol->address;

		out = put_name(out, symbol_name(store, location.symbol, location.dso->file->name));
		return offset ? put_hex(stpcpy(out, "+0x"), offset) : out;
	}
	if (file)
		out = stpcpy(put_name(out, file), "+");
	return put_hex(stpcpy(out, "0x"), file ? location.link_address : address);
}

/* Where a row comes from, or where it goes. */
static struct location locate(const struct row *row, bool is_target, struct auxflow_code *store)
{
	uint64_t address = !is_target ? row->ip : row->has_to ? row->to : 0;

	return address ? view_locate(&row->context->view, store, address) : (struct location){ 0 };
}

static char *put_function(char *out, struct location location, struct auxflow_code *store)
{
	return location.symbol ? put_name(out, symbol_name(store, location.symbol,
							   location.dso->file->name))
			       : out;
}

static size_t find_lines(const struct row *row, struct auxflow_code *store,
			 struct source_line *lines, size_t capacity)
{
	struct location location = locate(row, false, store);
	struct image *image = location.dso ? location.dso->image : NULL;

	return image ? source_lines_at(store, image, location.link_address, lines, capacity) : 0;
}

static size_t path_length(const struct source_line *line)
{
	return (line->folder ? strlen(line->folder) + 1 : 0) + strlen(line->file);
}

static char *put_path(char *out, const struct source_line *line)
{
	if (line->folder)
		out = stpcpy(stpcpy(out, line->folder), "/");
	return stpcpy(out, line->file);
}

static char *put_source(char *out, const struct row *row, struct auxflow_code *store)
{
	enum {
		MOST_INLINED = 16,
		WORDS_BETWEEN = 32
	};
	struct source_line lines[MOST_INLINED];
	size_t count = find_lines(row, store, lines, MOST_INLINED);
	const char *limit = out + LONGEST_NAME - WORDS_BETWEEN;

	for (const struct source_line *line = lines; line < lines + count; line++) {
		if (path_length(line) > (size_t)MAX(limit - out, 0))
			break;
		out = put_path(stpcpy(out, line > lines ? " inlined at " : ""), line);
		out = put_decimal(stpcpy(out, ":"), line->line);
	}
	return out;
}

/* A branch's target is named: that in the code, or else the one that it went to. */
static char *put_instruction(char *out, const struct row *row, struct auxflow_code *store)
{
	if (!row->bytes)
		return out;

	struct instruction instruction = instruction_decode(row->isa, row->bytes, row->size);

	if (isa_is_thumb(row->isa))
		instruction = thumb_in_place(instruction, row->bytes, 0, row->ip);

	uint64_t target =
		instruction.control <= CONTROL_CALL
			? row->ip + instruction.size + (uint64_t)(int64_t)instruction.displacement
		: row->has_to ? row->to
			      : 0;

	out = put_assembly(out, store, row->isa, row->bytes, row->size, row->before, row->ip);
	if (target)
		out = stpcpy(put_location(stpcpy(out, " <"), &row->context->view, store, target),
			     ">");
	return out;
}

static char *put_tree(char *out, const struct row *row)
{
	enum {
		DEEPEST_INDENT = 40
	};
	size_t indent = 2 * MIN(row->call.depth, DEEPEST_INDENT);
	bool closes = row->kind == AUXFLOW_KIND_RETURN && !row->call.is_leaf;

	out = put_spaces(out, indent);
	if (row->call.depth > DEEPEST_INDENT)
		out = stpcpy(put_decimal(stpcpy(out, "["), (int64_t)row->call.depth), "] ");
	out = put_name(stpcpy(out, closes ? "} " : ""), row->call.function);
	out = stpcpy(out, row->kind == AUXFLOW_KIND_CALL ? " {" : "");
	return row->detail ? stpcpy(stpcpy(stpcpy(out, "  ("), row->detail), ")") : out;
}

/* Such as "12.345 us": three digits after the point, in the unit that suits. */
static char *put_duration(char *out, uint64_t nanoseconds)
{
	static const char *const units[] = { " us", " ms", " s " };
	unsigned unit = 0;

	if (nanoseconds < 1000)
		return stpcpy(put_decimal(out, (int64_t)nanoseconds), " ns");
	for (; nanoseconds >= 1000000 && unit + 1 < ARRAY_COUNT(units); unit++)
		nanoseconds /= 1000;
	out = put_decimal(out, (int64_t)(nanoseconds / 1000));
	put_decimal(out, (int64_t)(1000 + nanoseconds % 1000));
	*out = '.';
	return stpcpy(out + 4, units[unit]);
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
	const struct dso *dso;
	struct source_line line;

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
		if (row->call.function)
			return put_name(out, row->call.function);
		return row->ip ? put_location(out, view, store, row->ip) : out;
	case FIELD_TO_SYM:
		return row->has_to && row->to ? put_location(out, view, store, row->to) : out;
	case FIELD_DSO:
		dso = locate(row, false, store).dso;
		return dso ? put_name(out, dso->file->name) : out;
	case FIELD_SRC:
		return put_source(out, row, store);
	case FIELD_FUNCTION:
		if (row->call.function)
			return put_name(out, row->call.function);
		return put_function(out, locate(row, false, store), store);
	case FIELD_TO_FUNCTION:
		return put_function(out, locate(row, true, store), store);
	case FIELD_FILE:
		return find_lines(row, store, &line, 1) && path_length(&line) < LONGEST_NAME
			       ? put_path(out, &line)
			       : out;
	case FIELD_ASM:
		return put_instruction(out, row, store);
	case FIELD_CALL_SITE:
		return row->call.site ? put_name(out, row->call.site) : out;
	case FIELD_TREE:
		return put_tree(out, row);
	case FIELD_BYTES:
		return put_bytes(out, row);
	default:
		return row->detail ? put_name(out, row->detail) : out;
	}
}

/* Of the call that the row ends. */
static char *put_measure(char *out, const struct line_format *format, enum field field,
			 const struct row *row)
{
	if (row->kind != AUXFLOW_KIND_RETURN ||
	    (field == FIELD_DURATION && !row->call.has_duration))
		return format->for_people ? out : put_nothing(out, format->syntax);
	if (field == FIELD_INSTRUCTIONS)
		return put_decimal(out, (int64_t)row->call.instructions);
	if (format->for_people && format->time_in_ticks)
		return stpcpy(put_decimal(out, (int64_t)row->call.duration), " ticks");
	return format->for_people ? put_duration(out, row->call.duration)
				  : put_seconds(out, row->call.duration);
}

static char *put_value(char *out, const struct line_format *format, enum field field,
		       const struct row *row, struct auxflow_code *store)
{
	enum auxflow_syntax syntax = format->syntax;
	char words[LONGEST_WORDS];
	struct location location;
	struct source_line line;
	size_t length;

	switch (field) {
	case FIELD_TIME:
		return row->time ? put_seconds(out, row->time) : put_nothing(out, syntax);
	case FIELD_DEPTH:
		return row->call.function ? put_decimal(out, (int64_t)row->call.depth)
					  : put_nothing(out, syntax);
	case FIELD_ID:
		return row->call.id ? put_unsigned(out, row->call.id) : put_nothing(out, syntax);
	case FIELD_PARENT:
		return row->call.parent ? put_unsigned(out, row->call.parent)
					: put_nothing(out, syntax);
	case FIELD_DURATION:
	case FIELD_INSTRUCTIONS:
		return put_measure(out, format, field, row);
	case FIELD_OFFSET:
	case FIELD_TO_OFFSET:
		location = locate(row, field == FIELD_TO_OFFSET, store);
		return location.symbol ? put_decimal(out, (int64_t)(location.link_address -
								    location.symbol->address))
				       : put_nothing(out, syntax);
	case FIELD_LINE:
		return find_lines(row, store, &line, 1) ? put_decimal(out, line.line)
							: put_nothing(out, syntax);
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
	char *end = put_value(start, format, column->field, row, store);

	/* Only an event's line may begin with #, whatever a thread or a function is called. */
	if (column == format->columns && format->syntax == AUXFLOW_TEXT && end > start &&
	    *start == '#') {
		static const char escaped[] = { '\\', 'x', '2', '3' };

		memmove(start + sizeof escaped, start + 1, (size_t)(end - start - 1));
		memcpy(start, escaped, sizeof escaped);
		end += sizeof escaped - 1;
	}
	return column->width > 0 ? align_right(start, end, (size_t)column->width)
				 : align_left(start, end, (size_t)-column->width);
}
