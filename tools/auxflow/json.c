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
