/* Fedora and Android keep the symbols of a stripped file in it, as an ELF file packed with xz. */
#include "decoder/code/sections.h"
#include "decoder/code/store_problems.h"
#include "decoder/code/symbols/sources.h"

#include <lzma.h>

enum {
	MOST_BYTES = 512 << 20,
	CHUNK = 1 << 16
};

struct liblzma {
	LAZY_POINTER(lzma_stream_decoder);
	LAZY_POINTER(lzma_code);
	LAZY_POINTER(lzma_end);
};

static bool unpack(const struct liblzma *api, const Elf_Data *packed, struct image **unpacked)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret result = api->lzma_stream_decoder(&stream, MOST_BYTES, 0);
	VEC(uint8_t) bytes = { 0 };

	while (result == LZMA_OK && bytes.count < MOST_BYTES) {
		if (!vec_reserve(&bytes, CHUNK)) {
			result = LZMA_MEM_ERROR;
			break;
		}
		stream.next_out = bytes.items + bytes.count;
		stream.avail_out = CHUNK;
		result = api->lzma_code(&stream, LZMA_FINISH);
		bytes.count = stream.total_out;
	}
	api->lzma_end(&stream);
	if (result == LZMA_STREAM_END && bytes.count &&
	    !(*unpacked = image_copy(bytes.items, bytes.count)))
		result = LZMA_MEM_ERROR;
	vec_free(&bytes);
	return result != LZMA_MEM_ERROR;
}

bool unpack_mini_debug_info(struct auxflow_code *store, const struct image *image,
			    struct image **unpacked)
{
	static const struct lazy_symbol symbols[] = {
		LAZY_SYMBOL(struct liblzma, lzma_stream_decoder),
		LAZY_SYMBOL(struct liblzma, lzma_code),
		LAZY_SYMBOL(struct liblzma, lzma_end),
	};
	const Elf_Data *packed = section_bytes(image, find_section(image, ".gnu_debugdata").handle);
	struct lazy_library library = { 0 };
	struct liblzma api;

	if (!packed || !packed->d_buf)
		return true;

	bool had_memory = !store_load_library(
				  store, &library, "liblzma.so.5", symbols, ARRAY_COUNT(symbols),
				  &api, "functions that only .gnu_debugdata names have no names") ||
			  unpack(&api, packed, unpacked);

	lazy_library_close(&library);
	return had_memory;
}
