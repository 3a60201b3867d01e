#include "manifest_line.h"

#include <cjson/cJSON.h>
#include <dlfcn.h>
#include <errno.h>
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

/* Loaded for `convert` alone, because linking it would slow the start of every command. */
static struct {
	__typeof__(cJSON_Parse) *parse;
	__typeof__(cJSON_Delete) *free;
	__typeof__(cJSON_GetObjectItemCaseSensitive) *member;
} json;

bool load_manifest_parser(struct auxflow_error *error)
{
	void *library = dlopen("libcjson.so.1", RTLD_LAZY | RTLD_NODELETE);

	if (library && (json.parse = dlsym(library, "cJSON_Parse")) &&
	    (json.free = dlsym(library, "cJSON_Delete")) &&
	    (json.member = dlsym(library, "cJSON_GetObjectItemCaseSensitive")))
		return true;
	return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
		    "cJSON, which reads the manifest, cannot be loaded (%s); install libcjson1",
		    dlerror());
}

/* NULL if @text is no JSON. A line must not pass for that just because memory ran out. */
static cJSON *parse(const char *text)
{
	errno = 0;

	cJSON *root = json.parse(text);

	return errno == ENOMEM ? checked(root) : root;
}

static const char *text_of(const cJSON *object, const char *key)
{
	const cJSON *value = json.member(object, key);

	return value && value->type == cJSON_String ? value->valuestring : NULL;
}

static uint64_t count_of(const cJSON *object, const char *key)
{
	const cJSON *value = json.member(object, key);

	return value && value->type == cJSON_Number && value->valuedouble >= 0 &&
			       value->valuedouble < 0x1p64
		       ? (uint64_t)value->valuedouble
		       : 0;
}

static bool read_hash(const cJSON *object, const char *key, uint64_t *hash)
{
	const char *text = text_of(object, key) ?: "";

	*hash = strtoull(text, NULL, 16);
	return strlen(text) == 16 && strspn(text, "0123456789abcdef") == 16;
}

/* Bytes that are no UTF-8 come back from JSON as other bytes, so every name takes that way. */
uint64_t manifest_output_key(const char *output)
{
	char *text = escaped(output, AUXFLOW_JSON);
	cJSON *name = checked(parse(text));
	uint64_t key = hash_string(0, name->valuestring);

	json.free(name);
	free(text);
	return key;
}

static enum status status_of(const cJSON *root)
{
	for (enum status status = 0; status < STATUS_COUNT; status++)
		if (strcmp(text_of(root, "status") ?: "", status_names[status]) == 0)
			return status;
	return STATUS_FAILED;
}

bool parse_manifest_line(char *text, struct manifest_line *line)
{
	cJSON *root = strchr(text, '\n') ? parse(text) : NULL;
	const char *output = text_of(root, "output");

	*line = (struct manifest_line){
		.text = text,
		.output_key = output ? hash_string(0, output) : 0,
		.result = {
			.status = status_of(root),
			.instructions = count_of(root, "instructions"),
			.has_flow = output,
			.has_output = output,
			.output_bytes = count_of(root, "output_bytes"),
		},
	};
	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		line->result.gaps[cause] =
			count_of(json.member(root, "gaps_by_cause"), auxflow_cause_name(cause));

	bool is_ours =
		read_hash(root, "id", &line->id) && read_hash(root, "stamp", &line->result.stamp);

	json.free(root);
	return is_ours;
}

bool is_torn_manifest_line(const char *text)
{
	return !strchr(text, '\n') &&
	       strncmp(text, LINE_START, strnlen(text, strlen(LINE_START))) == 0;
}
