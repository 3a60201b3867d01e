/*
 * The units of a file with DWARF, and their entries. We read these ourselves because libdw needs
 * all sections in memory and unpacked before its first answer, and maps the files that it opens
 * itself. Damage costs only what it hides. Running out of memory is noted in the store.
 */
#pragma once

#include "decoder/code/dwarf/debug_sections.h"

#define NO_OFFSET UINT64_MAX

/* The attributes that are of use. */
enum attribute {
	AT_NAME,
	AT_LINKAGE_NAME,
	AT_LOW_PC,
	AT_HIGH_PC,
	AT_RANGES,
	AT_ORIGIN, /* abstract, or a specification */
	AT_CALL_FILE,
	AT_CALL_LINE,
	AT_DISCRIMINATOR,
	AT_DECL_FILE,
	AT_DECL_LINE,
	AT_STMT_LIST,
	AT_COMP_DIR,
	AT_DWO_NAME,
	AT_DWO_ID,
	AT_ADDR_BASE,
	AT_STR_OFFSETS_BASE,
	AT_RNGLISTS_BASE,
	AT_RANGES_BASE,
	AT_OTHER
};

struct dwarf_value {
	uint64_t form; /* 0 if there is no value */
	union {
		uint64_t number;
		const char *text; /* of DW_FORM_string */
	};
};

struct dwarf_entry {
	uint32_t tag; /* 0 at the end of a list of children */
	uint32_t present;
	bool has_children;
	struct dwarf_value values[AT_OTHER + 1];
};

struct dwarf_sizes {
	uint16_t version;
	uint8_t offset, address;
};

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t offset, entries, end; /* in .debug_info */
	struct dwarf_sizes sizes;
	uint64_t abbreviations_offset, dwo_id;
	struct abbreviations *abbreviations;
	struct dwarf_unit
		*skeleton; /* of a split unit, which has its addresses and lines; or itself */

	/* These are from its first entry. See unit_read_root(). */
	bool has_root;
	uint64_t low_pc, line_table, addr_base, str_offsets_base, rnglists_base, ranges_base;
	struct dwarf_value folder;

	struct unit_source *source; /* see unit_source.h */
};

struct dwarf_file {
	struct debug_sections sections;
	bool is_split;
	struct dwarf_file *shared;      /* what dwz has moved out of it, or NULL */
	VEC(struct dwarf_unit *) units; /* as they were asked for */
	VEC(struct unit_offset { uint64_t offset; })
	starts; /* of the first ones, and where they end */
	VEC(struct abbreviations *) abbreviations;
	struct index_map unit_index, abbreviations_index;
};

void dwarf_file_deinit(struct dwarf_file *file);

/* These give NULL if there is none. */
struct dwarf_unit *unit_at(struct dwarf_file *file, uint64_t offset);
struct dwarf_unit *unit_numbered(struct dwarf_file *file, size_t index);

/* Read the first entry into @root, and fill in the unit from it. */
bool unit_read_root(struct dwarf_unit *unit, struct dwarf_entry *root);
static inline bool unit_is_ready(struct dwarf_unit *unit)
{
	struct dwarf_entry root;

	return unit->has_root || unit_read_root(unit, &root);
}

/* All of its entries. */
struct dwarf_cursor unit_entries(struct dwarf_unit *unit);
/* False at the end, and at damage. */
bool read_entry(struct dwarf_unit *unit, struct dwarf_cursor *cursor, struct dwarf_entry *entry);
/* Read the entry that a @reference in @unit leads to, and give its unit, or NULL. */
struct dwarf_unit *follow_reference(struct dwarf_unit *unit, struct dwarf_value reference,
				    struct dwarf_entry *entry);

static inline struct dwarf_value value_of(const struct dwarf_entry *entry, enum attribute name)
{
	return entry->present >> name & 1 ? entry->values[name] : (struct dwarf_value){ 0 };
}

/* An unknown form ends the cursor. */
struct dwarf_value read_value(struct dwarf_cursor *cursor, uint64_t form, struct dwarf_sizes sizes);
