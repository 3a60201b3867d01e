#include "temporary_folder.h"

#include <ftw.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "output_file.h"

static _Atomic(char *) folder;

static bool may_be_archive(const char *path)
{
	struct stat status;

	return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) ||
	       auxflow_is_archive(path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	remove(path);
	return 0;
}

static void remove_folder(void)
{
	char moved[PATH_MAX];

	if (!folder)
		return;
	/* Under another name, no thread can add to it. */
	snprintf(moved, sizeof moved, "%s.gone", folder);
	nftw(rename(folder, moved) == 0 ? moved : folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void temporary_folder_guard(const char *path)
{
	if (folder || !may_be_archive(path))
		return;
	const char *parent = getenv("TMPDIR");
	char *made = format_string("%s/auxflow-XXXXXX", parent && *parent ? parent : "/tmp");

	output_files_guard();
	output_files_also_remove(remove_folder);
	/* If it cannot be made, the library says so when it needs one. */
	if (mkdtemp(made) && setenv("TMPDIR", made, 1) == 0)
		folder = made;
	else
		free(made);
}
