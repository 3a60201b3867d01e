/* Output that one thread writes from start to end. A failure sticks, and is told at the end. */
#pragma once

#include "decoder/pipeline/run.h"
#include "formats/output.h"

struct report {
	int fd;
	bool compresses, failed;
	byte_buffer text;
	struct compressor compressor;
	struct auxflow_error error;
};

/* What every export is given. */
struct export
{
	const struct auxflow_capture *capture;
	const struct auxflow_options *options;
	const struct auxflow_output *output;
	struct report *report;
};

/* Each format has one. NULL if it fails. */
typedef struct auxflow_summary *exporter(const struct export *export, struct auxflow_error *error);

/* Room for @size more bytes, or NULL after a failure. Give its new end to report_took(). */
char *report_room(struct report *report, size_t size);

static inline void report_took(struct report *report, const char *end)
{
	report->text.count = (size_t)(end - report->text.items);
}

void report_bytes(struct report *report, const void *bytes, size_t size);
PRINTF_LIKE(2, 3) void report_print(struct report *report, const char *format, ...);
/* A name from a capture, escaped as text. Any of @barred is written as \xNN too. */
void report_name(struct report *report, const char *name, const char *barred);

/* Write the rest, if it @is_whole, and free all. False if it is not, or if writing failed. */
bool report_end(struct report *report, bool is_whole, struct auxflow_error *error);

/* Gives @summary if all @went_well, and else frees it. */
struct auxflow_summary *summary_if(struct auxflow_summary *summary, bool went_well);
