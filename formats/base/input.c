#include "formats/base/input.h"

#include "decoder/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

bool join_path(char path[PATH_MAX], const char *folder, const char *name)
{
	if (name[0] == '/')
		folder = "";

	size_t length = strlen(folder);
	const char *slash = length && folder[length - 1] != '/' ? "/" : "";

	if (snprintf(path, PATH_MAX, "%s%s%s", folder, slash, name) < PATH_MAX)
		return true;
	errno = ENAMETOOLONG;
	return false;
}

int open_regular(const char *path, uint64_t *size)
{
	struct stat status;

	/* Look first: merely opening a FIFO or a device has effects. */
	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
		return -1;
	}
	*size = (uint64_t)status.st_size;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool add_file(struct capture *capture, struct trace_file file, struct auxflow_error *error)
{
	if (vec_push(&capture->files, file))
		return true;
	close(file.fd);
	return fail_memory(error);
}

bool add_path(struct capture *capture, const char *path, enum file_content content,
	      struct auxflow_error *error)
{
	struct trace_file file = { .content = content };

	if (!intern(capture, path, &file.name, error))
		return false;
	file.fd = open_regular(path, &file.size);
	return file.fd < 0 ? fail_read(error, path) : add_file(capture, file, error);
}

const char *temporary_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

void explain_spool(struct auxflow_error *error, const char *name)
{
	if (errno == ENOMEM || errno == EMFILE) {
		explain_errno(error, name);
		return;
	}
	error_set(error, AUXFLOW_ERROR_READ,
		  "%s needs a temporary file in %s: %s; set TMPDIR to a folder with room", name,
		  temporary_folder(), strerror(errno));
}

bool add_spool(struct capture *capture, enum file_content content, struct auxflow_error *error)
{
	char path[PATH_MAX];
	struct trace_file file = { -1, capture->name, content, 0 };

	if (join_path(path, temporary_folder(), "auxflow-XXXXXX"))
		file.fd = mkostemp(path, O_CLOEXEC);
	if (file.fd < 0)
		return fail_spool(error, capture->name);
	unlink(path);
	return add_file(capture, file, error);
}

bool spool_append(struct trace_file *spool, const void *bytes, size_t size,
		  struct auxflow_error *error)
{
	spool->size += size;
	return write_all(spool->fd, bytes, size) || fail_spool(error, spool->name);
}

bool intern(struct capture *capture, const char *text, const char **copy,
	    struct auxflow_error *error)
{
	*copy = pool_text(&capture->strings, text, strlen(text));
	return *copy || fail_memory(error);
}

void explain_limit(struct auxflow_error *error, const char *name, uint64_t limit, const char *what)
{
	error_set(error, AUXFLOW_ERROR_LIMIT,
		  "%s is past the limit of %" PRIu64 " %s (see docs/limits.md); "
		  "unless the file is corrupt, record less at a time",
		  name, limit, what);
}
