/* Writes the capture, in the file or the pipe layout. */
#pragma once

#include "common/run.h"
#include "perf/ring.h"

/* Writes all that comes before the first record of the kernel. */
void file_begin(const struct run *runs, const struct ring *rings, size_t ring_count);
/* Compresses them if the options say so. */
void file_write_kernel_records(const struct bytes *records);
void file_write_auxtrace(const struct ring *ring, uint64_t offset, const uint8_t *data, size_t size,
			 uint64_t time);
void file_finish_round(void);
void file_end(void);
