/* What the user is told on standard error, and the exit codes. */
#pragma once

#include "auxflow.h"
#include "util.h"

enum exit_code {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_USAGE,
	EXIT_FOUND, /* by --strict or verify */
};

/* Print one line. All of it is escaped, so names from a capture may be passed as they are. */
PRINTF_LIKE(1, 2) void message(const char *format, ...);

/* Print one line of a list that follows a message. */
PRINTF_LIKE(1, 2) void message_detail(const char *format, ...);

/* Fill in @error and give false, for `return fail(...)`. */
#define fail(error, ...) (set_error(error, __VA_ARGS__), false)
PRINTF_LIKE(3, 4)
void set_error(struct auxflow_error *error, enum auxflow_status status, const char *format, ...);

/* Print @error, unless it only says that the output's reader went away. */
enum exit_code report_error(const struct auxflow_error *error);

/* Like auxflow_escape(), into a string that the caller frees. */
char *escaped(const char *name, enum auxflow_syntax syntax);

/* Keep messages back from now on, and print them at the release. No other thread may run then. */
void hold_messages(void);
void release_messages(void);
