#include "common/bytes.h"

#include <stdlib.h>
#include <string.h>

void set_integer(struct bytes *bytes, size_t offset, uint64_t value, size_t size)
{
	uint8_t *out = bytes->data + offset;
	for (size_t i = 0; i < size; i++, value >>= 8)
		out[bytes->big_endian ? size - 1 - i : i] = (uint8_t)value;
}

void put_integer(struct bytes *bytes, uint64_t value, size_t size)
{
	bytes_extend(bytes, size);
	set_integer(bytes, bytes->size - size, value, size);
}

void put_u16(struct bytes *bytes, uint64_t value)
{
	put_integer(bytes, value, 2);
}

void put_u32(struct bytes *bytes, uint64_t value)
{
	put_integer(bytes, value, 4);
}

void put_u64(struct bytes *bytes, uint64_t value)
{
	put_integer(bytes, value, 8);
}

void put_varint(struct bytes *bytes, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_u8(bytes, value | 0x80);
	put_u8(bytes, value);
}

void put_data(struct bytes *bytes, const void *data, size_t size)
{
	if (size)
		memcpy(bytes_extend(bytes, size), data, size);
}

void put_fill(struct bytes *bytes, uint8_t value, size_t count)
{
	memset(bytes_extend(bytes, count), value, count);
}

void put_padded_string(struct bytes *bytes, const char *text, size_t alignment)
{
	size_t length = strlen(text);
	put_data(bytes, text, length);
	put_fill(bytes, 0, alignment - length % alignment);
}

void bytes_drop_front(struct bytes *bytes, size_t size)
{
	bytes->size -= size;
	if (bytes->size)
		memmove(bytes->data, bytes->data + size, bytes->size);
}

void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}

struct bytes read_whole_file(const char *path)
{
	FILE *file = open_file(path, "rb");
	struct bytes content = { 0 };
	uint8_t chunk[BUFSIZ];
	for (size_t size; (size = fread(chunk, 1, sizeof(chunk), file));)
		put_data(&content, chunk, size);
	close_file(file, path);
	return content;
}

void write_whole_file(const char *path, const struct bytes *bytes)
{
	make_parent_directories(path);
	FILE *file = open_file(path, "wb");
	fwrite(bytes->data, 1, bytes->size, file);
	close_file(file, path);
}
