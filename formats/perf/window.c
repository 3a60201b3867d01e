#include "formats/perf/window.h"

#include "decoder/base/file.h"
#include "formats/input.h"

enum {
	SMALLEST_READ = 1 << 10,
	LARGEST_READ = 128 << 10,
};

static bool read_at(struct window *window, uint8_t *bytes, size_t size, uint64_t offset)
{
	if (read_exactly(window->file->fd, bytes, size, offset))
		return true;
	window->failed = true;
	return fail_read(window->error, window->file->name);
}

bool window_move(struct window *window, uint64_t offset, size_t size)
{
	/* Reads grow while records follow each other, and start small again after a payload. */
	bool follows = offset >= window->start && offset <= window->start + window->size;
	size_t ahead = follows ? MIN(2 * window->size, LARGEST_READ) : 0;

	ahead = MIN(MAX(ahead, SMALLEST_READ), window->file->size - offset);
	size = MAX(size, ahead);
	window->size = 0;
	if (size > window->capacity && !vec_grow(&window->bytes, &window->capacity, size, 1)) {
		window->failed = true;
		return fail_memory(window->error);
	}
	if (!read_at(window, window->bytes, size, offset))
		return false;
	window->start = offset;
	window->size = size;
	return true;
}

const uint8_t *window_peek(struct window *window, uint64_t offset, size_t size, uint8_t *spare)
{
	if (window_holds(window, offset, size))
		return window->bytes + (offset - window->start);
	return read_at(window, spare, size, offset) ? spare : NULL;
}

void window_deinit(struct window *window)
{
	free(window->bytes);
}
