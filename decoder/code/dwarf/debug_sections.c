#include "decoder/code/dwarf/debug_sections.h"

#include "decoder/code/sections.h"

#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
	PACKED_WITH_ZSTD = 2,
	HIGHEST_RATIO = 1100, /* a little more than zlib can reach */
	STEP_BYTES = 32 << 10,
	LONGEST_LENGTH = 12,
};

static enum debug_section_id id_of(const char *name, bool is_split)
{
	static const char *const names[DEBUG_SECTION_COUNT] = {
		[DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",
		[DEBUG_ARANGES] = "aranges",   [DEBUG_LINE] = "line",
		[DEBUG_LINE_STR] = "line_str", [DEBUG_STR] = "str",
		[DEBUG_ADDR] = "addr",         [DEBUG_STR_OFFSETS] = "str_offsets",
		[DEBUG_RANGES] = "ranges",     [DEBUG_RNGLISTS] = "rnglists",
		[DEBUG_CU_INDEX] = "cu_index",
	};
	enum debug_section_id id = 0;

	if (strncmp(name, ".debug_", 7) != 0 && strncmp(name, ".zdebug_", 8) != 0)
		return DEBUG_SECTION_COUNT;
	name = strchr(name, '_') + 1;
	for (size_t length = strcspn(name, "."); id < DEBUG_SECTION_COUNT; id++)
		if (!strncmp(name, names[id], length) && !names[id][length] &&
		    !strcmp(name + length, is_split && id != DEBUG_CU_INDEX ? ".dwo" : ""))
			break;
	return id;
}

static struct dwarf_cursor file_bytes(struct debug_sections *sections, uint64_t offset,
				      uint64_t size)
{
	const uint8_t *bytes = size ? image_bytes(sections->image, offset, size) : NULL;

	if (size && !bytes)
		sections->program->unreadable_part = sections->image;
	return (struct dwarf_cursor){ bytes, bytes ? bytes + size : NULL, sections->is_big_endian,
				      false };
}

static struct debug_section describe(struct debug_sections *sections, const GElf_Shdr *header,
				     bool has_old_packing)
{
	struct debug_section section = { .size = header->sh_size,
					 .file_offset = header->sh_offset,
					 .file_end = header->sh_offset + header->sh_size };
	uint64_t word = gelf_getclass(sections->image->elf) == ELFCLASS32 ? 4 : 8;

	if (!has_old_packing && !(header->sh_flags & SHF_COMPRESSED))
		return section;

	uint64_t header_size = MIN(has_old_packing ? 12 : 3 * word, header->sh_size);
	struct dwarf_cursor start = file_bytes(sections, header->sh_offset, header_size);

	/* The old header is "ZLIB" and the size. */
	start.is_big_endian |= has_old_packing;
	section.packing = (uint32_t)dwarf_fixed(&start, 4);
	section.packing = has_old_packing ? ELFCOMPRESS_ZLIB : section.packing;
	dwarf_skip(&start, has_old_packing ? 0 : word - 4);
	section.size = dwarf_fixed(&start, has_old_packing ? 8 : word);
	section.file_offset += header_size;
	if ((section.packing != ELFCOMPRESS_ZLIB && section.packing != PACKED_WITH_ZSTD) ||
	    section.size / HIGHEST_RATIO > sections->image->size)
		section.size = 0;
	return section;
}

void debug_sections_init(struct debug_sections *sections, struct auxflow_code *store,
			 struct image *image, struct image *program, bool is_split)
{
	*sections = (struct debug_sections){ .store = store, .image = image, .program = program };
	sections->is_big_endian = elf_getident(image->elf, NULL)[EI_DATA] == ELFDATA2MSB;
	for_each_section (section, image) {
		const GElf_Shdr *header = &section.header;
		const char *name = section_name(image, &section);
		enum debug_section_id id = id_of(name, is_split);

		/* Units of types have sections of their own, before that of the code. */
		if (id < DEBUG_SECTION_COUNT && header->sh_type != SHT_NOBITS &&
		    !(header->sh_flags & SHF_GROUP) && header->sh_offset < image->size &&
		    header->sh_size <= image->size - header->sh_offset)
			sections->all[id] = describe(sections, header, name[1] == 'z');
	}
}

/* ---- Unpacking ---- */

static void end_stream(struct debug_section *section)
{
	if (section->packing == PACKED_WITH_ZSTD) {
		ZSTD_freeDStream(section->stream);
	} else if (section->stream) {
		inflateEnd(section->stream);
		free(section->stream);
	}
	section->stream = NULL;
}

static bool start_stream(struct debug_section *section)
{
	if (section->packing == PACKED_WITH_ZSTD)
		section->stream = ZSTD_createDStream();
	else if ((section->stream = calloc(1, sizeof(z_stream))) &&
		 inflateInit(section->stream) != Z_OK)
		end_stream(section);
	/* The checksum stands at the end, which is seldom reached. */
	if (section->stream && section->packing != PACKED_WITH_ZSTD)
		inflateValidate(section->stream, false);
	return section->stream && (section->unpacked = malloc(section->size));
}

/* Gives whether there may be more. */
static bool unpack_step(struct debug_sections *sections, struct debug_section *section)
{
	struct dwarf_cursor packed =
		file_bytes(sections, section->file_offset,
			   MIN(section->file_end - section->file_offset, STEP_BYTES));
	ZSTD_inBuffer in = { packed.at, dwarf_left(&packed), 0 };
	ZSTD_outBuffer out = { section->unpacked + section->ready,
			       MIN(section->size - section->ready, STEP_BYTES), 0 };
	bool is_sound, has_memory;

	if (section->packing == PACKED_WITH_ZSTD) {
		size_t result = ZSTD_decompressStream(section->stream, &out, &in);

		is_sound = !ZSTD_isError(result);
		has_memory = ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation;
	} else {
		z_stream *stream = section->stream;

		stream->next_in = (uint8_t *)packed.at;
		stream->avail_in = (unsigned)in.size;
		stream->next_out = out.dst;
		stream->avail_out = (unsigned)out.size;

		int result = inflate(stream, Z_NO_FLUSH);

		in.pos = in.size - stream->avail_in;
		out.pos = out.size - stream->avail_out;
		is_sound = result == Z_OK;
		has_memory = result != Z_MEM_ERROR;
	}
	section->file_offset += in.pos;
	section->ready += out.pos;
	return store_check(sections->store, has_memory) && is_sound && (in.pos || out.pos) &&
	       section->ready < section->size;
}

static void unpack_until(struct debug_sections *sections, struct debug_section *section,
			 uint64_t end)
{
	bool goes_on = section->unpacked || store_check(sections->store, start_stream(section));
	uint64_t before = section->ready;

	while (goes_on && section->stream && section->ready < end)
		goes_on = unpack_step(sections, section);
	sections->store->table_bytes += section->ready - before;
	if (goes_on)
		return;
	end_stream(section);
	section->size = section->ready;
}

void debug_sections_deinit(struct debug_sections *sections)
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		end_stream(&sections->all[i]);
		free(sections->all[i].unpacked);
	}
}

/* ---- Bytes ---- */

struct dwarf_cursor debug_bytes(struct debug_sections *sections, enum debug_section_id id,
				uint64_t offset, uint64_t size)
{
	struct debug_section *section = &sections->all[id];

	size = offset < section->size ? MIN(size, section->size - offset) : 0;
	if (!section->packing || !size)
		return file_bytes(sections, section->file_offset + offset, size);
	if (section->ready < offset + size)
		unpack_until(sections, section, offset + size);
	if (section->ready <= offset)
		return file_bytes(sections, 0, 0);
	return (struct dwarf_cursor){ section->unpacked + offset,
				      section->unpacked + MIN(offset + size, section->ready),
				      sections->is_big_endian, false };
}

struct dwarf_cursor debug_table(struct debug_sections *sections, enum debug_section_id id,
				uint64_t offset)
{
	struct dwarf_cursor start = debug_bytes(sections, id, offset, LONGEST_LENGTH);
	uint8_t offset_size;
	uint64_t length = dwarf_length(&start, &offset_size);

	return debug_bytes(sections, id, offset,
			   MIN(length, INT64_MAX) + (offset_size == 8 ? LONGEST_LENGTH : 4));
}

struct dwarf_cursor debug_peek(struct debug_sections *sections, enum debug_section_id id,
			       uint64_t offset, uint8_t *buffer, size_t size)
{
	const struct debug_section *section = &sections->all[id];
	struct file_copy *file = sections->image->file;

	if (section->packing || !file || !file->has_piece || offset >= section->size ||
	    size > section->size - offset ||
	    file->has_piece[(section->file_offset + offset) >> PIECE_LOG] ||
	    !file_copy_read(file, buffer, section->file_offset + offset, size))
		return debug_bytes(sections, id, offset, size);
	return (struct dwarf_cursor){ buffer, buffer + size, sections->is_big_endian, false };
}

const char *debug_string(struct debug_sections *sections, enum debug_section_id id, uint64_t offset)
{
	for (uint64_t size = 256;; size *= 16) {
		struct dwarf_cursor bytes = debug_bytes(sections, id, offset, size);
		bool is_all = dwarf_left(&bytes) < size;
		const char *text = dwarf_string(&bytes);

		if (text || is_all)
			return text;
	}
}
