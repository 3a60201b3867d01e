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
static const char *read_in_units(const char *text, uint64_t unit, uint64_t *nanoseconds)
{
	text = read_digits(text, nanoseconds);
	if (!text || __builtin_mul_overflow(*nanoseconds, unit, nanoseconds))
		return NULL;
	if (*text != '.')
		return text;
	for (text++; isdigit((unsigned char)*text); text++) {
		unit /= 10;
		if (__builtin_add_overflow(*nanoseconds, unit * (uint64_t)(*text - '0'),
					   nanoseconds))
			return NULL;
	}
	return text;
}

/* Gives the end of the number and its unit, or NULL. Without a unit it is in seconds. */
static const char *read_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *name;
		uint64_t nanoseconds;
	} units[] = { { "ns", 1 },
		      { "us", 1000 },
		      { "µs", 1000 },
		      { "ms", 1000000 },
		      { "s", NANOSECONDS_PER_SECOND },
		      { "", NANOSECONDS_PER_SECOND } };
	size_t unit = 0;
	const char *name = text + strspn(text, "0123456789.");

	while (strncasecmp(name, units[unit].name, strlen(units[unit].name)) != 0)
		unit++;
	if (!isdigit((unsigned char)text[*text == '.']) ||
	    read_in_units(text, units[unit].nanoseconds, nanoseconds) != name)
		return NULL;
	return name + strlen(units[unit].name);
}

bool is_duration(const char *text, uint64_t *nanoseconds)
{
	const char *end = read_duration(text, nanoseconds);

	return end && !*end && isalpha((unsigned char)end[-1]);
}

/* Gives the end of the time, or NULL. No text at all is the time 0. */
static const char *read_time(const char *text, struct time_value *time)
{
	time->is_relative = *text == '+';
	return time->is_relative ? read_duration(text + 1, &time->nanoseconds)
				 : read_in_units(text, NANOSECONDS_PER_SECOND, &time->nanoseconds);
}

bool is_time(const char *text, struct time_value *time)
{
	const char *end = read_time(text, time);

	return end && end != text && !*end;
}

bool parse_time_range(const char *option, const char *text, struct auxflow_options *options)
{
	struct time_value start, end;
	const char *comma = read_time(text, &start);
	const char *rest = comma && *comma == ',' ? read_time(comma + 1, &end) : NULL;

	if (!rest || *rest) {
		message("%s takes START,END in seconds, as in 5000.25,5000.5, or from the start of "
			"the trace, as in +1ms,+2.5ms; '%s' is no such range",
			option, text);
		if (comma && !*comma)
			message_detail(
				"'%s %s,' keeps all from then on, and '%s ,%s' all up to then",
				option, text, option, text);
		return false;
	}
	if (comma[1] &&
	    ((start.is_relative == end.is_relative && end.nanoseconds < start.nanoseconds) ||
	     (!end.is_relative && end.nanoseconds == 0))) {
		message("%s %s ends before it starts", option, text);
		return false;
	}
	options->time_start = start.nanoseconds;
	options->start_is_relative = start.is_relative;
	options->time_end = end.nanoseconds;
	options->end_is_relative = end.is_relative;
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
