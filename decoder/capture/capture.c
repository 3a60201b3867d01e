#include "decoder/capture/capture.h"

#include <stdarg.h>
#include <unistd.h>

/* Damage can repeat a complaint with ever new numbers in it. */
enum {
	MAX_WARNINGS = 20
};

bool capture_warn(struct capture *capture, const char *format, ...)
{
	char text[512];
	va_list arguments;

	if (capture->warnings.count == MAX_WARNINGS)
		return true;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);

	const char *warning = pool_text(&capture->strings, text, sizeof text);

	vec_foreach (known, &capture->warnings)
		if (*known == warning)
			return true;
	return warning && vec_push(&capture->warnings, warning);
}

const char *protocol_name(enum etm_protocol protocol)
{
	static const char *const names[] = {
		[PROTOCOL_ETM3] = "ETMv3",
		[PROTOCOL_PTM] = "PTM",
		[PROTOCOL_ETM4] = "ETMv4",
		[PROTOCOL_ETE] = "ETE",
		[PROTOCOL_NO_INSTRUCTIONS] = "STM/ITM",
	};

	return names[protocol];
}

int compare_counter_uses(const void *left, const void *right)
{
	const struct counter_use *a = left, *b = right;

	return BY(cpu) ?: BY(tid) ?: BY(counter) ?: BY(moment);
}

void capture_deinit(struct capture *capture)
{
	vec_foreach (file, &capture->files)
		close(file->fd);
	unpacked_deinit(&capture->unpacked);
	vec_foreach (ring, &capture->rings) {
		vec_free(&ring->records);
		vec_free(&ring->payloads);
	}
	vec_foreach (group, &capture->namesakes) {
		vec_free(&group->files);
		vec_free(&group->ids);
	}
	vec_free(&capture->pt.filter_ranges);
	vec_free(&capture->pt.counter_uses);
	vec_free(&capture->etms);
	vec_free(&capture->files);
	vec_free(&capture->rings);
	vec_free(&capture->sideband);
	vec_free(&capture->code_files);
	vec_free(&capture->namesakes);
	vec_free(&capture->saved_symbols);
	vec_free(&capture->pokes);
	vec_free(&capture->kernel_bytes);
	vec_free(&capture->samples);
	vec_free(&capture->damage);
	vec_free(&capture->events);
	vec_free(&capture->record_counts);
	vec_free(&capture->warnings);
	string_pool_deinit(&capture->strings);
}
