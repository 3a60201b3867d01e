#include "decoder/code/find/apk.h"

#include "decoder/base/bytes.h"

enum {
	END_MAGIC = 0x06054b50,
	END_DIRECTORY_SIZE = 12,
	END_DIRECTORY = 16,
	END_SIZE = 22,
	ENTRY_MAGIC = 0x02014b50,
	ENTRY_METHOD = 10,
	ENTRY_STORED_SIZE = 20,
	ENTRY_NAME_SIZE = 28, /* then those of the extra field and the comment */
	ENTRY_HEADER = 42,
	ENTRY_SIZE = 46,
	HEADER_MAGIC = 0x04034b50,
	HEADER_NAME_SIZE = 26, /* then that of the extra field, which aligns the bytes */
	HEADER_SIZE = 30,
};

static const uint8_t *whole_bytes(const struct image *apk, uint64_t offset, uint64_t size)
{
	return offset <= apk->size && size <= apk->size - offset ? image_bytes(apk, offset, size)
								 : NULL;
}

/* A comment can follow the record that says where the directory is. */
static const uint8_t *find_directory(const struct image *apk, uint32_t *size)
{
	uint64_t reach = MIN(apk->size, END_SIZE + UINT16_MAX);
	const uint8_t *start = whole_bytes(apk, 0, HEADER_SIZE);
	const uint8_t *tail = start && load32(start) == HEADER_MAGIC
				      ? whole_bytes(apk, apk->size - reach, reach)
				      : NULL;

	for (uint64_t end = reach; tail && end >= END_SIZE; end--) {
		const uint8_t *record = tail + end - END_SIZE;

		if (load32(record) == END_MAGIC) {
			*size = load32(record + END_DIRECTORY_SIZE);
			return whole_bytes(apk, load32(record + END_DIRECTORY), *size);
		}
	}
	return NULL;
}

/* 0 if the entry is damaged. */
static uint64_t start_of(const struct image *apk, const uint8_t *entry)
{
	uint64_t at = load32(entry + ENTRY_HEADER);
	const uint8_t *header = whole_bytes(apk, at, HEADER_SIZE);

	if (!header || load32(header) != HEADER_MAGIC)
		return 0;
	return at + HEADER_SIZE + load16(header + HEADER_NAME_SIZE) +
	       load16(header + HEADER_NAME_SIZE + 2);
}

/* One image for each, as for files. */
static struct image *open_member(struct auxflow_code *store, const struct image *apk,
				 uint64_t start, uint64_t size)
{
	struct stored_image stored = { .identity = { UINT64_MAX, (uintptr_t)apk, start, size } };
	uint64_t key = hash_bytes(stored.identity, sizeof stored.identity);

	for (uint32_t i; (i = index_map_get(&store->image_index, key)) != NO_INDEX; key++)
		if (!memcmp(store->images.items[i].identity, stored.identity,
			    sizeof stored.identity))
			return store->images.items[i].image;

	const uint8_t *bytes = whole_bytes(apk, start, SELFMAG);

	if (!bytes || size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
	    !whole_bytes(apk, start, size))
		return NULL;
	stored.image = image_copy(bytes, size);
	if (!store_check(store, stored.image && vec_add(&store->images, &store->image_index, key,
							stored))) {
		image_destroy(stored.image);
		return NULL;
	}
	store->table_bytes += size;
	return stored.image;
}

struct apk_member apk_find(struct auxflow_code *store, const struct image *apk, const char *name,
			   uint64_t offset)
{
	uint32_t size = 0;
	const uint8_t *directory = apk ? find_directory(apk, &size) : NULL;

	for (uint64_t at = 0;
	     directory && at + ENTRY_SIZE <= size && load32(directory + at) == ENTRY_MAGIC;) {
		const uint8_t *entry = directory + at, *sizes = entry + ENTRY_NAME_SIZE;
		uint64_t stored = load32(entry + ENTRY_STORED_SIZE),
			 header = load32(entry + ENTRY_HEADER);

		at += (uint64_t)ENTRY_SIZE + load16(sizes) + load16(sizes + 2) + load16(sizes + 4);
		if (at > size || load16(entry + ENTRY_METHOD))
			continue;
		if (name ? strlen(name) != load16(sizes) ||
				    memcmp(name, entry + ENTRY_SIZE, load16(sizes)) != 0
			 : offset - header >= stored + HEADER_SIZE + (uint64_t)2 * UINT16_MAX)
			continue;

		uint64_t start = start_of(apk, entry);

		if (start && (name || offset - start < stored))
			return (struct apk_member){ open_member(store, apk, start, stored), start };
	}
	return (struct apk_member){ 0 };
}
