#include "capture_search.h"

#include <errno.h>
#include <fts.h>
#include <unistd.h>

#include "auxflow.h"
#include "util.h"

/* What cannot be read may be a capture, so it must not be passed over in silence. */
static bool may_be_capture(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return errno == EACCES;
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return false;
	return auxflow_is_capture(path) || (access(path, R_OK) != 0 && errno == EACCES);
}

bool is_folder_of_captures(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && !may_be_capture(path);
}

/* Links to captures count. Links to other folders are not followed, so there are no loops. */
void search_for_captures(const char *folder,
			 void (*visit)(void *context, const char *path, bool is_capture),
			 void *context)
{
	FTS *walk = checked(fts_open((char *[]){ (char *)folder, NULL },
				     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL));

	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_level == FTS_ROOTLEVEL || entry->fts_info == FTS_DP)
			continue;
		if (entry->fts_info == FTS_DNR || may_be_capture(entry->fts_path)) {
			visit(context, entry->fts_path, true);
			fts_set(walk, entry, FTS_SKIP);
		} else if (entry->fts_info != FTS_D) {
			visit(context, entry->fts_path, false);
		}
	}
	fts_close(walk);
}
