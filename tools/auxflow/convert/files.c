#include "files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"

uint64_t sum_over_files(char *capture, uint64_t (*measure)(const FTSENT *file))
{
	FTS *walk = fts_open((char *[]){ capture, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	uint64_t sum = 0;

	if (!walk)
		return 0;
	for (const FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F)
			sum += measure(entry);
	fts_close(walk);
	return sum;
}

bool make_folders_above(const char *path)
{
	char *folder = checked(strdup(path));
	bool made = true;

	for (char *slash = folder; made && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		made = mkdir(folder, 0777) == 0 || errno == EEXIST;
	}
	free(folder);
	return made;
}
