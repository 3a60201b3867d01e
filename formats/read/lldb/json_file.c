#include "formats/read/lldb/json_file.h"

#include "decoder/base/file.h"
#include "formats/base/input.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <unistd.h>

char *json_file_text(const char *path)
{
	uint64_t size;
	int fd = open_regular(path, &size);

	if (fd < 0)
		return NULL;
	errno = EFBIG;

	char *text = size <= MAX_JSON_SIZE ? calloc(size + 1, 1) : NULL;
	bool was_read = text && read_exactly(fd, text, size, 0);
	int cause = errno;

	close(fd);
	if (was_read)
		return text;
	free(text);
	errno = cause;
	return NULL;
}

/* cJSON would round them to doubles, and addresses and times need all 64 bits. */
static char *quote_long_numbers(const char *text)
{
	char *quoted = malloc(strlen(text) + strlen(text) / 8 + 1), *out = quoted;
	bool in_string = false;

	while (quoted && *text) {
		size_t digits = in_string ? 0 : strspn(text, "0123456789");
		size_t size = digits ?: 1U + (in_string && *text == '\\' && text[1]);
		bool is_long = digits > DBL_DIG;

		in_string ^= *text == '"';
		out = stpcpy(mempcpy(stpcpy(out, is_long ? "\"" : ""), text, size),
			     is_long ? "\"" : "");
		text += size;
	}
	if (quoted)
		*out = '\0';
	return quoted;
}

bool json_file_open(struct json_file *file, const char *path, struct auxflow_error *error)
{
	static const struct lazy_symbol symbols[] = {
		LAZY_SYMBOL(struct json_api, cJSON_Parse),
		LAZY_SYMBOL(struct json_api, cJSON_Delete),
		LAZY_SYMBOL(struct json_api, cJSON_GetObjectItemCaseSensitive),
	};

	*file = (struct json_file){ .path = path, .error = error };
	if (!lazy_library_load(&file->library, "libcjson.so.1", symbols, ARRAY_COUNT(symbols),
			       &file->api))
		return file->library.shortage == ENOMEM
			       ? fail_memory(error)
			       : fail(error, AUXFLOW_ERROR_UNSUPPORTED,
				      "%s, so %s cannot be read; install it", file->library.problem,
				      path);

	char *text = json_file_text(path);

	if (!text)
		return errno == EFBIG ? fail_limit(error, path, MAX_JSON_SIZE, "bytes")
				      : fail_read(error, path);
	errno = 0;

	char *quoted = quote_long_numbers(text);

	file->root = quoted ? file->api.cJSON_Parse(quoted) : NULL;

	bool lacked_memory = errno == ENOMEM;

	free(quoted);
	free(text);
	return file->root ||
	       (lacked_memory
			? fail_memory(error)
			: fail(error, AUXFLOW_ERROR_DAMAGED,
			       "%s is no valid JSON; correct it, or save the trace again", path));
}

void json_file_close(struct json_file *file)
{
	if (file->root)
		file->api.cJSON_Delete(file->root);
	lazy_library_close(&file->library);
}

static void *refuse(struct json_file *file, const char *key, const char *wanted)
{
	if (!file->failed)
		error_set(file->error, AUXFLOW_ERROR_DAMAGED,
			  "%s: \"%s\" must be %s; correct it, or save the trace again", file->path,
			  key, wanted);
	file->failed = true;
	return NULL;
}

static const cJSON *find(const struct json_file *file, const cJSON *object, const char *key)
{
	const cJSON *value =
		file->failed ? NULL : file->api.cJSON_GetObjectItemCaseSensitive(object, key);

	return value && value->type != cJSON_NULL ? value : NULL;
}

bool json_has(const struct json_file *file, const cJSON *object, const char *key)
{
	return find(file, object, key);
}

const cJSON *json_member(struct json_file *file, const cJSON *object, const char *key, int type)
{
	const cJSON *value = find(file, object, key);

	if (value && value->type == type)
		return value;
	return refuse(file, key,
		      type == cJSON_String  ? "a string"
		      : type == cJSON_Array ? "a list"
					    : "an object");
}

const char *json_text(struct json_file *file, const cJSON *object, const char *key)
{
	const cJSON *value = json_member(file, object, key, cJSON_String);

	return value ? value->valuestring : NULL;
}

uint64_t json_number(struct json_file *file, const cJSON *object, const char *key, uint64_t most)
{
	const cJSON *value = find(file, object, key);
	bool is_valid = false;
	uint64_t number = 0;

	if (value && value->type == cJSON_String) {
		const char *text = value->valuestring;
		char *end;

		errno = 0;
		number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
		is_valid = isdigit((unsigned char)*text) && !*end && !errno;
	} else if (value && value->type == cJSON_Number && value->valuedouble >= 0 &&
		   value->valuedouble < 0x1p53) {
		number = (uint64_t)value->valuedouble;
		is_valid = (double)number == value->valuedouble;
	}
	if (is_valid && number <= most)
		return number;
	refuse(file, key, is_valid ? "a smaller number" : "a whole number");
	return 0;
}

const cJSON *json_first(struct json_file *file, const cJSON *object, const char *key)
{
	const cJSON *list =
		json_has(file, object, key) ? json_member(file, object, key, cJSON_Array) : NULL;
	const cJSON *first = list ? list->child : NULL;

	for (const cJSON *item = first; item; item = item->next)
		if (item->type != cJSON_Object)
			return refuse(file, key, "a list of objects");
	return first;
}
