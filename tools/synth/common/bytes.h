/* A growing byte buffer. */
#pragma once

#include "common/util.h"

struct bytes {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool big_endian; /* the order in which integers are stored */
};

/* Appends @size bytes for the caller to fill. */
static inline uint8_t *bytes_extend(struct bytes *bytes, size_t size)
{
	if (!bytes->data || bytes->size + size > bytes->capacity)
		bytes->data = grow_array(bytes->data, &bytes->capacity, bytes->size + size + 1, 1);
	bytes->size += size;
	return bytes->data + bytes->size - size;
}

static inline void put_u8(struct bytes *bytes, uint64_t value)
{
	*bytes_extend(bytes, 1) = (uint8_t)value;
}

/* Overwrites @size bytes at @offset with the low bytes of @value. */
void set_integer(struct bytes *bytes, size_t offset, uint64_t value, size_t size);
void put_integer(struct bytes *bytes, uint64_t value, size_t size);
void put_u16(struct bytes *bytes, uint64_t value);
void put_u32(struct bytes *bytes, uint64_t value);
void put_u64(struct bytes *bytes, uint64_t value);
/* Seven bits a byte, low bits first; bit 7 says that more follow. */
void put_varint(struct bytes *bytes, uint64_t value);
void put_data(struct bytes *bytes, const void *data, size_t size);
void put_fill(struct bytes *bytes, uint8_t value, size_t count);
/* Appends @text and at least one NUL, to a multiple of @alignment bytes. */
void put_padded_string(struct bytes *bytes, const char *text, size_t alignment);

void bytes_drop_front(struct bytes *bytes, size_t size);
void bytes_free(struct bytes *bytes);

struct bytes read_whole_file(const char *path);
void write_whole_file(const char *path, const struct bytes *bytes);
