#include "formats/read/archive.h"

#include "decoder/code/find/paths.h"
#include "formats/base/input.h"
#include "formats/base/tar.h"
#include "formats/read/lldb/bundle.h"
#include "formats/read/perf/perf.h"
#include "formats/read/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* ---- Captures ---- */

struct found_captures {
	bool stops_at_first;
	unsigned count;
	char first[PATH_MAX], second[PATH_MAX], old[PATH_MAX]; /* below the root */
};

static bool is_recording(const uint8_t *head, size_t size)
{
	return size >= PERF_MAGIC_SIZE && is_perf_magic(head);
}

static enum member_choice note_capture(void *context, const char *name, const uint8_t *head,
				       size_t size)
{
	struct found_captures *found = context;
	const char *base = basename(name);
	/* Many tools write a trace.json. In lldb's, this key comes early. */
	bool is_index =
		!strcmp(base, SNAPSHOT_INDEX) ||
		(!strcmp(base, BUNDLE_INDEX) && memmem(head, size, BUNDLE_KEY, strlen(BUNDLE_KEY)));
	char path[PATH_MAX];

	if (!is_index && !is_recording(head, size))
		return strncmp(base, "data.", strlen("data.")) ? MEMBER_KEEP : MEMBER_KEEP_IF_CUT;
	/* These make their folder the capture. */
	path_format(path, "%.*s",
		    is_index || !strcmp(base, "data") ? (int)(base - 1 - name) : PATH_MAX, name);
	/* perf record keeps the one before, which nobody means. */
	if (!strcmp(strrchr(basename(path), '.') ?: "", ".old"))
		path_format(found->old, "%s", path);
	else if (!found->count || strcmp(found->first, path) != 0)
		path_format(found->count++ ? found->second : found->first, "%s", path);
	return found->stops_at_first ? MEMBER_STOP : MEMBER_KEEP_IF_CUT;
}

bool archive_may_hold_capture(int fd, const char *name)
{
	struct found_captures found = { .stops_at_first = true };
	struct archive_stream stream;
	struct auxflow_error error;
	bool may_hold = !archive_stream_init(&stream, fd, name, &error) ||
			(begins_like_tar(stream.head, stream.head_size)
				 ? !tar_unpack(&stream, NULL, note_capture, &found) ||
					   found.count || *found.old || stream.is_cut
				 : is_recording(stream.head, stream.head_size));

	archive_stream_deinit(&stream);
	return may_hold;
}

static bool copy_stream(struct archive_stream *stream, int fd)
{
	const void *bytes;

	for (ssize_t size; (size = archive_stream_next(stream, &bytes)) > 0;)
		if (!write_all(fd, bytes, (size_t)size))
			return fail_spool(stream->error, stream->name);
	return !stream->has_failed;
}

static bool decompress(struct capture *capture, struct archive_stream *stream)
{
	struct stat status;

	if (!is_recording(stream->head, stream->head_size))
		return fail(stream->error, AUXFLOW_ERROR_NOT_CAPTURE,
			    "%s is compressed, but holds neither a recording nor a tar file; name "
			    "a capture",
			    stream->name);
	if (!add_spool(capture, CONTENT_PERF, stream->error))
		return false;

	struct trace_file *spool = vec_last(&capture->files);

	if (!copy_stream(stream, spool->fd))
		return false;
	spool->size = stream->size;
	/* Compressors keep the time of the recording. */
	if (!fstat(stream->fd, &status))
		futimens(spool->fd, (struct timespec[]){ status.st_mtim, status.st_mtim });
	return true;
}

/* What `perf archive` made of the code, if it lies beside the capture at @path. */
static bool unpack_perf_archive(const struct archive_stream *outer, const char *path)
{
	char folder[PATH_MAX], archive[PATH_MAX], cache[PATH_MAX], name[PATH_MAX];
	struct archive_stream stream;
	uint64_t size;
	int fd = -1;

	if (!path_of_folder(folder, path) || !join_path(cache, folder, ".debug"))
		return true;
	if (path_format(archive, "%s.tar.bz2", path))
		fd = open_regular(archive, &size);
	if (fd < 0 && join_path(archive, folder, "perf.symbols.tar.bz2"))
		fd = open_regular(archive, &size);
	if (fd < 0)
		return errno != EMFILE || fail_read(outer->error, outer->name);
	path_format(name, "%.2000s in %.2000s", basename(archive), outer->name);

	bool unpacked = archive_stream_init(&stream, fd, name, outer->error);

	stream.fixed_limit = archive_stream_limit(outer);
	/* If the cache itself is there, its links must not be written through. */
	unpacked = unpacked && (mkdir(cache, 0700) || tar_unpack(&stream, cache, NULL, NULL));
	archive_stream_deinit(&stream);
	close(fd);
	return unpacked;
}

static bool unpack_tar(struct capture *capture, struct archive_stream *stream, char path[PATH_MAX])
{
	struct auxflow_error *error = stream->error;
	struct found_captures found = { 0 };

	if (!unpacked_init(&capture->unpacked, stream->name, error) ||
	    !tar_unpack(stream, capture->unpacked.root, note_capture, &found))
		return false;
	if (!found.count && !*found.old)
		return stream->is_cut
			       ? fail(error, AUXFLOW_ERROR_DAMAGED,
				      "%s ends too early, before any capture; copy it again",
				      stream->name)
			       : fail(error, AUXFLOW_ERROR_NOT_CAPTURE,
				      "%s is a tar file without a capture; if it holds code, as "
				      "one from perf archive does, give it to --symfs",
				      stream->name);
	if (found.count > 1)
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s holds %u captures, such as .%.200s and .%.200s; unpack it, and "
			    "name one or convert the folder",
			    stream->name, found.count, found.first, found.second);
	path_format(path, "%s%s", capture->unpacked.root, found.count ? found.first : found.old);
	return unpack_perf_archive(stream, path);
}

bool unpack_capture(struct capture *capture, char path[PATH_MAX], struct auxflow_error *error)
{
	struct trace_file archive = capture->files.items[--capture->files.count];
	struct archive_stream stream;

	*path = '\0';

	bool unpacked =
		archive_stream_init(&stream, archive.fd, capture->name, error) &&
		(begins_like_tar(stream.head, stream.head_size) ? unpack_tar(capture, &stream, path)
								: decompress(capture, &stream)) &&
		(!stream.is_cut ||
		 warn(capture, error,
		      "the archive ends too early, so what came last in it is missing"));

	archive_stream_deinit(&stream);
	close(archive.fd);
	return unpacked;
}

/* ---- Code ---- */

static bool add_folder(struct auxflow_code *store, const char *path, struct auxflow_error *error)
{
	char *copy = strdup(path);

	if (copy && vec_push(&store->symfs, copy))
		return true;
	free(copy);
	return fail_memory(error);
}

/* Under the archive's name, without its extension. */
static bool decompress_code(struct archive_stream *stream, const char *root)
{
	const char *name = basename(stream->name), *dot = strrchr(name, '.');
	char path[PATH_MAX];
	int fd = path_format(path, "%s/%.*s", root,
			     dot && dot > name ? (int)(dot - name) : NAME_MAX, name)
			 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
			 : -1;
	bool copied = fd < 0 ? fail_spool(stream->error, stream->name) : copy_stream(stream, fd);

	if (fd >= 0)
		close(fd);
	return copied;
}

struct top_folder {
	char name[PATH_MAX]; /* with a slash before it */
	bool is_only_one;
};

static enum member_choice note_top_folder(void *context, const char *name, const uint8_t *head,
					  size_t size)
{
	struct top_folder *top = context;
	int length = (int)strcspn(name + 1, "/") + 1;

	(void)head, (void)size;
	if (!*top->name)
		top->is_only_one = path_format(top->name, "%.*s", length, name);
	top->is_only_one &=
		name[length] && !strncmp(top->name, name, (size_t)length) && !top->name[length];
	return MEMBER_KEEP;
}

static bool unpack_code(struct auxflow_code *store, struct archive_stream *stream)
{
	struct auxflow_error *error = stream->error;
	struct top_folder top = { 0 };
	char path[PATH_MAX];

	if (!vec_push(&store->archives, (struct unpacked_archive){ 0 }))
		return fail_memory(error);

	struct unpacked_archive *unpacked = vec_last(&store->archives);

	if (!unpacked_init(unpacked, stream->name, error) ||
	    !(begins_like_tar(stream->head, stream->head_size)
		      ? tar_unpack(stream, unpacked->root, note_top_folder, &top)
		      : decompress_code(stream, unpacked->root)))
		return false;
	if (stream->is_cut)
		return fail(error, AUXFLOW_ERROR_DAMAGED, "%s ends too early; copy it again",
			    stream->name);
	/* People pack a folder's content as often as the folder itself. */
	return add_folder(store, unpacked->root, error) &&
	       (!top.is_only_one || !path_under(path, unpacked->root, top.name) ||
		add_folder(store, path, error));
}

bool add_symfs(struct auxflow_code *store, const char *path, struct auxflow_error *error)
{
	struct archive_stream stream;
	struct stat status;
	uint64_t size;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return add_folder(store, path, error);

	int fd = open_regular(path, &size);

	if (fd < 0)
		return fail_read(error, path);

	bool added;

	if (is_archive(fd)) {
		added = archive_stream_init(&stream, fd, path, error) &&
			unpack_code(store, &stream);
		archive_stream_deinit(&stream);
	} else {
		added = add_folder(store, path, error);
	}
	close(fd);
	return added;
}
