#include "decoder/backends/pt/overlap.h"

#include "decoder/backends/pt/packet.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	MAX_PADDING = 7,
	/* A PSB+ states a TSC within this many bytes, if it has one. */
	FINGERPRINT_SIZE = 64,
};

struct mapped {
	void *area;
	size_t area_size;
	const uint8_t *start, *end;
};

static bool map_extent(struct mapped *mapped, const struct extent *extent)
{
	uint64_t slack = extent->file_offset % (uint64_t)getpagesize();

	mapped->area_size = extent->size + slack;
	mapped->area = mmap(NULL, mapped->area_size, PROT_READ, MAP_PRIVATE, extent->fd,
			    (off_t)(extent->file_offset - slack));
	if (mapped->area == MAP_FAILED)
		return false;
	mapped->start = (const uint8_t *)mapped->area + slack;
	mapped->end = mapped->start + extent->size;
	return true;
}

/* The bytes through the TSC packet after the PSB at @psb, which no other PSB shares; or 0. */
static size_t unique_size(const uint8_t *psb, const uint8_t *end)
{
	uint8_t copy[FINGERPRINT_SIZE + LONGEST_PT_PACKET] = { 0 };
	size_t size = MIN((size_t)(end - psb), FINGERPRINT_SIZE);
	struct pt_reader reader = { 0 };

	memcpy(copy, psb, size);
	for (size_t at = 0; at < size;) {
		struct intel_packet packet = pt_read_packet(&reader, copy + at, copy + size);

		at += packet.size;
		if (packet.type == PT_TSC)
			return at;
	}
	return 0;
}

static uint64_t find_overlap(const struct mapped *older, const struct mapped *newer)
{
	const uint8_t *anchor = pt_find_psb(newer->start, newer->end);
	size_t unique = anchor ? unique_size(anchor, newer->end) : 0;

	/* The earliest match is the longest overlap, which never shows an instruction twice. */
	for (const uint8_t *at = older->start; anchor && (at = pt_find_psb(at, older->end));
	     at += PSB_SIZE) {
		size_t left = (size_t)(older->end - at),
		       shared = MIN(left, (size_t)(newer->end - anchor));

		shared -= MIN(shared - PSB_SIZE, MAX_PADDING);
		if (!memcmp(at, anchor, unique ? MIN(unique, shared) : shared) && shared >= unique)
			return (uint64_t)(anchor - newer->start) + left;
	}
	return 0;
}

bool pt_snapshot_overlap(const struct extent *older, const struct extent *newer, uint64_t *overlap)
{
	struct mapped old_bytes, new_bytes;

	if (!map_extent(&old_bytes, older))
		return false;

	bool mapped = map_extent(&new_bytes, newer);

	if (mapped) {
		*overlap = find_overlap(&old_bytes, &new_bytes);
		munmap(new_bytes.area, new_bytes.area_size);
	}
	munmap(old_bytes.area, old_bytes.area_size);
	return mapped;
}
