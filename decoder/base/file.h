#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Both give false with errno set. A file that ends too early is ENODATA. */
bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset);
bool write_all(int fd, const void *buffer, size_t size);

/* In nanoseconds since 1970. */
static inline uint64_t modified_at(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}
