/*
 * manifest.jsonl. A run appends a line for each capture as it is done, and the last line of a
 * capture counts. At its end the run rewrites the file with one line for each. All of this
 * happens under the file's lock, so threads and shards lose no lines.
 */
#pragma once

#include "batch.h"

/* Reads what earlier runs have left. */
struct manifest *manifest_open(const struct arguments *arguments, struct auxflow_error *error);
void manifest_close(struct manifest *manifest);

/* As it was at the opening. */
const struct result *manifest_find_result(const struct manifest *manifest, uint64_t id);

/*
 * Keep other threads and runs out, and read what they have added. A file in the output folder may
 * be replaced or removed only under this lock, and only if no other capture owns it.
 */
bool manifest_lock(struct manifest *manifest, struct auxflow_error *error);
void manifest_unlock(struct manifest *manifest);

/* Gives the id of the capture that made @output, as of the opening or the last lock. */
bool manifest_find_owner(const struct manifest *manifest, const char *output, uint64_t *id);

/* Under the lock. @cause may be NULL. */
bool manifest_append(struct manifest *manifest, const struct task *task, const char *cause,
		     struct auxflow_error *error);

/* Report the first such failure. It makes manifest_finish() give false. */
void manifest_fail(struct manifest *manifest, const struct auxflow_error *error);

/* False after a message. */
bool manifest_finish(struct manifest *manifest);
