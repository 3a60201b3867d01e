#include "decoder/code/dwarf/values.h"

#include <dwarf.h>

enum {
	LONGEST_RANGE_ENTRY = 32
};

static uint64_t number_in(struct dwarf_file *file, enum debug_section_id id, uint64_t base,
			  uint64_t index, uint8_t size, uint64_t otherwise)
{
	struct dwarf_cursor slot = debug_bytes(&file->sections, id, base + index * size, size);
	uint64_t number = dwarf_fixed(&slot, size);

	return slot.has_overrun ? otherwise : number;
}

const char *string_of(struct dwarf_unit *unit, struct dwarf_value value)
{
	struct dwarf_file *file = unit->file;

	switch (value.form) {
	case DW_FORM_string:
		return value.text;
	case DW_FORM_strp:
		return debug_string(&file->sections, DEBUG_STR, value.number);
	case DW_FORM_line_strp:
		return debug_string(&file->sections, DEBUG_LINE_STR, value.number);
	case DW_FORM_GNU_strp_alt:
		return file->shared ? debug_string(&file->shared->sections, DEBUG_STR, value.number)
				    : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return debug_string(&file->sections, DEBUG_STR,
				    number_in(file, DEBUG_STR_OFFSETS, unit->str_offsets_base,
					      value.number, unit->sizes.offset, NO_OFFSET));
	default:
		return NULL;
	}
}

static uint64_t address_numbered(const struct dwarf_unit *unit, uint64_t index)
{
	unit = unit->skeleton;
	return number_in(unit->file, DEBUG_ADDR, unit->addr_base, index, unit->sizes.address, 0);
}

static bool is_address_index(uint64_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t address_of(struct dwarf_unit *unit, struct dwarf_value value)
{
	if (is_address_index(value.form))
		return address_numbered(unit, value.number);
	return value.form == DW_FORM_addr ? value.number : 0;
}

struct range_reader ranges_of(struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
	struct range_reader ranges = { .unit = unit,
				       .base = unit->skeleton->low_pc,
				       .offset = NO_OFFSET };
	struct dwarf_value list = value_of(entry, AT_RANGES), high = value_of(entry, AT_HIGH_PC);

	if (high.form) {
		ranges.has_one = true;
		ranges.low = address_of(unit, value_of(entry, AT_LOW_PC));
		ranges.high = high.form == DW_FORM_addr || is_address_index(high.form)
				      ? address_of(unit, high)
				      : ranges.low + high.number;
	} else if (list.form == DW_FORM_rnglistx) {
		ranges.offset = number_in(unit->file, DEBUG_RNGLISTS, unit->rnglists_base,
					  list.number, unit->sizes.offset, NO_OFFSET);
		ranges.offset += ranges.offset == NO_OFFSET ? 0 : unit->rnglists_base;
	} else if (list.form) {
		ranges.offset = list.number;
		if (unit->skeleton != unit && unit->sizes.version < 5)
			ranges.offset += unit->skeleton->ranges_base;
	}
	return ranges;
}

enum list_entry {
	END_OF_LIST,
	NEW_BASE,
	RANGE
};

static enum list_entry read_old_range(struct range_reader *ranges, struct dwarf_cursor *list)
{
	uint8_t size = ranges->unit->sizes.address;
	uint64_t low = dwarf_fixed(list, size), high = dwarf_fixed(list, size);

	if (low == (size == 4 ? UINT32_MAX : UINT64_MAX)) {
		ranges->base = high;
		return NEW_BASE;
	}
	ranges->low = ranges->base + low;
	ranges->high = ranges->base + high;
	return low || high ? RANGE : END_OF_LIST;
}

static enum list_entry read_range(struct range_reader *ranges, struct dwarf_cursor *list)
{
	const struct dwarf_unit *unit = ranges->unit;
	uint8_t kind = dwarf_byte(list);

	switch (kind) {
	case DW_RLE_base_addressx:
		ranges->base = address_numbered(unit, dwarf_leb128(list, false));
		return NEW_BASE;
	case DW_RLE_base_address:
		ranges->base = dwarf_fixed(list, unit->sizes.address);
		return NEW_BASE;
	case DW_RLE_offset_pair:
		ranges->low = ranges->base + dwarf_leb128(list, false);
		ranges->high = ranges->base + dwarf_leb128(list, false);
		return RANGE;
	case DW_RLE_startx_endx:
	case DW_RLE_startx_length:
		ranges->low = address_numbered(unit, dwarf_leb128(list, false));
		break;
	case DW_RLE_start_end:
	case DW_RLE_start_length:
		ranges->low = dwarf_fixed(list, unit->sizes.address);
		break;
	default:
		return END_OF_LIST;
	}
	ranges->high = kind == DW_RLE_start_end ? dwarf_fixed(list, unit->sizes.address)
		       : kind == DW_RLE_startx_endx
			       ? address_numbered(unit, dwarf_leb128(list, false))
			       : ranges->low + dwarf_leb128(list, false);
	return RANGE;
}

bool next_range(struct range_reader *ranges)
{
	bool is_old = ranges->unit->sizes.version < 5;
	struct dwarf_file *file = (is_old ? ranges->unit->skeleton : ranges->unit)->file;
	enum list_entry found = ranges->has_one ? RANGE : NEW_BASE;

	ranges->has_one = false;
	while (found == NEW_BASE && ranges->offset != NO_OFFSET) {
		struct dwarf_cursor list =
			debug_bytes(&file->sections, is_old ? DEBUG_RANGES : DEBUG_RNGLISTS,
				    ranges->offset, LONGEST_RANGE_ENTRY);

		ranges->offset += dwarf_left(&list);
		found = is_old ? read_old_range(ranges, &list) : read_range(ranges, &list);
		ranges->offset -= dwarf_left(&list);
		if (list.has_overrun || found == END_OF_LIST) {
			ranges->offset = NO_OFFSET;
			return false;
		}
	}
	return found == RANGE;
}
