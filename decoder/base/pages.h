/* Large zeroed tables that cost memory only where they are touched. */
#pragma once

#include <stddef.h>

/* Past its first @small_prefix bytes (whole pages) the table asks for huge
 * pages: they save faults and TLB misses, but clearing one takes as long as decoding a small
 * capture.
 */
void *pages_allocate(size_t size, size_t small_prefix);
void pages_free(void *pages, size_t size);
