#include "decoder/base/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool each_entry(int folder, entry_visitor *visit, void *context)
{
	_Alignas(struct dirent64) char entries[1024];
	ssize_t size;

	while ((size = getdents64(folder, entries, sizeof entries)) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

			if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
			    !visit(context, folder, entry->d_name))
				return false;
			at += entry->d_reclen;
		}
	}
	return !size;
}

unsigned make_folders_for(char *path, size_t existing)
{
	unsigned made = 0;

	for (char *slash = path + existing; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		made += !mkdir(path, 0777);
		*slash = '/';
	}
	return made;
}

static bool remove_entry(void *context, int parent, const char *name)
{
	int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder >= 0) {
		each_entry(folder, remove_entry, context);
		close(folder);
	}
	unlinkat(parent, name, folder >= 0 ? AT_REMOVEDIR : 0);
	return true;
}

void remove_tree(const char *path)
{
	remove_entry(NULL, AT_FDCWD, path);
}

const char *unpacked_member(const struct unpacked_archive *unpacked, const char *path)
{
	size_t length = unpacked->root ? strlen(unpacked->root) : 0;

	return length && path && !strncmp(path, unpacked->root, length) && path[length] == '/'
		       ? path + length
		       : NULL;
}

void unpacked_deinit(struct unpacked_archive *unpacked)
{
	if (unpacked->temporary)
		remove_tree(unpacked->temporary);
	free(unpacked->temporary);
	free(unpacked->root);
	free(unpacked->archive);
	*unpacked = (struct unpacked_archive){ 0 };
}
