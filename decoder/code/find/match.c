#include "decoder/code/find/match.h"

#include "decoder/base/file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static const struct fit FITS = { AUXFLOW_FILE_FOUND, NULL };

struct fit check_identity(const struct dso *dso, const struct image *image)
{
	const struct build_id *recorded = &dso->file->build_id;
	enum architecture architecture = dso->capture->architecture;

	if (image->is_elf && architecture && image->architecture != architecture)
		return (struct fit){ AUXFLOW_FILE_WRONG_ARCHITECTURE,
				     "is for another architecture" };
	if (recorded->size && !build_ids_match(recorded, &image->build_id))
		return (struct fit){ AUXFLOW_FILE_WRONG_BUILD_ID,
				     "has another build id than the one recorded" };
	if (image->is_debug_only)
		return (struct fit){ AUXFLOW_FILE_MISSING, "has debug information, but no code" };
	return FITS;
}

/* A linker removes its output first, and the new file often gets the same inode number. */
static bool has_generation(const char *path, uint64_t recorded)
{
	/* `perf inject --jit` states 1 for every file that it makes. */
	int fd = recorded > 1 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	long generation = 0;

	if (fd < 0)
		return true;

	bool same = ioctl(fd, FS_IOC_GETVERSION, &generation) ||
		    (uint32_t)generation == (uint32_t)recorded;

	close(fd);
	return same;
}

enum inode_verdict {
	INODE_UNKNOWN, /* on another device: it may be a true copy, or an overlay may hide it */
	INODE_SAME,
	INODE_OTHER,
};

static enum inode_verdict compare_inode(const struct capture *capture, const struct code_file *file,
					const char *path)
{
	const struct inode *recorded = &file->inode;
	struct stat status;

	if (!recorded->number || stat(path, &status) ||
	    status.st_dev != makedev(recorded->major, recorded->minor))
		return INODE_UNKNOWN;

	bool may_grow = file->kind == CODE_JITDUMP;

	return status.st_ino == recorded->number && has_generation(path, recorded->generation) &&
			       (may_grow || modified_at(&status) <= capture->written_at)
		       ? INODE_SAME
		       : INODE_OTHER;
}

/* Whether a loader with this size of page would have mapped what was recorded. */
static bool is_mapped_by_pages(const struct code_file *file, const struct image *image,
			       uint64_t page)
{
	const struct load_segment *first = image->segments.items,
				  *last = vec_last(&image->segments);
	/* A loader may first map the whole file with the rights of its first segment. */
	bool ends = first->executable && !file->mapped_from &&
		    file->mapped_until >= last->address + last->size - first->address;
	bool begins = !file->mapped_from;

	vec_foreach (segment, &image->segments) {
		uint64_t end = segment->file_offset + segment->size;

		if (segment->executable &&
		    (segment->file_offset < file->mapped_from || end > file->mapped_until))
			return false;
		begins |= file->mapped_from == (segment->file_offset & -page);
		ends |= file->mapped_until == ((end + page - 1) & -page);
	}
	return begins && ends;
}

static bool is_at_link_address(const struct code_file *file, const struct image *image)
{
	vec_foreach (segment, &image->segments)
		if (segment->address - segment->file_offset == file->start - file->file_offset)
			return true;
	return false;
}

static bool has_recorded_layout(const struct code_file *file, const struct image *image)
{
	if (!image->is_elf || !image->segments.count ||
	    file->mapped_from % 4096) /* no loader mapped it */
		return true;
	if (image->has_fixed_address && !is_at_link_address(file, image))
		return false;
	return is_mapped_by_pages(file, image, 4 << 10) ||
	       is_mapped_by_pages(file, image, 16 << 10) ||
	       is_mapped_by_pages(file, image, 64 << 10);
}

struct fit check_unchanged(const struct dso *dso, const struct image *image, const char *path)
{
	if (compare_inode(dso->capture, dso->file, path) == INODE_OTHER)
		return (struct fit){ AUXFLOW_FILE_CHANGED,
				     "was replaced or written to after the recording" };
	if (!has_recorded_layout(dso->file, image))
		return (struct fit){ AUXFLOW_FILE_CHANGED,
				     "has its code elsewhere than the file that was recorded" };
	return FITS;
}

struct fit check_among_namesakes(const struct dso *dso, const struct image *image, const char *path)
{
	const struct capture *capture = dso->capture;
	const struct namesakes *group = namesakes_of(dso);
	size_t listed = !group->ids.count, could_be = 0;

	if (compare_inode(capture, dso->file, path) == INODE_SAME)
		return FITS;
	vec_foreach (id, &group->ids)
		listed += build_ids_match(id, &image->build_id);
	vec_foreach (index, &group->files) {
		const struct code_file *other = &capture->code_files.items[*index];

		could_be += has_recorded_layout(other, image);
	}
	/* It is as many of them as it is listed, so it is each if no more could be it. */
	if (group->count <= MAX_NAMESAKES && could_be <= listed && !dso->file->is_contradicted &&
	    has_recorded_layout(dso->file, image))
		return FITS;
	return (struct fit){ AUXFLOW_FILE_CHANGED, "may be another of the files that had one path, "
						   "as in containers; record with --buildid-mmap" };
}

bool is_unchecked(const struct dso *dso, const struct image *image, const char *path)
{
	const struct code_file *file = dso->file;

	return file->kind == CODE_FILE && !file->path && !dso->in_kernel && image->is_elf &&
	       !file->build_id.size && !file->namesakes &&
	       compare_inode(dso->capture, file, path) != INODE_SAME;
}

struct fit check_trials(const struct dso *dso, const struct image *image)
{
	for (size_t i = 0; i < MOST_TRIALS; i++)
		if (dso->other_builds[i] == image)
			return (struct fit){ AUXFLOW_FILE_CHANGED,
					     "is another build than the one that ran: the trace "
					     "contradicts its code" };
	return FITS;
}

bool dso_consider(struct auxflow_code *store, struct dso *dso, struct image *image,
		  const char *path, struct fit fit)
{
	bool fits = fit.state == AUXFLOW_FILE_FOUND;

	if (fits || !dso->path) {
		free(dso->path);
		dso->path = strdup(path);
		dso->state = store_check(store, dso->path) ? fit.state : AUXFLOW_FILE_MISSING;
		dso->reason = dso->path ? fit.reason : NULL;
	}
	if (fits)
		dso->image = image;
	return fits;
}

void dso_explain(struct auxflow_code *store, struct dso *dso, const char *reason)
{
	dso_consider(store, dso, NULL, dso->file->name,
		     (struct fit){ AUXFLOW_FILE_MISSING, reason });
}
