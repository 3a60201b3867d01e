#include "formats/write/merge/readers.h"

static size_t count_of(const char *text, char wanted)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == wanted;
	return count;
}

/* A folded stack begins with a thread's name, which can be anything. */
enum auxflow_format format_of_line(const char *line)
{
	if (!line || !line[strspn(line, "0123456789\n")])
		return AUXFLOW_FORMAT_AUTOFDO;
	if (strchr(line, ';'))
		return AUXFLOW_FORMAT_FOLDED;
	if (!strncmp(line, "TN:", 3) || !strncmp(line, "SF:", 3))
		return AUXFLOW_FORMAT_LCOV;
	if ((*line == 'F' || *line == 'B') && line[1] == ' ' && count_of(line, ' ') > 1)
		return AUXFLOW_FORMAT_BOLT;
	return AUXFLOW_FORMAT_FOLDED;
}
