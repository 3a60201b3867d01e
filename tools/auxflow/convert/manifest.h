/*
 * manifest.jsonl. A run appends a line for each capture as it is done, and the last line of a
 * capture counts. At its end the run rewrites the file with one line for each. All of this
 * happens under the file's lock, so threads and shards lose no lines.
 */
#pragma once

#include "batch.h"

/* Reads what earlier runs have left. The look-ups see only that. */
struct manifest *manifest_open(const struct arguments *arguments, struct auxflow_error *error);
void manifest_close(struct manifest *manifest);

const struct result *manifest_find_result(const struct manifest *manifest, uint64_t id);
/* Gives the id of the capture that made @output. */
bool manifest_find_owner(const struct manifest *manifest, const char *output, uint64_t *id);

/* @cause may be NULL. A failure is reported once, and makes manifest_finish() give false. */
void manifest_append(struct manifest *manifest, const struct task *task, const char *cause);

/* False after a message. */
bool manifest_finish(struct manifest *manifest);
