#include "json.h"

#include <inttypes.h>

void print_json_name(const char *before, const char *name, FILE *out)
{
	fputs(before, out);
	if (name)
		auxflow_escape(name, AUXFLOW_JSON, out);
	else
		fputs("null", out);
}

/* There can be millions, and printf() would take longer than counting them did. */
static char *digits_before(char *end, uint64_t number, unsigned base)
{
	do
		*--end = "0123456789abcdef"[number % base];
	while (number /= base);
	return end;
}

void print_json_number(const char *before, uint64_t number, FILE *out)
{
	char text[24] = "";

	fputs_unlocked(before, out);
	fputs_unlocked(digits_before(text + sizeof text - 1, number, 10), out);
}

void print_json_address(const char *before, uint64_t address, FILE *out)
{
	char text[24] = { [sizeof text - 2] = '"' };
	char *start = digits_before(text + sizeof text - 2, address, 16);

	*--start = '"';
	fputs_unlocked(before, out);
	fputs_unlocked(start, out);
}

void print_json_causes(const uint64_t counts[AUXFLOW_CAUSE_COUNT], bool zeros, FILE *out)
{
	const char *separator = "";

	fputc('{', out);
	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++) {
		if (!zeros && !counts[cause])
			continue;
		fprintf(out, "%s\"%s\": %" PRIu64, separator, auxflow_cause_name(cause),
			counts[cause]);
		separator = ", ";
	}
	fputc('}', out);
}
