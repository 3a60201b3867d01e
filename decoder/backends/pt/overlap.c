#include "decoder/backends/pt/overlap.h"

#include "decoder/backends/pt/packet.h"
#include "decoder/base/file.h"

enum {
	MAX_PADDING = 7,
	/* A PSB+ states a TSC within this many bytes, if it has one. */
	FINGERPRINT_SIZE = 64,
};

/* A moving view of an extent. A map would raise SIGBUS if the file were cut. */
struct snapshot {
	const struct extent *extent;
	uint64_t start, end;
	bool failed; /* with errno set; it shows zeros from then on */
	uint8_t bytes[BLOCK_SIZE];
};

/* The bytes from @at on, up to its `end`: FINGERPRINT_SIZE at least, or else all that are left. */
static const uint8_t *look_at(struct snapshot *snapshot, uint64_t at)
{
	const struct extent *extent = snapshot->extent;

	if (at < snapshot->start || MIN(at + FINGERPRINT_SIZE, extent->size) > snapshot->end) {
		snapshot->start = at;
		snapshot->end = MIN(at + sizeof snapshot->bytes, extent->size);
		snapshot->failed = snapshot->failed ||
				   !read_exactly(extent->fd, snapshot->bytes, snapshot->end - at,
						 extent->file_offset + at);
		if (snapshot->failed)
			memset(snapshot->bytes, 0, sizeof snapshot->bytes);
	}
	return snapshot->bytes + (at - snapshot->start);
}

/* Moves @at to the next PSB. False if there is none. */
static bool find_psb(struct snapshot *snapshot, uint64_t *at)
{
	for (;;) {
		const uint8_t *from = look_at(snapshot, *at);
		const uint8_t *found = pt_find_psb(from, from + (snapshot->end - *at));

		if (!found && snapshot->end == snapshot->extent->size)
			return false;
		*at = found ? *at + (uint64_t)(found - from) : snapshot->end - PSB_SIZE;
		/* Where it starts depends on the bytes after it. */
		if (found && MIN(*at + FINGERPRINT_SIZE, snapshot->extent->size) <= snapshot->end)
			return true;
	}
}

static bool are_equal(struct snapshot *a, uint64_t in_a, struct snapshot *b, uint64_t in_b,
		      uint64_t size)
{
	for (uint64_t done = 0; done < size; done += FINGERPRINT_SIZE)
		if (memcmp(look_at(a, in_a + done), look_at(b, in_b + done),
			   MIN(size - done, FINGERPRINT_SIZE)) != 0)
			return false;
	return true;
}

/* The bytes through the TSC packet after the PSB at @psb, which no other PSB shares; or 0. */
static size_t unique_size(struct snapshot *snapshot, uint64_t psb)
{
	uint8_t copy[FINGERPRINT_SIZE + LONGEST_PT_PACKET] = { 0 };
	size_t size = MIN(snapshot->extent->size - psb, FINGERPRINT_SIZE);
	struct pt_reader reader = { 0 };

	memcpy(copy, look_at(snapshot, psb), size);
	for (size_t at = 0; at < size;) {
		struct intel_packet packet = pt_read_packet(&reader, copy + at, copy + size);

		at += packet.size;
		if (packet.type == PT_TSC)
			return at;
	}
	return 0;
}

static uint64_t find_overlap(struct snapshot *older, struct snapshot *newer)
{
	uint64_t anchor = 0;

	if (!find_psb(newer, &anchor))
		return 0;

	size_t unique = unique_size(newer, anchor);

	/* The earliest match is the longest overlap, which never shows an instruction twice. */
	for (uint64_t at = 0; find_psb(older, &at); at += PSB_SIZE) {
		uint64_t left = older->extent->size - at,
			 shared = MIN(left, newer->extent->size - anchor);

		shared -= MIN(shared - PSB_SIZE, MAX_PADDING);
		if (shared >= unique && are_equal(older, at, newer, anchor, unique ?: shared))
			return anchor + left;
	}
	return 0;
}

bool pt_snapshot_overlap(const struct extent *older, const struct extent *newer, uint64_t *overlap)
{
	struct snapshot old_bytes = { .extent = older }, new_bytes = { .extent = newer };

	*overlap = find_overlap(&old_bytes, &new_bytes);
	return !old_bytes.failed && !new_bytes.failed;
}
