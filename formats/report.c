#include "formats/report.h"

#include "decoder/pipeline/summary.h"
#include "formats/text/escape.h"

#include <stdarg.h>

enum {
	FULL_BYTES = 256 << 10
};

static void flush(struct report *report)
{
	if (report->compresses && !compress_buffer(&report->compressor, &report->text))
		report->failed = !fail_memory(&report->error);
	else
		report->failed = !output_write(report->fd, &report->text, &report->error);
	report->text.count = 0;
}

char *report_room(struct report *report, size_t size)
{
	if (!report->failed && report->text.count >= FULL_BYTES)
		flush(report);
	if (!report->failed && !vec_reserve(&report->text, size + 1))
		report->failed = !fail_memory(&report->error);
	return report->failed ? NULL : report->text.items + report->text.count;
}

void report_bytes(struct report *report, const void *bytes, size_t size)
{
	char *out = report_room(report, size);

	if (out)
		report_took(report, mempcpy(out, bytes, size));
}

void report_print(struct report *report, const char *format, ...)
{
	for (size_t room = 128;;) {
		char *out = report_room(report, room);
		va_list values;

		if (!out)
			return;
		va_start(values, format);
		int length = vsnprintf(out, room + 1, format, values);

		va_end(values);
		if (length <= (int)room) {
			report_took(report, out + MAX(length, 0));
			return;
		}
		room = (size_t)length;
	}
}

void report_name(struct report *report, const char *name, const char *barred)
{
	for (;;) {
		size_t length = strcspn(name, barred);
		char *out = report_room(report, escaped_size(length));

		if (out)
			report_took(report, escape(out, name, length, AUXFLOW_TEXT));
		if (!name[length])
			return;
		report_print(report, "\\x%02x", name[length]);
		name += length + 1;
	}
}

bool report_end(struct report *report, bool is_whole, struct auxflow_error *error)
{
	if (is_whole && !report->failed)
		flush(report);
	if (report->failed)
		*error = report->error;
	vec_free(&report->text);
	compressor_deinit(&report->compressor);
	return is_whole && !report->failed;
}

struct auxflow_summary *summary_if(struct auxflow_summary *summary, bool went_well)
{
	if (went_well)
		return summary;
	summary_destroy(summary);
	return NULL;
}
