#include "decoder/input/stream.h"

#include "decoder/base/file.h"
#include "decoder/input/frames.h"

#include <errno.h>

bool fail_reading_trace(struct auxflow_error *error, const struct capture *capture, int cause)
{
	if (cause == ENOMEM)
		return fail_memory(error);
	return fail(
		error, AUXFLOW_ERROR_READ,
		"%s: cannot read the trace: %s; see that the file is whole and not being changed",
		capture->name, strerror(cause));
}

enum auxflow_cause track_cause_before(const struct track *track, struct block_part part)
{
	const struct fragment *fragment = block_fragment(track, part.block);
	uint64_t offset = track->blocks.items[part.block].offset + part.from;

	/* A barrier at the very start of a fragment marks the loss that its record reports. */
	for (const struct fragment *at = fragment;
	     offset <= FRAME_SIZE && at > track->fragments.items && at[-1].is_loss; at--)
		if (at[-1].starts_sequence)
			return at[-1].cause;
	if (fragment->is_snapshot)
		return AUXFLOW_CAUSE_OVERWRITTEN;
	return part.from ? AUXFLOW_CAUSE_OVERFLOW : AUXFLOW_CAUSE_NO_SYNC;
}

/* The extent that holds byte @offset of a block. @offset becomes an offset in that extent. */
static const struct extent *find_extent(const struct track *track, uint32_t block, uint64_t *offset)
{
	const struct fragment *fragment = block_fragment(track, block);
	const struct extent *first = &track->extents[fragment->extent];
	uint64_t wanted =
		first->ring_offset + fragment->skip + track->blocks.items[block].offset + *offset;
	const struct extent *extent =
		first + count_at_most(first, fragment->extent_count, ring_offset, wanted) - 1;

	*offset = wanted - extent->ring_offset;
	return extent;
}

static bool read_part(const struct extent *extent, uint64_t offset, size_t size, uint8_t *buffer,
		      struct read_ahead *ahead)
{
	if (extent->bytes)
		return memcpy(buffer, extent->bytes + (offset - extent->forgotten), size);
	if (!ahead || size > sizeof ahead->bytes / 4)
		return read_exactly(extent->fd, buffer, size, extent->file_offset + offset);
	if (ahead->extent != extent || offset < ahead->offset ||
	    offset + size > ahead->offset + ahead->size) {
		ahead->extent = NULL;
		ahead->offset = offset;
		ahead->size = MIN(extent->size - offset, sizeof ahead->bytes);
		if (!read_exactly(extent->fd, ahead->bytes, ahead->size,
				  extent->file_offset + offset))
			return false;
		ahead->extent = extent;
	}
	memcpy(buffer, ahead->bytes + (offset - ahead->offset), size);
	return true;
}

bool block_read(const struct track *track, uint32_t block, uint8_t *buffer,
		struct read_ahead *ahead)
{
	size_t size = track->blocks.items[block].size;

	for (size_t done = 0; done < size;) {
		uint64_t offset = done;
		const struct extent *extent = find_extent(track, block, &offset);
		size_t part = MIN(size - done, extent->size - offset);

		if (!read_part(extent, offset, part, buffer + done, ahead))
			return false;
		done += part;
	}
	return true;
}

uint64_t block_ring_offset(const struct track *track, uint32_t block, uint64_t offset)
{
	const struct extent *extent = find_extent(track, block, &offset);

	return extent->ring_offset + offset;
}

uint64_t block_file_offset(const struct track *track, uint32_t block, uint64_t offset)
{
	if (!track->blocks.items[block].size)
		return block_fragment(track, block)->file_offset;

	const struct extent *extent = find_extent(track, block, &offset);

	return extent->file_offset + offset;
}
