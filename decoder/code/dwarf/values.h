/* What the value of an attribute stands for, which is often in another section. */
#pragma once

#include "decoder/code/dwarf/units.h"

/* NULL if it is no string. */
const char *string_of(struct dwarf_unit *unit, struct dwarf_value value);
/* 0 if it is no address. */
uint64_t address_of(struct dwarf_unit *unit, struct dwarf_value value);

/* The addresses of an entry, one range after the other. */
struct range_reader {
	struct dwarf_unit *unit;
	uint64_t low, high;
	uint64_t base, offset; /* of a list; NO_OFFSET after its end */
	bool has_one;
};

struct range_reader ranges_of(struct dwarf_unit *unit, const struct dwarf_entry *entry);
/* Sets `low` and `high`. */
bool next_range(struct range_reader *ranges);

/* The linker leaves the code that it drops at address 0, or with nothing in it. */
static inline bool range_has_code(const struct range_reader *range)
{
	return range->low && range->low < range->high;
}
