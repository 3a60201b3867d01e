/* One line of the manifest. */
#pragma once

#include "batch.h"

struct manifest_line {
	char *text; /* with its newline */
	uint64_t id;
	uint64_t output_key;
	struct result result;
};

/* The caller frees the result. */
char *format_manifest_line(const struct task *task, const char *cause);

/* Before the functions below, and before there are other threads. */
bool load_manifest_parser(struct auxflow_error *error);

/* False if @text is torn or someone else's. `line->text` borrows it. */
bool parse_manifest_line(char *text, struct manifest_line *line);

/* Whether @text is what a machine that went down leaves: the start of a line, or zeros. */
bool is_torn_manifest_line(const char *text);

/* What `output_key` is for a line with this @output. */
uint64_t manifest_output_key(const char *output);
