/* Whether a file on this machine is the one that a capture names. */
#pragma once

#include "decoder/code/store.h"

struct fit {
	enum auxflow_file_state state;
	const char
		*reason; /* unless it is found: the rest of a sentence that begins with its path */
};

/* By architecture and build id, and that it has code at all. */
struct fit check_identity(const struct dso *dso, const struct image *image);

/* For a file that only its path speaks for: signs that it was replaced since the recording. */
struct fit check_unchanged(const struct dso *dso, const struct image *image, const char *path);

/* NULL if no other file had its path. */
static inline const struct namesakes *namesakes_of(const struct dso *dso)
{
	return dso->file->namesakes ? &dso->capture->namesakes.items[dso->file->namesakes - 1]
				    : NULL;
}

/* For a file that has some: whether its inode, or the pages that were mapped, tell it from them. */
struct fit check_among_namesakes(const struct dso *dso, const struct image *image,
				 const char *path);

/* Takes @image for @dso if it fits, or notes it if it is the first that does not. */
bool dso_consider(struct auxflow_code *store, struct dso *dso, struct image *image,
		  const char *path, struct fit fit);

/* Says why there is no file for @dso, and what to do, unless one was found or refused. */
void dso_explain(struct auxflow_code *store, struct dso *dso, const char *reason);

/* Whether neither a build id nor the inode shows that @image is the program that ran. */
bool is_unchecked(const struct dso *dso, const struct image *image, const char *path);
/* Refuses what the trace has refuted; see run/builds.h. */
struct fit check_trials(const struct dso *dso, const struct image *image);
