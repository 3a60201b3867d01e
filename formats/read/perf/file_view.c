#include "formats/read/perf/file_view.h"

#include "decoder/base/file.h"
#include "formats/base/input.h"

enum {
	SMALLEST_READ = 1 << 10,
	LARGEST_READ = 128 << 10,
};

static bool read_at(struct file_view *view, uint8_t *bytes, size_t size, uint64_t offset)
{
	if (read_exactly(view->file->fd, bytes, size, offset))
		return true;
	view->failed = true;
	return fail_read(view->error, view->file->name);
}

bool file_view_move(struct file_view *view, uint64_t offset, size_t size)
{
	/* Reads grow while records follow each other, and start small again after a payload. */
	bool follows = offset >= view->start && offset <= view->start + view->size;
	size_t ahead = follows ? MIN(2 * view->size, LARGEST_READ) : 0;

	ahead = MIN(MAX(ahead, SMALLEST_READ), view->file->size - offset);
	size = MAX(size, ahead);
	view->size = 0;
	if (size > view->capacity && !vec_grow(&view->bytes, &view->capacity, size, 1)) {
		view->failed = true;
		return fail_memory(view->error);
	}
	if (!read_at(view, view->bytes, size, offset))
		return false;
	view->start = offset;
	view->size = size;
	return true;
}

const uint8_t *file_view_peek(struct file_view *view, uint64_t offset, size_t size, uint8_t *spare)
{
	if (file_view_holds(view, offset, size))
		return view->bytes + (offset - view->start);
	return read_at(view, spare, size, offset) ? spare : NULL;
}

void file_view_deinit(struct file_view *view)
{
	free(view->bytes);
}
