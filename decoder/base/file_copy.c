#include "decoder/base/file_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PIECE_SIZE (UINT64_C(1) << PIECE_LOG)
#define LARGEST_READ_AT_ONCE (4 * PIECE_SIZE)
#define HUGE_PAGE (UINT64_C(2) << 20)
/* /proc/kcore claims to have all of the kernel's address space. */
#define LARGEST_FILE (UINT64_C(1) << 40)

/* With asserts, touching a piece that was not loaded crashes, and does not give zeros. */
#ifdef NDEBUG
#define UNLOADED (PROT_READ | PROT_WRITE)
#else
#define UNLOADED PROT_NONE
#endif

static void count(const struct file_copy *copy, uint64_t size)
{
	if (copy->counter)
		*copy->counter += size;
}

static bool read_at_once(struct file_copy *copy, int fd)
{
	count(copy, copy->size);
	return (copy->memory = malloc(copy->size)) && read_exactly(fd, copy->memory, copy->size, 0);
}

static bool reserve(struct file_copy *copy, int fd)
{
	if (!(copy->has_piece = calloc((copy->size >> PIECE_LOG) + 1, sizeof *copy->has_piece)))
		return false;

	void *area = mmap(NULL, copy->size, UNLOADED, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			  -1, 0);

	if (area == MAP_FAILED)
		return false;
	copy->memory = area;
	madvise(area, copy->size, MADV_NOHUGEPAGE);
	copy->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3); /* without one, the path will do */
	return true;
}

struct file_copy *file_copy_create(int fd, const char *path, atomic_size_t *counter)
{
	struct stat status;

	if (fstat(fd, &status))
		return NULL;

	uint64_t size = (uint64_t)status.st_size;

	errno = size ? EFBIG : 0;

	struct file_copy *copy = size && size <= LARGEST_FILE ? malloc(sizeof *copy) : NULL;

	if (!copy)
		return NULL;
	*copy = (struct file_copy){ .size = size,
				    .counter = counter,
				    .lock = PTHREAD_MUTEX_INITIALIZER,
				    .fd = -1,
				    .path = strdup(path),
				    .status = status };
	if (copy->path &&
	    (size <= LARGEST_READ_AT_ONCE ? read_at_once(copy, fd) : reserve(copy, fd)))
		return copy;

	int cause = errno;

	file_copy_destroy(copy);
	errno = cause;
	return NULL;
}

void file_copy_destroy(struct file_copy *copy)
{
	if (!copy)
		return;
	file_copy_close(copy);
	if (!copy->has_piece)
		free(copy->memory);
	else if (copy->memory)
		munmap(copy->memory, copy->size);
	free(copy->has_piece);
	free(copy->path);
	free(copy);
}

void file_copy_close(struct file_copy *copy)
{
	pthread_mutex_lock(&copy->lock);
	if (copy->fd >= 0)
		close(copy->fd);
	copy->fd = -1;
	pthread_mutex_unlock(&copy->lock);
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_unchanged(const struct file_copy *copy, int fd)
{
	const struct stat *before = &copy->status;
	struct stat now;

	if (fstat(fd, &now) || now.st_dev != before->st_dev || now.st_ino != before->st_ino)
		return false;
	if (now.st_size != before->st_size)
		return copy->may_grow && now.st_size > before->st_size;
	/* `cp -p` can bring the same time back. perf's cache links to files, which harms none. */
	return same_time(now.st_mtim, before->st_mtim) &&
	       (same_time(now.st_ctim, before->st_ctim) || now.st_nlink != before->st_nlink ||
		now.st_mode != before->st_mode);
}

/* The caller holds the lock. The check comes last, so that it covers the reading too. */
static bool read_checked(struct file_copy *copy, void *buffer, uint64_t offset, size_t size)
{
	if (copy->failure)
		return false;

	int fd = copy->fd >= 0 ? copy->fd : open(copy->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int cause = fd >= 0 && read_exactly(fd, buffer, size, offset) ? 0 : errno;

	copy->failure = fd >= 0 && !is_unchanged(copy, fd) ? FILE_CHANGED : cause;
	if (fd >= 0 && fd != copy->fd)
		close(fd);
	return !copy->failure;
}

static bool load_pieces(struct file_copy *copy, uint64_t first, uint64_t end)
{
	uint64_t offset = first << PIECE_LOG, size = MIN(end << PIECE_LOG, copy->size) - offset;

	if (UNLOADED == PROT_NONE && mprotect(copy->memory + offset, size, PROT_READ | PROT_WRITE))
		copy->failure = errno;
	if (size >= HUGE_PAGE)
		madvise(copy->memory + offset, size, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
	madvise(copy->memory + offset, size, MADV_POPULATE_WRITE); /* cheaper than a fault a page */
#endif
	if (!read_checked(copy, copy->memory + offset, offset, size))
		return false;
	count(copy, size);
	while (first < end)
		atomic_store_explicit(&copy->has_piece[first++], true, memory_order_release);
	return true;
}

bool file_copy_load_slowly(struct file_copy *copy, uint64_t offset, uint64_t size)
{
	if (offset >= copy->size || !size)
		return true;

	uint64_t end = ((offset + MIN(size, copy->size - offset) - 1) >> PIECE_LOG) + 1;
	bool loaded = true;

	pthread_mutex_lock(&copy->lock);
	for (uint64_t first = offset >> PIECE_LOG, next; loaded && first < end; first = next + 1) {
		for (next = first; next < end && !copy->has_piece[next];)
			next++;
		loaded = next == first || load_pieces(copy, first, next);
	}
	pthread_mutex_unlock(&copy->lock);
	return loaded;
}

bool file_copy_read(struct file_copy *copy, void *buffer, uint64_t offset, size_t size)
{
	pthread_mutex_lock(&copy->lock);

	bool read = read_checked(copy, buffer, offset, size);

	pthread_mutex_unlock(&copy->lock);
	return read;
}

bool file_copy_check(const struct file_copy *copy, struct auxflow_error *error)
{
	int failure = copy ? copy->failure : 0;

	if (!failure)
		return true;
	if (failure == FILE_CHANGED || failure == ENOENT)
		return fail(error, AUXFLOW_ERROR_READ,
			    "%s changed while it was in use; run again once it is the file that "
			    "was recorded",
			    copy->path);
	errno = failure;
	return fail_read(error, copy->path);
}
