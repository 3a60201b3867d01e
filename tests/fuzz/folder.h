/* An input that stands for the files of a folder, one after the other. */
#pragma once

#include "formats/base/input.h"
#include "tests/fuzz/target.h"

#include <fcntl.h>
#include <ftw.h>

struct folder {
	char path[PATH_MAX];
};

static void put_file(const struct folder *folder, const char *name, const void *bytes, size_t size)
{
	char path[PATH_MAX];

	require(join_path(path, folder->path, name));
	for (char *slash = path + strlen(folder->path); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}

	int fd = creat(path, 0600);

	require(fd >= 0 && write_all(fd, bytes, size));
	close(fd);
}

/* @names ends with NULL. Where two separators meet, that file is left out. */
static void fill_folder(struct folder *folder, const char *const *names, const char *separator,
			const uint8_t *data, size_t size)
{
	require(join_path(folder->path, getenv("TMPDIR") ?: "/tmp", "auxflow-fuzz-XXXXXX") &&
		mkdtemp(folder->path));
	for (size_t at = 0; *names && at < size; names++) {
		const uint8_t *end = memmem(data + at, size - at, separator, strlen(separator));
		size_t length = end ? (size_t)(end - data) - at : size - at;

		if (length)
			put_file(folder, *names, data + at, length);
		at += length + strlen(separator);
	}
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void remove_folder(const struct folder *folder)
{
	require(!nftw(folder->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
}
