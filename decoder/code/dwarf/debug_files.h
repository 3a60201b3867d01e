/* Which file has a program's DWARF, and which unit in it has an address. The caller holds the lock.
 */
#pragma once

#include "decoder/code/dwarf/address_ranges.h"
#include "decoder/code/dwarf/units.h"

struct program_dwarf {
	struct image *image;
	struct dwarf_file *main;        /* NULL if it has no DWARF */
	VEC(struct dwarf_file *) files; /* with dwz's file and those of split units */
	struct dwarf_file *package;     /* the .dwp file, or NULL */
	bool sought_package, has_unlisted;
	/* Their owners index `offsets`. clang lists no unit in .debug_aranges. */
	range_list listed, unlisted;
	VEC(uint64_t) offsets;
};

/* Whether @image has DWARF that can be read. This reads none. */
bool has_dwarf(const struct image *image);

void program_dwarf_init(struct program_dwarf *program, struct auxflow_code *store,
			struct image *image);
void program_dwarf_deinit(struct program_dwarf *program);

/* NULL if none has the link-time @address. Lowers @until to where the answer changes. */
struct dwarf_unit *unit_of_address(struct program_dwarf *program, uint64_t address,
				   uint64_t *until);

/* The unit that has the entries of @unit: its split unit if that is found, else itself. */
struct dwarf_unit *find_split_unit(struct program_dwarf *program, struct dwarf_unit *unit);

/* @part is also found at the path of its program or debug file, followed by @suffix. */
typedef bool dwarf_part_visitor(void *context, const char *suffix, const struct image *part);

/* The further files that the DWARF of @image needs and that are found. False if @visit is. */
bool each_dwarf_part(struct auxflow_code *store, struct image *image, dwarf_part_visitor *visit,
		     void *context);
