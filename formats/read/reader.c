#include "formats/read/reader.h"

#include "decoder/base/file.h"
#include "decoder/code/find/paths.h"
#include "formats/base/archive_stream.h"
#include "formats/base/input.h"
#include "formats/base/output.h"
#include "formats/read/archive.h"
#include "formats/read/lldb/bundle.h"
#include "formats/read/perf/perf.h"
#include "formats/read/raw/raw.h"
#include "formats/read/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	COPY_SIZE = 256 << 10
};

static bool begins_like_perf(const char *path)
{
	uint8_t magic[PERF_MAGIC_SIZE];
	uint64_t size;
	int fd = open_regular(path, &size);

	if (fd < 0)
		return false;

	bool found = pread(fd, magic, sizeof magic, 0) == sizeof magic && is_perf_magic(magic);

	close(fd);
	return found;
}

static bool is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static bool folder_has(const char *folder, const char *name, char path[PATH_MAX])
{
	return join_path(path, folder, name) && !access(path, F_OK);
}

static bool is_archive_at(const char *path, bool of_capture)
{
	uint64_t size;
	int fd = open_regular(path, &size);
	bool found =
		fd >= 0 && is_archive(fd) && (!of_capture || archive_may_hold_capture(fd, path));

	if (fd >= 0)
		close(fd);
	return found;
}

bool looks_like_archive(const char *path)
{
	return is_archive_at(path, false);
}

bool looks_like_capture(const char *path)
{
	char inner[PATH_MAX];

	if (!is_folder(path))
		return begins_like_perf(path) || is_archive_at(path, true);
	return folder_has(path, SNAPSHOT_INDEX, inner) ||
	       (join_path(inner, path, BUNDLE_INDEX) && is_bundle_index(inner)) ||
	       (join_path(inner, path, "data") && begins_like_perf(inner));
}

/* Stops early at what is no recording, so that an endless stream cannot fill the disk. */
static bool copy_stream(struct capture *capture, int fd, uint8_t *buffer,
			struct auxflow_error *error)
{
	uint8_t magic[ARCHIVE_HEAD_SIZE];
	struct trace_file *spool = vec_last(&capture->files);

	while (spool->content == CONTENT_TRACE || spool->size < sizeof magic ||
	       is_perf_magic(magic) || begins_like_archive(magic, sizeof magic)) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer, COPY_SIZE));

		if (got < 0)
			return fail_read(error, capture->name);
		if (got == 0)
			break;
		if (spool->size < sizeof magic)
			memcpy(magic + spool->size, buffer,
			       MIN((size_t)got, sizeof magic - spool->size));
		if (!spool_append(spool, buffer, (size_t)got, error))
			return false;
	}
	return true;
}

static bool spool_stream(struct capture *capture, int fd, enum file_content content,
			 struct auxflow_error *error)
{
	if (isatty(fd))
		return fail(error, AUXFLOW_ERROR_READ,
			    "%s is a terminal; pipe a recording in, as in "
			    "`perf record -o - ... | auxflow stats -`",
			    capture->name);
	if (!add_spool(capture, content, error))
		return false;

	uint8_t *buffer = malloc(COPY_SIZE);
	bool ok = buffer ? copy_stream(capture, fd, buffer, error) : fail_memory(error);

	free(buffer);
	return ok;
}

/* Takes over @fd, which is negative if it could not be opened. */
static bool adopt_file(struct capture *capture, int fd, enum file_content content,
		       struct auxflow_error *error)
{
	struct stat status;

	if (fd < 0)
		return fail_read(error, capture->name);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0) {
		struct trace_file file = { fd, capture->name, content, (uint64_t)status.st_size };

		return add_file(capture, file, error);
	}

	bool spooled = spool_stream(capture, fd, content, error);

	close(fd);
	return spooled;
}

static bool read_perf_folder(struct capture *capture, const char *folder, const char *data,
			     struct auxflow_error *error)
{
	char path[PATH_MAX], name[32];

	if (!add_path(capture, data, CONTENT_PERF, error))
		return false;
	for (unsigned i = 0;; i++) {
		snprintf(name, sizeof name, "data.%u", i);
		if (!folder_has(folder, name, path))
			break;
		if (!add_path(capture, path, CONTENT_RECORDS, error))
			return false;
	}
	if (folder_has(folder, "kcore_dir", path) &&
	    !intern(capture, path, &capture->kcore_dir, error))
		return false;
	return read_perf(capture, error);
}

static bool read_folder(struct capture *capture, const char *folder, struct auxflow_error *error)
{
	char path[PATH_MAX], data[PATH_MAX];

	if (access(folder, X_OK))
		return fail_read(error, folder);
	if (folder_has(folder, SNAPSHOT_INDEX, path))
		return read_snapshot(capture, folder, error);
	if (folder_has(folder, "data", data) && begins_like_perf(data))
		return read_perf_folder(capture, folder, data, error);
	if (folder_has(folder, "perf.data", path)) {
		if (folder_has(path, "data", data))
			return read_perf_folder(capture, path, data, error);
		return add_path(capture, path, CONTENT_PERF, error) && read_perf(capture, error);
	}
	if (folder_has(folder, BUNDLE_INDEX, path))
		return read_bundle(capture, path, error);
	/* It is empty, cut or unreadable, and the reader can say which. */
	if (folder_has(folder, "data", data) && !is_folder(data))
		return read_perf_folder(capture, folder, data, error);
	return fail(error, AUXFLOW_ERROR_NOT_CAPTURE,
		    "%s is a folder without a capture: it has no perf.data, data, snapshot.ini or "
		    "trace.json; "
		    "name the recording itself",
		    folder);
}

/* If @path is a tar file, @member becomes the path of the capture that it held. */
static bool read_any(struct capture *capture, const char *path, const struct auxflow_input *input,
		     char member[PATH_MAX], struct auxflow_error *error)
{
	bool from_stdin = !strcmp(path, "-");

	if (!intern(capture, from_stdin ? "standard input" : path, &capture->name, error))
		return false;
	if (!from_stdin && is_folder(path))
		return input->raw
			       ? fail(error, AUXFLOW_ERROR_NOT_CAPTURE,
				      "%s is a folder; name the file that holds the buffer", path)
			       : read_folder(capture, path, error);
	if (!input->raw && !strcasecmp(strrchr(path, '.') ?: "", ".json") &&
	    !begins_like_perf(path))
		return read_bundle(capture, path, error);

	int fd = from_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (!adopt_file(capture, fd, input->raw ? CONTENT_TRACE : CONTENT_PERF, error))
		return false;
	/* A bare buffer can begin with any bytes, also with those of an archive. */
	if (input->raw)
		return read_raw(capture, input, error);
	if (is_archive(capture->files.items[0].fd) && !unpack_capture(capture, member, error))
		return false;
	if (*member && is_folder(member))
		return read_folder(capture, member, error);
	if (*member && !add_path(capture, member, CONTENT_PERF, error))
		return false;
	capture->files.items[0].name = capture->name;
	return read_perf(capture, error);
}

/* Where and when, for the search for code. */
static bool note_origin(struct capture *capture, const char *path, struct auxflow_error *error)
{
	char folder[PATH_MAX];
	struct stat status;

	if (capture->files.count && !fstat(capture->files.items[0].fd, &status))
		capture->written_at = modified_at(&status);
	if (!strcmp(path, "-"))
		return true;

	/* perf record --kcore makes a folder called perf.data, and code is unpacked beside that. */
	bool is_own =
		is_folder(path) && (!capture->kcore_dir || folder_has(path, BINARY_CACHE, folder) ||
				    folder_has(path, "perf.data", folder));

	if (is_own)
		return intern(capture, path, &capture->folder, error);
	return !(is_folder(path) ? join_path(folder, path, "..") : path_of_folder(folder, path)) ||
	       intern(capture, folder, &capture->folder, error);
}

/* Whether @path is the first file of what perf record --kcore or --threads wrote to @folder. */
static bool is_part_of_folder(const char *path, char folder[PATH_MAX])
{
	char part[PATH_MAX];

	return !strcmp(basename(path), "data") && begins_like_perf(path) &&
	       path_of_folder(folder, path) &&
	       (folder_has(folder, "kcore_dir", part) ||
		(folder_has(folder, "data.0", part) && !begins_like_perf(part)));
}

bool read_input(struct capture *capture, const char *path, const struct auxflow_input *input,
		struct auxflow_error *error)
{
	char member[PATH_MAX] = "", folder[PATH_MAX];

	if (!input->raw && is_part_of_folder(path, folder))
		path = folder;
	if (!read_any(capture, path, input, member, error))
		return false;
	if (!capture->pt.family) {
		capture->pt.family = input->cpu.family;
		capture->pt.model = input->cpu.model;
		capture->pt.stepping = input->cpu.stepping;
	}
	return add_images(capture, input, error) &&
	       note_origin(capture, *member ? member : path, error);
}

bool dump_container(const struct capture *capture, payload_dumper *dump_payload, void *context,
		    FILE *out, struct auxflow_error *error)
{
	bool ok = capture_is_perf(capture) ? dump_perf(capture, dump_payload, context, out, error)
					   : dump_snapshot(capture, dump_payload, context, out);

	return flush_stream(out, error) && ok;
}
