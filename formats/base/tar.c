/*
 * Names and the targets of links are both taken with the folder as their root, at which ".." stops.
 * Links are made last, so nothing is written through one.
 */
#include "formats/base/tar.h"

#include "decoder/base/file.h"
#include "decoder/code/find/paths.h"
#include "formats/base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	MAX_DEPTH = 64,
	/* What a file, link or folder takes on disk counts towards the limit too. */
	ENTRY_BYTES = 4096,
};

struct unpacking {
	struct archive_stream *stream;
	const char *root;
	member_visitor *visit;
	void *context;
	struct archive *tar;
	uint8_t *buffer;
	uint64_t size;     /* of all members so far */
	VEC(char *) links; /* each path, and then its target */
	bool is_stopped;
};

static bool charge(struct unpacking *unpacking, uint64_t size)
{
	return archive_stream_allows(unpacking->stream, unpacking->size += size);
}

static bool fail_writing(const struct unpacking *unpacking)
{
	return fail_spool(unpacking->stream->error, unpacking->stream->name);
}

/* A file in the way of a folder, or the reverse, costs only that member. */
static bool is_clash(void)
{
	return errno == EEXIST || errno == ENOTDIR || errno == EISDIR || errno == ENOENT ||
	       errno == ENAMETOOLONG || errno == EPERM || errno == ELOOP;
}

static bool make_room(struct unpacking *unpacking, char *path)
{
	size_t root = strlen(unpacking->root), depth = 0;

	for (const char *slash = path + root; (slash = strchr(slash, '/')); slash++)
		depth++;
	if (depth > MAX_DEPTH)
		return fail(unpacking->stream->error, AUXFLOW_ERROR_LIMIT,
			    "%s is past the limit of %d folders within each other (see "
			    "docs/limits.md); if you trust it, unpack it yourself",
			    unpacking->stream->name, MAX_DEPTH);
	unlink(path); /* a later member replaces an earlier one */
	return charge(unpacking, (uint64_t)make_folders_for(path, root) * ENTRY_BYTES);
}

/* @fd is -1 to skip it. The buffer has @got bytes already; a failure leaves that negative. */
static bool copy_data(struct unpacking *unpacking, int fd, ssize_t *got)
{
	const struct libarchive *api = &unpacking->stream->api;

	for (; *got > 0;
	     *got = api->archive_read_data(unpacking->tar, unpacking->buffer, ARCHIVE_BLOCK_SIZE))
		if (!charge(unpacking, (uint64_t)*got) ||
		    (fd >= 0 && !write_all(fd, unpacking->buffer, (size_t)*got) &&
		     !fail_writing(unpacking)))
			return false;
	return !*got || archive_stream_excuses(unpacking->stream, unpacking->tar);
}

static bool take_file(struct unpacking *unpacking, struct archive_entry *entry, const char *path)
{
	const struct libarchive *api = &unpacking->stream->api;
	ssize_t got = api->archive_read_data(unpacking->tar, unpacking->buffer, ARCHIVE_HEAD_SIZE);
	enum member_choice choice =
		unpacking->visit
			? unpacking->visit(unpacking->context, path + strlen(unpacking->root),
					   unpacking->buffer, (size_t)MAX(got, 0))
			: MEMBER_KEEP;

	if ((unpacking->is_stopped = choice == MEMBER_STOP))
		return true;

	int fd = *unpacking->root ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;

	if (fd < 0 && *unpacking->root && !is_clash())
		return fail_writing(unpacking);

	bool copied = copy_data(unpacking, fd, &got);
	/* The search for code compares it with the times of files on this machine. */
	struct timespec time = { api->archive_entry_mtime(entry),
				 api->archive_entry_mtime_nsec(entry) };

	unpacking->is_stopped = got < 0;
	if (fd < 0)
		return copied;
	futimens(fd, (struct timespec[]){ time, time });
	if (got < 0 && choice != MEMBER_KEEP_IF_CUT)
		unlink(path);
	return (!close(fd) || (copied && fail_writing(unpacking))) && copied;
}

static bool keep_text(struct unpacking *unpacking, const char *text)
{
	char *copy = strdup(text);

	if (copy && vec_push(&unpacking->links, copy))
		return true;
	free(copy);
	return fail_memory(unpacking->stream->error);
}

static bool plan_link(struct unpacking *unpacking, const char *path, const char *target)
{
	const char *name = path + strlen(unpacking->root);
	char from_root[PATH_MAX], confined[PATH_MAX];

	return !path_format(from_root, "%.*s/%s", *target == '/' ? 0 : (int)(basename(name) - name),
			    name, target) ||
	       !path_under(confined, unpacking->root, from_root) ||
	       (charge(unpacking, ENTRY_BYTES) && keep_text(unpacking, path) &&
		keep_text(unpacking, confined));
}

static bool take_member(struct unpacking *unpacking, struct archive_entry *entry)
{
	const struct libarchive *api = &unpacking->stream->api;
	const char *name = api->archive_entry_pathname(entry), *root = unpacking->root;
	const char *same = api->archive_entry_hardlink(entry),
		   *target = api->archive_entry_symlink(entry);
	char path[PATH_MAX], other[PATH_MAX];

	if (!charge(unpacking, ENTRY_BYTES))
		return false;
	/* Folders are made for what they hold. Devices and FIFOs are left out. */
	if (!name || !(same || target || api->archive_entry_filetype(entry) == AE_IFREG) ||
	    !path_under(path, root, name) || !path[strlen(root)] || (!*root && (same || target)))
		return true;
	/* tar stores a file that it was given twice as a link to itself. */
	if (same && (!path_under(other, root, same) || !strcmp(other, path)))
		return true;
	if (*root && !make_room(unpacking, path))
		return false;
	if (same)
		return !link(other, path) || is_clash() || fail_writing(unpacking);
	return target ? plan_link(unpacking, path, target) : take_file(unpacking, entry, path);
}

static la_ssize_t give_bytes(struct archive *tar, void *stream, const void **bytes)
{
	(void)tar;
	return archive_stream_next(stream, bytes);
}

static bool take_members(struct unpacking *unpacking)
{
	struct archive_stream *stream = unpacking->stream;
	const struct libarchive *api = &stream->api;
	struct archive_entry *entry;
	const void *bytes;

	if (api->archive_read_support_format_tar(unpacking->tar) != ARCHIVE_OK)
		return fail_memory(stream->error);
	if (api->archive_read_open(unpacking->tar, stream, NULL, give_bytes, NULL) != ARCHIVE_OK)
		return archive_stream_excuses(stream, unpacking->tar);
	for (int result;
	     (result = api->archive_read_next_header(unpacking->tar, &entry)) != ARCHIVE_EOF;) {
		/* A warning is about the encoding of a name, whose bytes are then kept. */
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			return archive_stream_excuses(stream, unpacking->tar);
		if (!take_member(unpacking, entry))
			return false;
		if (unpacking->is_stopped)
			return true;
	}
	/* The checksum comes last. */
	while (archive_stream_next(stream, &bytes) > 0)
		continue;
	return !stream->has_failed;
}

bool tar_unpack(struct archive_stream *stream, const char *root, member_visitor *visit,
		void *context)
{
	struct unpacking unpacking = { .stream = stream,
				       .root = root ?: "",
				       .visit = visit,
				       .context = context,
				       .tar = archive_stream_reader(stream),
				       .buffer = malloc(ARCHIVE_BLOCK_SIZE) };
	bool unpacked = unpacking.tar && (unpacking.buffer || fail_memory(stream->error)) &&
			take_members(&unpacking);
	char **links = unpacking.links.items;

	for (size_t i = 0; unpacked && i + 1 < unpacking.links.count; i += 2)
		unpacked =
			!symlink(links[i + 1], links[i]) || is_clash() || fail_writing(&unpacking);
	vec_foreach (text, &unpacking.links)
		free(*text);
	vec_free(&unpacking.links);
	if (unpacking.tar)
		stream->api.archive_read_free(unpacking.tar);
	free(unpacking.buffer);
	return unpacked;
}

bool unpacked_init(struct unpacked_archive *unpacked, const char *name, struct auxflow_error *error)
{
	char parent[PATH_MAX], path[PATH_MAX];

	*unpacked = (struct unpacked_archive){ 0 };
	if (!realpath(temporary_folder(), parent) || !join_path(path, parent, "auxflow-XXXXXX") ||
	    !mkdtemp(path))
		return fail_spool(error, name);
	if (!(unpacked->temporary = strdup(path))) {
		rmdir(path);
		return fail_memory(error);
	}
	if (!join_path(path, unpacked->temporary, "files") || mkdir(path, 0700))
		return fail_spool(error, name);
	return ((unpacked->root = strdup(path)) && (unpacked->archive = strdup(name))) ||
	       fail_memory(error);
}
