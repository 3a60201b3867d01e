#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Both give false with errno set. A file that ends too early is ENODATA. */
bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset);
bool write_all(int fd, const void *buffer, size_t size);
