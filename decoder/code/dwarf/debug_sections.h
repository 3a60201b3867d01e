/* The DWARF sections of one file. Their bytes are loaded, or unpacked, only as far as they are
 * asked for. */
#pragma once

#include "decoder/code/dwarf/cursor.h"
#include "decoder/code/store.h"

enum debug_section_id {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_ARANGES,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_CU_INDEX,
	DEBUG_SECTION_COUNT
};

struct debug_section {
	uint64_t size;                  /* when unpacked; 0 if it is absent */
	uint64_t file_offset, file_end; /* of a packed one: what is left to unpack */
	uint32_t packing;               /* an ELFCOMPRESS_*, or 0 */
	void *stream;
	uint8_t *unpacked;
	uint64_t ready;
};

struct debug_sections {
	struct auxflow_code *store;
	struct image *image;
	struct image *program; /* that they describe, and that fails if they cannot be read */
	bool is_big_endian;
	struct debug_section all[DEBUG_SECTION_COUNT];
};

/* With @is_split, those whose names end in .dwo. */
void debug_sections_init(struct debug_sections *sections, struct auxflow_code *store,
			 struct image *image, struct image *program, bool is_split);
void debug_sections_deinit(struct debug_sections *sections);

/* Up to @size bytes: fewer at the end of the section, or where it is damaged. They stay in place.
 */
struct dwarf_cursor debug_bytes(struct debug_sections *sections, enum debug_section_id id,
				uint64_t offset, uint64_t size);
/* The same for a unit or table at @offset, from its length on. */
struct dwarf_cursor debug_table(struct debug_sections *sections, enum debug_section_id id,
				uint64_t offset);
/* The same for a few bytes that are needed only once. They may be put in @buffer. */
struct dwarf_cursor debug_peek(struct debug_sections *sections, enum debug_section_id id,
			       uint64_t offset, uint8_t *buffer, size_t size);
/* NULL if there is none. */
const char *debug_string(struct debug_sections *sections, enum debug_section_id id,
			 uint64_t offset);
