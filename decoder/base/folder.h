/* Walking, making and removing folders, all without memory, so that clean-up always works. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef bool entry_visitor(void *context, int folder, const char *name);

/* False if @visit gives that, or with errno set. */
bool each_entry(int folder, entry_visitor *visit, void *context);

/* Those after the first @existing bytes of @path. Gives how many. A failure shows at its use. */
unsigned make_folders_for(char *path, size_t existing);

/* It follows no link. */
void remove_tree(const char *path);

/* The files of an archive, in a temporary folder. All zero is none. */
struct unpacked_archive {
	char *temporary; /* absolute, and without links */
	char *root;      /* below that, so that what lies beside the root is ours too */
	char *archive;   /* its name, for messages */
};

/* What follows the root in @path, with its slash; or NULL if @path is elsewhere. */
const char *unpacked_member(const struct unpacked_archive *unpacked, const char *path);

/* Also removes the files. */
void unpacked_deinit(struct unpacked_archive *unpacked);
