#include "message.h"

#include <stdarg.h>
#include <stdlib.h>

#include "progress.h"

char *escaped(const char *name, enum auxflow_syntax syntax)
{
	char *text = NULL;
	size_t size;
	FILE *out = checked(open_memstream(&text, &size));

	auxflow_escape(name, syntax, out);
	fclose(out);
	return checked(text);
}

static FILE *held;
static char *held_text;
static size_t held_size;

void hold_messages(void)
{
	held = checked(open_memstream(&held_text, &held_size));
}

void release_messages(void)
{
	fclose(held);
	held = NULL;
	if (held_text)
		fputs(held_text, stderr);
	free(held_text);
}

PRINTF_LIKE(2, 0) static void print_line(const char *prefix, const char *format, va_list values)
{
	char *raw;
	int length = vasprintf(&raw, format, values);
	char *line = escaped(checked(length < 0 ? NULL : raw), AUXFLOW_TEXT);

	flockfile(stderr);
	progress_erase();
	fprintf(held ?: stderr, "%s%s\n", prefix, line);
	funlockfile(stderr);
	free(line);
	free(raw);
}

void message(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	print_line("auxflow: ", format, values);
	va_end(values);
}

void message_detail(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	print_line("  ", format, values);
	va_end(values);
}

void set_error(struct auxflow_error *error, enum auxflow_status status, const char *format, ...)
{
	va_list values;

	error->status = status;
	va_start(values, format);
	vsnprintf(error->message, sizeof error->message, format, values);
	va_end(values);
}

enum exit_code report_error(const struct auxflow_error *error)
{
	if (error->status == AUXFLOW_ERROR_STOPPED)
		return EXIT_DONE;
	message("%s", error->message);
	return error->status == AUXFLOW_ERROR_OPTION ? EXIT_USAGE : EXIT_FAILED;
}
