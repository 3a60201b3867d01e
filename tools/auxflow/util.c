#include "util.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

void *checked(void *allocation)
{
	if (!allocation) {
		fputs("auxflow: out of memory\n", stderr);
		exit(EXIT_FAILED);
	}
	return allocation;
}

char *format_string(const char *format, ...)
{
	va_list values;
	char *string;

	va_start(values, format);
	int length = vasprintf(&string, format, values);
	va_end(values);
	return checked(length < 0 ? NULL : string);
}

void *grow_array(void *items, size_t count, size_t item_size)
{
	/* The capacity is the next power of two, so it needs no field of its own. */
	if (count & (count - 1))
		return items;
	return checked(reallocarray(items, count ? 2 * count : 1, item_size));
}

struct short_text with_commas(uint64_t number)
{
	struct short_text result = { 0 };
	char digits[24];
	int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
	char *out = result.text;

	for (int i = 0; i < count; i++) {
		if (i && (count - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

struct short_text as_seconds(uint64_t nanoseconds)
{
	struct short_text result;

	snprintf(result.text, sizeof result.text, "%" PRIu64 ".%09" PRIu64,
		 nanoseconds / NANOSECONDS_PER_SECOND, nanoseconds % NANOSECONDS_PER_SECOND);
	return result;
}

struct short_text as_duration(uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct short_text result;
	double value = (double)nanoseconds;
	size_t unit = 0;

	while (value >= 1000 && unit + 1 < ARRAY_COUNT(units)) {
		value /= 1000;
		unit++;
	}
	snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 2 : 0, value, units[unit]);
	return result;
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool is_below(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, length) == 0 && path[length] == '/';
}

void add_shell_word(char **words, const char *prefix, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_";
	const char *quote = word[strspn(word, plain)] ? "'" : "";
	char *quoted = checked(malloc(strlen(word) * sizeof "'$'\\x00''" + 1)), *end = quoted;

	for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
		if (*at < ' ' || *at == 0x7f)
			end += sprintf(end, "'$'\\x%02x''", *at);
		else if (*at == '\'')
			end = stpcpy(end, "'\\''");
		else
			*end++ = (char)*at;
	}
	*end = '\0';

	char *more = format_string("%s %s%s%s%s", *words ?: "", prefix, quote, quoted, quote);

	free(quoted);
	free(*words);
	*words = more;
}
