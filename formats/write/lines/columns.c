#include "formats/write/lines/columns.h"

#include <string.h>
#include <strings.h>

static const char *const field_names[FIELD_COUNT] = {
	[FIELD_TIME] = "time",
	[FIELD_CPU] = "cpu",
	[FIELD_PID] = "pid",
	[FIELD_TID] = "tid",
	[FIELD_COMM] = "comm",
	[FIELD_IP] = "ip",
	[FIELD_TO] = "to",
	[FIELD_KIND] = "kind",
	[FIELD_SYM] = "sym",
	[FIELD_TO_SYM] = "to_sym",
	[FIELD_DSO] = "dso",
	[FIELD_SRC] = "src",
	[FIELD_BYTES] = "bytes",
	[FIELD_ASM] = "asm",
	[FIELD_FUNCTION] = "function",
	[FIELD_OFFSET] = "offset",
	[FIELD_TO_FUNCTION] = "to_function",
	[FIELD_TO_OFFSET] = "to_offset",
	[FIELD_FILE] = "file",
	[FIELD_LINE] = "line",
	[FIELD_DEPTH] = "depth",
	[FIELD_INSTRUCTIONS] = "instructions",
	[FIELD_DURATION] = "duration",
	[FIELD_DETAIL] = "detail",
	[FIELD_CALL_SITE] = "call_site",
	[FIELD_ID] = "id",
	[FIELD_PARENT] = "parent",
	[FIELD_TREE] = "function",
};

/* The end of the fields that can be asked for. */
static enum field fields_end(const struct line_format *format)
{
	return format->show == AUXFLOW_SHOW_CALLS ? FIELD_TREE : FIELD_DEPTH;
}

static void add(struct line_format *format, enum field field, const char *before, int width)
{
	struct column *column = &format->columns[format->column_count++];

	*column = (struct column){ .field = field, .width = width };
	snprintf(column->before, sizeof column->before, "%s",
		 format->column_count > 1 ? before : "");
}

static void lay_out_for_people(struct line_format *format, struct known_fields known)
{
	format->for_people = true;
	if (known.time)
		add(format, FIELD_TIME, "", -14);
	if (known.cpu)
		add(format, FIELD_CPU, " ", known.time ? 4 : 5);
	add(format, FIELD_TID, " ", 5);
	if (format->show == AUXFLOW_SHOW_CALLS) {
		if (known.time)
			add(format, FIELD_DURATION, " ", 11);
		add(format, FIELD_INSTRUCTIONS, " ", 13);
		add(format, FIELD_TREE, "  ", 0);
		return;
	}
	if (format->show == AUXFLOW_SHOW_INSTRUCTIONS) {
		add(format, FIELD_IP, "  ", 12);
		add(format, FIELD_SYM, "  ", 0);
		return;
	}
	add(format, FIELD_KIND, "  ", -7);
	add(format, FIELD_SYM, " ", -28);
	add(format, FIELD_TO_SYM, " -> ", 0);
}

static bool has(const struct line_format *format, enum field field)
{
	for (unsigned i = 0; i < format->column_count; i++)
		if (format->columns[i].field == field)
			return true;
	return false;
}

static void add_for_programs(struct line_format *format, enum field field)
{
	struct column *column = &format->columns[format->column_count];

	add(format, field, format->syntax == AUXFLOW_CSV ? "," : "\t", 0);
	assert(strlen(field_names[field]) + sizeof ",\"\":" <= sizeof column->before);
	if (format->syntax == AUXFLOW_JSON)
		snprintf(column->before, sizeof column->before,
			 "%c\"%s\":", format->column_count == 1 ? '{' : ',', field_names[field]);
}

static bool fail_field(const struct line_format *format, struct auxflow_error *error,
		       const char *name, size_t length)
{
	char names[FIELD_COUNT * 16], *end = names;

	for (enum field field = 0; field < fields_end(format); field++)
		end = stpcpy(stpcpy(end, field ? "," : ""), field_names[field]);
	return fail(error, AUXFLOW_ERROR_OPTION, "there is no field '%.*s'; choose from %s",
		    (int)MIN(length, 64), name, names);
}

static bool parse_fields(struct line_format *format, const char *list, struct auxflow_error *error)
{
	static const char separators[] = ", \t\r\n";

	for (size_t length; *(list += strspn(list, separators)); list += length) {
		enum field field = 0;

		length = strcspn(list, separators);
		while (field < fields_end(format) &&
		       (strncasecmp(list, field_names[field], length) != 0 ||
			field_names[field][length]))
			field++;
		if (field == fields_end(format))
			return fail_field(format, error, list, length);
		if (has(format, field))
			return fail(error, AUXFLOW_ERROR_OPTION,
				    "the field '%s' is named twice; name it once",
				    field_names[field]);
		add_for_programs(format, field);
	}
	return format->column_count || fail_field(format, error, "", 0);
}

bool line_format_init(struct line_format *format, const struct auxflow_output *output,
		      struct known_fields known, struct auxflow_error *error)
{
	static const char *const default_fields[] = {
		[AUXFLOW_SHOW_BRANCHES] = "time,cpu,pid,tid,comm,kind,ip,to,sym,to_sym",
		[AUXFLOW_SHOW_INSTRUCTIONS] = "time,cpu,pid,tid,comm,kind,ip,sym",
		[AUXFLOW_SHOW_CALLS] =
			("time,cpu,pid,tid,comm,kind,depth,sym,instructions,duration,"
			 "detail,call_site"),
		[AUXFLOW_SHOW_GAPS] = "time,cpu,pid,tid,comm,kind",
	};

	if (output->show >= ARRAY_COUNT(default_fields) || output->syntax > AUXFLOW_JSON)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "this auxflow does not know that kind of output");
	*format = (struct line_format){ .syntax = output->syntax,
					.show = output->show,
					.time_in_ticks = known.time_in_ticks,
					.ending = output->syntax == AUXFLOW_JSON ? "}\n" : "\n" };
	if (!output->fields && output->syntax == AUXFLOW_TEXT) {
		lay_out_for_people(format, known);
		return true;
	}
	if (!parse_fields(format, output->fields ? output->fields : default_fields[output->show],
			  error))
		return false;
	/* All rows of a table have the same columns, and a gap must be able to say what it is. */
	if (output->syntax == AUXFLOW_CSV && !has(format, FIELD_KIND))
		add_for_programs(format, FIELD_KIND);
	if (output->syntax == AUXFLOW_CSV && !has(format, FIELD_DETAIL))
		add_for_programs(format, FIELD_DETAIL);
	return true;
}

static const char *title_of(const struct line_format *format, enum field field)
{
	if (!format->for_people || (field != FIELD_SYM && field != FIELD_TO_SYM))
		return field_names[field];
	if (field == FIELD_TO_SYM)
		return "to";
	return format->show == AUXFLOW_SHOW_INSTRUCTIONS ? "where" : "from";
}

char *put_heading(char *out, const struct line_format *format)
{
	if (format->for_people ? format->show == AUXFLOW_SHOW_GAPS : format->syntax != AUXFLOW_CSV)
		return out;
	for (unsigned i = 0; i < format->column_count; i++) {
		const struct column *column = &format->columns[i];
		const char *title = title_of(format, column->field);

		if (!format->for_people)
			out = stpcpy(stpcpy(out, column->before), title);
		else if (!i)
			out += sprintf(out, "# %*s", column->width + (column->width < 0 ? 2 : -2),
				       title);
		else
			out += sprintf(out, "%*s%*s", (int)strlen(column->before), "",
				       column->width, title);
	}
	return stpcpy(out, "\n");
}
