#include "manifest_line.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "hash.h"
#include "json.h"
#include "outcome.h"

#define LINE_START "{\"input\": "

const char *const status_names[STATUS_COUNT] = {
	[STATUS_OK] = "ok",
	[STATUS_LOSSY] = "lossy",
	[STATUS_MISSING_CODE] = "missing_code",
	[STATUS_NO_TRACE] = "no_trace",
	[STATUS_FAILED] = "failed",
};

char *format_manifest_line(const struct task *task, const char *cause)
{
	const struct result *result = &task->result;
	char *text = NULL;
	size_t size;
	FILE *out = checked(open_memstream(&text, &size));

	print_json_name(LINE_START, task->input, out);
	print_json_name(", \"status\": ", status_names[result->status], out);
	print_json_name(", \"cause\": ", cause, out);
	fprintf(out, ", \"instructions\": %" PRIu64 ", \"gaps\": %" PRIu64 ", \"gaps_by_cause\": ",
		result->instructions, count_gaps(result->gaps, ALL_CAUSES));
	print_json_causes(result->gaps, false, out);
	print_json_name(", \"output\": ", result->has_output ? task->output : NULL, out);
	fprintf(out,
		", \"output_bytes\": %" PRIu64 ", \"id\": \"%016" PRIx64
		"\", \"stamp\": \"%016" PRIx64 "\"}\n",
		result->output_bytes, task->id, result->stamp);
	fclose(out);
	return checked(text);
}

/* A quote inside a string has a backslash before it, so no name can pass for a key. */
static const char *find_value(const char *text, const char *key)
{
	char pattern[48];
	int length = snprintf(pattern, sizeof pattern, "\"%s\": ", key);
	const char *found = strstr(text, pattern);

	return found ? found + length : "";
}

static uint64_t find_number(const char *text, const char *key)
{
	const char *value = find_value(text, key);

	return *value == '"' ? strtoull(value + 1, NULL, 16) : strtoull(value, NULL, 10);
}

/* The hash of the JSON string at @text, as it is written. */
static uint64_t hash_json_string(const char *text)
{
	uint64_t hash = 0;

	for (text++; *text && *text != '"'; text++) {
		if (*text == '\\' && text[1])
			hash = hash_number(hash, (unsigned char)*text++);
		hash = hash_number(hash, (unsigned char)*text);
	}
	return hash;
}

uint64_t manifest_output_key(const char *output)
{
	char *text = escaped(output, AUXFLOW_JSON);
	uint64_t key = hash_json_string(text);

	free(text);
	return key;
}

static enum status find_status(const char *text)
{
	const char *value = find_value(text, "status");

	for (enum status status = 0; *value && status < STATUS_COUNT; status++)
		if (strncmp(value + 1, status_names[status], strlen(status_names[status])) == 0)
			return status;
	return STATUS_FAILED;
}

bool parse_manifest_line(char *text, struct manifest_line *line)
{
	const char *output = find_value(text, "output");
	const char *stamp = find_value(text, "stamp");

	if (strlen(stamp) != strlen("\"0123456789abcdef\"}\n") || !strstr(stamp, "}\n"))
		return false;
	*line = (struct manifest_line){
		.text = text,
		.id = find_number(text, "id"),
		.output_key = *output == '"' ? hash_json_string(output) : 0,
		.result = {
			.status = find_status(text),
			.instructions = find_number(text, "instructions"),
			.has_flow = *output == '"',
			.has_output = *output == '"',
			.output_bytes = find_number(text, "output_bytes"),
			.stamp = find_number(text, "stamp"),
		},
	};
	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		line->result.gaps[cause] = find_number(text, auxflow_cause_name(cause));
	return true;
}

bool is_torn_manifest_line(const char *text)
{
	return !strchr(text, '\n') &&
	       strncmp(text, LINE_START, strnlen(text, strlen(LINE_START))) == 0;
}
