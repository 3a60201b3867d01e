#include "decoder/base/pages.h"

#include <stdint.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

static size_t round_up(size_t size)
{
	return (size + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
}

void *pages_allocate(size_t size, size_t small_prefix)
{
	/* Map enough to place the end of the prefix on a huge page's edge, then trim. */
	size_t kept = round_up(size), mapped = kept + HUGE_PAGE;
	char *area = mmap(NULL, mapped, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (area == MAP_FAILED)
		return NULL;

	size_t before = -((uintptr_t)area + small_prefix) & (HUGE_PAGE - 1);

	if (before)
		munmap(area, before);
	munmap(area + before + kept, mapped - before - kept);
	if (small_prefix < size)
		madvise(area + before + small_prefix, kept - small_prefix, MADV_HUGEPAGE);
	return area + before;
}

void pages_free(void *pages, size_t size)
{
	if (pages)
		munmap(pages, round_up(size));
}
