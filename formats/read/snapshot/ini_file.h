/* An .ini file in memory. Sections and keys may repeat, and their letter case does not matter. */
#pragma once

#include "decoder/capture/capture.h"

struct ini_entry {
	const char *key, *value;
};

struct ini_section {
	const char *name;
	VEC(struct ini_entry) entries;
};

struct ini_file {
	const char *path;
	char *text; /* what the names, keys and values point into */
	VEC(struct ini_section) sections;
};

/*
 * @ini starts with only its path, and needs ini_file_deinit() after a failure too. The file's size
 * is added to @total_size, which is limited.
 */
bool ini_file_read(struct ini_file *ini, uint64_t *total_size, struct auxflow_error *error);
void ini_file_deinit(struct ini_file *ini);

/* The first of that name, or an empty one. */
const struct ini_section *ini_section(const struct ini_file *ini, const char *name);

/* The first value of @key, or "". A register's "(address)" after its key does not count. */
const char *ini_value(const struct ini_section *section, const char *key);

/* Copies the next item of a comma-separated @list to @item. False at the end. */
bool ini_next_item(const char **list, char *item, size_t size);
