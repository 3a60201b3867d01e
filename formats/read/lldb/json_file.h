/* A JSON file, read by cJSON. The first value that is missing or wrong fails the whole. */
#pragma once

#include "decoder/base/error.h"
#include "decoder/base/lazy_library.h"

#include <cjson/cJSON.h>

enum {
	MAX_JSON_SIZE = 16 << 20
};

struct json_api {
	LAZY_POINTER(cJSON_Parse);
	LAZY_POINTER(cJSON_Delete);
	LAZY_POINTER(cJSON_GetObjectItemCaseSensitive);
};

struct json_file {
	const char *path;
	struct auxflow_error *error;
	bool failed;
	cJSON *root;
	struct lazy_library library;
	struct json_api api;
};

/* The text of a file of up to MAX_JSON_SIZE bytes, to be freed. NULL with errno set. */
char *json_file_text(const char *path);

/* Close it after a failure too. */
bool json_file_open(struct json_file *file, const char *path, struct auxflow_error *error);
void json_file_close(struct json_file *file);

/* These take the member @key of @object, and give NULL or 0 once the file has failed. */
bool json_has(const struct json_file *file, const cJSON *object, const char *key);
const cJSON *json_member(struct json_file *file, const cJSON *object, const char *key, int type);
const char *json_text(struct json_file *file, const cJSON *object, const char *key);
/* Also a string of decimal or hex digits. */
uint64_t json_number(struct json_file *file, const cJSON *object, const char *key, uint64_t most);
/* The first of a list of objects, which may be absent. */
const cJSON *json_first(struct json_file *file, const cJSON *object, const char *key);

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare */
#define for_each_item(item, file, object, key) \
	for (const cJSON *item = json_first(file, object, key); item; item = item->next)
/* NOLINTEND(bugprone-macro-parentheses) */
