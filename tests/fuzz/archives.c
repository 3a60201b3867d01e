/* The input is an archive of a capture, and of code. Nothing may be left, inside or outside. */
#include "formats/read/reader.h"
#include "tests/fuzz/target.h"

#include <ftw.h>
#include <limits.h>

static char temporary[PATH_MAX];

static int check_link(const char *path, const struct stat *status, int type, struct FTW *place)
{
	char target[PATH_MAX];

	(void)status, (void)place;
	if (type == FTW_SL && realpath(path, target))
		require(!strncmp(target, temporary, strlen(temporary)));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);
	struct auxflow_error error = { 0 };
	struct capture capture = { 0 };

	strcpy(temporary, "/dev/shm/auxflow-fuzz-XXXXXX");
	require(mkdtemp(temporary) && !setenv("TMPDIR", temporary, 1));
	if (auxflow_is_archive(file.path)) {
		bool may_be_capture = auxflow_is_capture(file.path);
		struct auxflow_code *code =
			auxflow_code_create((const char *[]){ file.path }, 1, &error);

		if (!code)
			require_explained(&error);
		if (read_input(&capture, file.path, &(struct auxflow_input){ 0 }, &error))
			require(may_be_capture);
		else
			require_explained(&error);
		nftw(temporary, check_link, 16, FTW_PHYS);
		capture_deinit(&capture);
		auxflow_code_release(code);
	}
	require(!rmdir(temporary));
	close(file.fd);
	return 0;
}
