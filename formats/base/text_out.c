#include "formats/base/text_out.h"

#include "formats/base/escape.h"
#include "formats/base/numbers.h"

#include <stdarg.h>

enum {
	FULL_BYTES = 256 << 10
};

void text_flush(struct text_out *text)
{
	if (!text->failed && text->compresses && !compress_buffer(&text->compressor, &text->buffer))
		text->failed = !fail_memory(&text->error);
	if (text->failed || text->is_kept)
		return;
	text->failed = !output_write(text->fd, &text->buffer, &text->error);
	text->has_flushed = true;
	text->buffer.count = 0;
}

char *text_room(struct text_out *text, size_t size)
{
	if (!text->is_kept && text->buffer.count >= FULL_BYTES)
		text_flush(text);
	if (!text->failed && !vec_reserve(&text->buffer, size + 1))
		text->failed = !fail_memory(&text->error);
	return text->failed ? NULL : text->buffer.items + text->buffer.count;
}

void text_bytes(struct text_out *text, const void *bytes, size_t size)
{
	char *out = text_room(text, size);

	if (out)
		text_took(text, mempcpy(out, bytes, size));
}

void text_print(struct text_out *text, const char *format, ...)
{
	for (size_t room = 128;;) {
		char *out = text_room(text, room);
		va_list values;

		if (!out)
			return;
		va_start(values, format);
		int length = vsnprintf(out, room + 1, format, values);

		va_end(values);
		if (length <= (int)room) {
			text_took(text, out + MAX(length, 0));
			return;
		}
		room = (size_t)length;
	}
}

void text_name(struct text_out *text, const char *name, const char *barred)
{
	for (;;) {
		size_t length = strcspn(name, barred);
		char *out = text_room(text, escaped_size(length));

		if (out)
			text_took(text, escape(out, name, length, AUXFLOW_TEXT));
		if (!name[length])
			return;
		text_print(text, "\\x%02x", name[length]);
		name += length + 1;
	}
}

void text_json(struct text_out *text, const char *name)
{
	size_t length = strlen(name ?: "null");
	char *out = text_room(text, escaped_size(length));

	if (out)
		text_took(text,
			  name ? escape(out, name, length, AUXFLOW_JSON) : stpcpy(out, "null"));
}

void text_json_time(struct text_out *text, uint64_t time)
{
	char *out = text_room(text, LONGEST_NUMBER);

	if (out)
		text_took(text, time ? put_seconds(out, time) : stpcpy(out, "null"));
}

bool text_end(struct text_out *text, bool is_whole, struct auxflow_error *error)
{
	if (is_whole)
		text_flush(text);
	if (text->failed)
		*error = text->error;
	vec_free(&text->buffer);
	compressor_deinit(&text->compressor);
	return is_whole && !text->failed;
}
