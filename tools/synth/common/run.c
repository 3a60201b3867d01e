/* A run file is one zstd frame. It holds varints and sized byte strings, as run_save() lists. */
#include "common/run.h"

#include <string.h>
#include <zstd.h>

enum {
	RUN_MAGIC = 0x314e5552, /* "RUN1" */
	COMPRESSION_LEVEL = 9,
	ENDS_PER_MODE = 32,
};

void run_add_step(struct run *run, uint32_t from, uint32_t to)
{
	struct block *block = &run->blocks.items[from];
	size_t choice = 0;
	while (choice < block->successors.count && block->successors.items[choice] != to)
		choice++;
	if (choice == block->successors.count)
		vec_push(&block->successors, to);
	put_varint(&run->steps, choice);
}

uint64_t block_instruction_address(const struct block *block, size_t index)
{
	uint64_t address = block->address;
	for (size_t i = 0; i < index; i++)
		address += block->lengths.data[i];
	return address;
}

static void put_sized(struct bytes *out, const void *data, size_t size)
{
	put_varint(out, size);
	put_data(out, data, size);
}

void run_save(const struct run *run, const char *path)
{
	struct bytes plain = { 0 };
	put_varint(&plain, RUN_MAGIC);
	put_varint(&plain, run->arch);
	put_sized(&plain, run->comm, strlen(run->comm));
	put_varint(&plain, run->mappings.count);
	vec_foreach (mapping, &run->mappings) {
		put_varint(&plain, mapping->address);
		put_varint(&plain, mapping->size);
		put_varint(&plain, mapping->file_offset);
		put_sized(&plain, mapping->path, strlen(mapping->path));
		put_sized(&plain, mapping->build_id.data, mapping->build_id.size);
	}
	put_varint(&plain, run->blocks.count);
	vec_foreach (block, &run->blocks) {
		put_varint(&plain, block->address);
		put_varint(&plain, block->mode * ENDS_PER_MODE + block->end);
		put_sized(&plain, block->lengths.data, block->lengths.size);
		put_varint(&plain, block->successors.count);
		vec_foreach (successor, &block->successors)
			put_varint(&plain, *successor);
	}
	put_sized(&plain, run->steps.data, run->steps.size);

	struct bytes packed = { 0 };
	bytes_extend(&packed, ZSTD_compressBound(plain.size));
	packed.size =
		ZSTD_compress(packed.data, packed.size, plain.data, plain.size, COMPRESSION_LEVEL);
	if (ZSTD_isError(packed.size))
		die("cannot compress %s: %s", path, ZSTD_getErrorName(packed.size));
	write_whole_file(path, &packed);
	bytes_free(&packed);
	bytes_free(&plain);
}

struct reader {
	const char *path;
	struct bytes content;
	size_t position;
};

static void require(const struct reader *reader, bool condition)
{
	if (!condition)
		die("%s is not a run made by 'auxflow-synth record', or is damaged", reader->path);
}

static uint64_t get_varint(struct reader *reader)
{
	uint64_t value = 0;
	for (unsigned shift = 0;; shift += 7) {
		require(reader, shift < 64 && reader->position < reader->content.size);
		uint8_t byte = reader->content.data[reader->position++];
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

static uint32_t get_below(struct reader *reader, uint64_t limit)
{
	uint64_t value = get_varint(reader);
	require(reader, value < limit);
	return (uint32_t)value;
}

static struct bytes get_sized(struct reader *reader)
{
	struct bytes bytes = { 0 };
	size_t size = get_varint(reader);
	require(reader, size <= reader->content.size - reader->position);
	put_data(&bytes, reader->content.data + reader->position, size);
	reader->position += size;
	return bytes;
}

static char *get_string(struct reader *reader)
{
	struct bytes text = get_sized(reader);
	put_u8(&text, 0);
	return (char *)text.data;
}

static struct mapping get_mapping(struct reader *reader)
{
	struct mapping mapping = { 0 };
	mapping.address = get_varint(reader);
	mapping.size = get_varint(reader);
	mapping.file_offset = get_varint(reader);
	mapping.path = get_string(reader);
	mapping.build_id = get_sized(reader);
	return mapping;
}

static struct block get_block(struct reader *reader, size_t block_count)
{
	struct block block = { .address = get_varint(reader) };
	uint32_t class = get_below(reader, (uint64_t)(MODE_16 + 1) * ENDS_PER_MODE);
	block.mode = class / ENDS_PER_MODE;
	block.end = class % ENDS_PER_MODE;
	require(reader, block.end <= END_XABORT);
	block.lengths = get_sized(reader);
	require(reader, block.lengths.size > 0);
	block.next_address = block_instruction_address(&block, block.lengths.size);
	for (uint64_t left = get_varint(reader); left; left--)
		vec_push(&block.successors, get_below(reader, block_count));
	return block;
}

static void decompress(struct reader *reader)
{
	struct bytes packed = read_whole_file(reader->path);
	size_t size = ZSTD_getFrameContentSize(packed.data, packed.size);
	require(reader, size < ZSTD_CONTENTSIZE_ERROR);
	uint8_t *plain = bytes_extend(&reader->content, size);
	require(reader, ZSTD_decompress(plain, size, packed.data, packed.size) == size);
	bytes_free(&packed);
}

void run_load(struct run *run, const char *path)
{
	struct reader reader = { .path = path };
	decompress(&reader);
	require(&reader, get_varint(&reader) == RUN_MAGIC);
	run->arch = get_below(&reader, ARCH_ARM + 1);
	run->comm = get_string(&reader);
	for (uint64_t left = get_varint(&reader); left; left--)
		vec_push(&run->mappings, get_mapping(&reader));
	size_t block_count = get_below(&reader, UINT32_MAX);
	require(&reader, block_count > 0);
	while (run->blocks.count < block_count)
		vec_push(&run->blocks, get_block(&reader, block_count));
	run->steps = get_sized(&reader);
	bytes_free(&reader.content);
}
