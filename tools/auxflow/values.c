#include "values.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

/* Gives the end of the digits, or NULL if the number does not fit. */
static const char *read_digits(const char *text, uint64_t *number)
{
	for (*number = 0; isdigit((unsigned char)*text); text++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *text - '0', number))
			return NULL;
	return text;
}

bool parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
		  uint64_t *number)
{
	const char *end = read_digits(text, number);

	if (end && end != text && !*end && *number >= least && *number <= most)
		return true;
	message("%s must be a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, least,
		most, text);
	return false;
}

/* A double would lose the last digits of a time that was copied from the output. */
static const char *read_seconds(const char *text, uint64_t *nanoseconds)
{
	text = read_digits(text, nanoseconds);
	if (!text || __builtin_mul_overflow(*nanoseconds, NANOSECONDS_PER_SECOND, nanoseconds))
		return NULL;
	if (*text != '.')
		return text;
	text++;
	for (uint64_t unit = NANOSECONDS_PER_SECOND / 10; isdigit((unsigned char)*text); unit /= 10)
		if (__builtin_add_overflow(*nanoseconds, unit * (uint64_t)(*text++ - '0'),
					   nanoseconds))
			return NULL;
	return text;
}

bool parse_time_range(const char *option, const char *text, uint64_t *start, uint64_t *end)
{
	const char *comma = read_seconds(text, start);
	const char *rest = comma && *comma == ',' ? read_seconds(comma + 1, end) : NULL;

	if (!rest || *rest) {
		message("%s takes START,END in seconds, as in %s 5000.25,5000.5; '%s' is no such "
			"range",
			option, option, text);
		if (comma && !*comma)
			message_detail(
				"'%s %s,' keeps all from then on, and '%s ,%s' all up to then",
				option, text, option, text);
		return false;
	}
	if (comma[1] && (*end < *start || *end == 0)) {
		message("%s %s ends before it starts", option, text);
		return false;
	}
	return true;
}

int parse_choice(const char *option, const char *text, choice_names *names)
{
	struct suggestion suggestion = { .typed = text };

	for (size_t i = 0; names(i); i++) {
		if (strcmp(text, names(i)) == 0)
			return (int)i;
		suggestion_consider(&suggestion, names(i));
	}
	char *list = checked(strdup(names(0)));

	for (size_t i = 1; names(i); i++) {
		char *longer =
			format_string("%s%s%s", list, names(i + 1) ? ", " : " or ", names(i));

		free(list);
		list = longer;
	}
	message("%s takes %s, not '%s'", option, list, text);
	if (suggestion.best)
		message_detail("did you mean '%s'?", suggestion.best);
	free(list);
	return -1;
}

#define LONGEST_NAME 32

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* The edits from @a to @b, where swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, LONGEST_NAME), b_length = strnlen(b, LONGEST_NAME);
	size_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				edits[i][j] = i + j;
				continue;
			}
			edits[i][j] =
				smaller(smaller(edits[i - 1][j], edits[i][j - 1]) + 1,
					edits[i - 1][j - 1] +
						(tolower((unsigned char)a[i - 1]) != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				edits[i][j] = smaller(edits[i][j], edits[i - 2][j - 2] + 1);
		}
	}
	return edits[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
	size_t length = strlen(suggestion->typed);
	size_t distance = edit_distance(suggestion->typed, name);
	bool begins_name = length >= 3 && strncmp(suggestion->typed, name, length) == 0;

	if (!begins_name && distance > (length + 1) / 3)
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = name;
		suggestion->distance = distance;
	}
}
