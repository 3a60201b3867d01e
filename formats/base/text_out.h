/* Output that one thread writes from start to end. A failure sticks, and is told at the end. */
#pragma once

#include "decoder/run/pass.h"
#include "formats/base/output.h"

struct text_out {
	int fd;
	bool is_kept; /* nothing is written: all stays in `buffer` */
	bool compresses, failed, has_flushed;
	byte_buffer buffer;
	struct compressor compressor;
	struct auxflow_error error;
};

/* What every export is given. */
struct export
{
	const struct auxflow_capture *capture;
	const struct auxflow_options *options;
	const struct auxflow_output *output;
	struct text_out *text;
};

/* Each format has one. NULL if it fails. */
typedef struct auxflow_summary *exporter(const struct export *export, struct auxflow_error *error);

/* Room for @size more bytes, or NULL after a failure. Give its new end to text_took(). */
char *text_room(struct text_out *text, size_t size);

static inline void text_took(struct text_out *text, const char *end)
{
	text->buffer.count = (size_t)(end - text->buffer.items);
}

void text_bytes(struct text_out *text, const void *bytes, size_t size);
PRINTF_LIKE(2, 3) void text_print(struct text_out *text, const char *format, ...);
/* A name from a capture, escaped as text. Any of @barred is written as \xNN too. */
void text_name(struct text_out *text, const char *name, const char *barred);
/* A name as a JSON string, or null for NULL. */
void text_json(struct text_out *text, const char *name);
/* Nanoseconds as seconds, or null for 0. */
void text_json_time(struct text_out *text, uint64_t time);

/* Compress what the buffer holds, if that is asked for, and write it unless it `is_kept`. */
void text_flush(struct text_out *text);

/* Write the rest, if it @is_whole, and free all. False if it is not, or if writing failed. */
bool text_end(struct text_out *text, bool is_whole, struct auxflow_error *error);
