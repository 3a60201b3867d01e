#include "decoder/code/runtime/jitdump.h"

#include "decoder/base/bytes.h"
#include "decoder/code/symbols/listed_symbols.h"

enum {
	MAGIC = 0x4a695444,
	FLAG_TICKS = 1,
	/* Offsets in the header. */
	HEADER_OWN_SIZE = 8,
	HEADER_MACHINE = 12,
	HEADER_FLAGS = 32,
	HEADER_SIZE = 40,
	/* Offsets in a record. */
	RECORD_OWN_SIZE = 4,
	RECORD_TIME = 8,
	RECORD_BODY = 16,
	LOAD_ADDRESS = 32,
	LOAD_CODE_SIZE = 40,
	LOAD_INDEX = 48,
	LOAD_NAME = 56,
	MOVE_NEW_ADDRESS = 40,
	MOVE_INDEX = 56,
	MOVE_SIZE = 64,
};

enum {
	CODE_LOAD,
	CODE_MOVE
};

struct fit check_jitdump(const struct dso *dso, const struct image *image)
{
	enum architecture architecture = dso->capture->architecture;
	const uint8_t *header = image_bytes(image, 0, HEADER_SIZE);

	if (!header || image->size < HEADER_SIZE || load32(header) != MAGIC)
		return (struct fit){ AUXFLOW_FILE_MISSING, "is no little-endian jitdump file" };
	if (architecture && architecture_of(load32(header + HEADER_MACHINE)) != architecture)
		return (struct fit){ AUXFLOW_FILE_WRONG_ARCHITECTURE,
				     "is for another architecture" };
	return (struct fit){ AUXFLOW_FILE_FOUND, NULL };
}

struct jitdump_reader {
	struct jitdump *dump;
	const struct image *image;
	const uint8_t *bytes;
	struct symbol_table *symbols;
	struct index_map by_code_index;
};

static bool read_load(struct jitdump_reader *reader, const uint8_t *record, uint32_t size)
{
	const uint8_t *name_end =
		size > LOAD_NAME ? memchr(record + LOAD_NAME, 0, size - LOAD_NAME) : NULL;

	if (!name_end)
		return true;

	struct jit_function function = { load64(record + RECORD_TIME),
					 load64(record + LOAD_ADDRESS),
					 load64(record + LOAD_CODE_SIZE),
					 (uint64_t)(name_end + 1 - reader->bytes) };

	if (!function.size || function.size >= (uint64_t)(record + size - name_end))
		return true;
	/* The bytes end the record, so any padding lies between them and the name. */
	function.file_offset = (uint64_t)(record + size - reader->bytes) - function.size;
	return vec_add(&reader->dump->functions, &reader->by_code_index,
		       load64(record + LOAD_INDEX), function) &&
	       symbols_add(reader->symbols, function.file_offset, function.size,
			   (const char *)record + LOAD_NAME);
}

static bool read_move(struct jitdump_reader *reader, const uint8_t *record, uint32_t size)
{
	uint32_t index = size < MOVE_SIZE ? NO_INDEX
					  : index_map_get(&reader->by_code_index,
							  load64(record + MOVE_INDEX));

	if (index >= reader->dump->functions.count)
		return true;

	struct jit_function function = reader->dump->functions.items[index];

	function.time = load64(record + RECORD_TIME);
	function.address = load64(record + MOVE_NEW_ADDRESS);
	return vec_push(&reader->dump->functions, function);
}

static bool read_records(struct jitdump_reader *reader)
{
	const struct image *image = reader->image;
	uint64_t at = MAX(load32(reader->bytes + HEADER_OWN_SIZE), HEADER_SIZE);

	while (at + RECORD_BODY <= image->size && reader->dump->functions.count < MAX_MAPS) {
		const uint8_t *record = reader->bytes + at;
		uint32_t type = load32(record), size = load32(record + RECORD_OWN_SIZE);

		if (size < RECORD_BODY || size > image->size - at)
			break;
		if ((type == CODE_LOAD && !read_load(reader, record, size)) ||
		    (type == CODE_MOVE && !read_move(reader, record, size)))
			return false;
		at += size;
	}
	return true;
}

bool jitdump_read(struct jitdump *dump, struct auxflow_code *store, struct image *image)
{
	struct jitdump_reader reader = { .dump = dump,
					 .image = image,
					 .bytes = image_bytes(image, 0, image->size),
					 .symbols = symbols_empty() };
	bool read = reader.symbols && (!reader.bytes || read_records(&reader));

	dump->counts_ticks = reader.bytes && load64(reader.bytes + HEADER_FLAGS) & FLAG_TICKS;
	pthread_mutex_lock(&store->lock);
	if (read && !image->segments.count) {
		read = vec_push(&image->segments, (struct load_segment){ 0, image->size, 0, true });
		reader.symbols = atomic_exchange(&image->symbols, reader.symbols);
	}
	pthread_mutex_unlock(&store->lock);
	symbol_table_destroy(reader.symbols);
	index_map_free(&reader.by_code_index);
	return read;
}
