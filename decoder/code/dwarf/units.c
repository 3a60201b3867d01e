#include "decoder/code/dwarf/units.h"

#include "decoder/code/dwarf/values.h"

#include <dwarf.h>

enum {
	LONGEST_HEADER = 40,
	LONGEST_ABBREVIATION = 1024,
	USUAL_ENTRY = 256,
};

/* ---- Abbreviations ---- */

struct abbreviation {
	uint64_t code;
	uint32_t tag, first, count;
	bool has_children;
};

struct attribute_form {
	uint32_t form, name; /* enum attribute */
	uint64_t implicit;
};

/* One table, as far as it has been read. */
struct abbreviations {
	uint64_t next; /* NO_OFFSET after its end */
	VEC(struct abbreviation) all;
	VEC(struct attribute_form) forms;
	struct index_map unusual; /* those whose code is not their number */
};

static enum attribute attribute_named(uint64_t name)
{
	static const struct {
		uint16_t name, attribute;
	} known[] = {
		{ DW_AT_name, AT_NAME },
		{ DW_AT_decl_file, AT_DECL_FILE },
		{ DW_AT_decl_line, AT_DECL_LINE },
		{ DW_AT_linkage_name, AT_LINKAGE_NAME },
		{ DW_AT_MIPS_linkage_name, AT_LINKAGE_NAME },
		{ DW_AT_low_pc, AT_LOW_PC },
		{ DW_AT_high_pc, AT_HIGH_PC },
		{ DW_AT_ranges, AT_RANGES },
		{ DW_AT_abstract_origin, AT_ORIGIN },
		{ DW_AT_specification, AT_ORIGIN },
		{ DW_AT_call_file, AT_CALL_FILE },
		{ DW_AT_call_line, AT_CALL_LINE },
		{ 0x2136, AT_DISCRIMINATOR }, /* a GNU one, which dwarf.h lacks */
		{ DW_AT_stmt_list, AT_STMT_LIST },
		{ DW_AT_comp_dir, AT_COMP_DIR },
		{ DW_AT_dwo_name, AT_DWO_NAME },
		{ DW_AT_GNU_dwo_name, AT_DWO_NAME },
		{ DW_AT_GNU_dwo_id, AT_DWO_ID },
		{ DW_AT_addr_base, AT_ADDR_BASE },
		{ DW_AT_GNU_addr_base, AT_ADDR_BASE },
		{ DW_AT_str_offsets_base, AT_STR_OFFSETS_BASE },
		{ DW_AT_rnglists_base, AT_RNGLISTS_BASE },
		{ DW_AT_GNU_ranges_base, AT_RANGES_BASE },
	};

	for (size_t i = 0; i < ARRAY_COUNT(known); i++)
		if (known[i].name == name)
			return known[i].attribute;
	return AT_OTHER;
}

static const struct abbreviation *read_abbreviation(struct dwarf_file *file,
						    struct abbreviations *table)
{
	struct dwarf_cursor cursor =
		debug_bytes(&file->sections, DEBUG_ABBREV, table->next, LONGEST_ABBREVIATION);
	uint64_t end = table->next + dwarf_left(&cursor);
	struct abbreviation made = { .code = dwarf_leb128(&cursor, false),
				     .first = (uint32_t)table->forms.count };
	bool has_memory = true;

	table->next = NO_OFFSET;
	if (!made.code)
		return NULL;
	made.tag = (uint32_t)dwarf_leb128(&cursor, false);
	made.has_children = dwarf_byte(&cursor);
	for (; has_memory; made.count++) {
		uint64_t name = dwarf_leb128(&cursor, false), form = dwarf_leb128(&cursor, false);

		if (!form)
			break;
		has_memory = vec_push(
			&table->forms,
			(struct attribute_form){
				(uint32_t)form, attribute_named(name),
				form == DW_FORM_implicit_const ? dwarf_leb128(&cursor, true) : 0 });
	}
	if (cursor.has_overrun || !made.tag ||
	    !store_check(file->sections.store,
			 has_memory && vec_push(&table->all, made) &&
				 (made.code == table->all.count ||
				  index_map_put(&table->unusual, made.code,
						(uint32_t)table->all.count - 1))))
		return NULL;
	table->next = end - dwarf_left(&cursor);
	return vec_last(&table->all);
}

static struct abbreviations *abbreviations_at(struct dwarf_file *file, uint64_t offset)
{
	struct abbreviations **known =
		vec_find(&file->abbreviations, &file->abbreviations_index, offset);
	struct abbreviations *table = known ? *known : calloc(1, sizeof *table);

	if (known)
		return table;
	if (!table || !vec_add(&file->abbreviations, &file->abbreviations_index, offset, table)) {
		store_check(file->sections.store, false);
		free(table);
		return NULL;
	}
	table->next = offset;
	return table;
}

static const struct abbreviation *find_abbreviation(struct dwarf_unit *unit, uint64_t code)
{
	if (unlikely(!unit->abbreviations) &&
	    !(unit->abbreviations = abbreviations_at(unit->file, unit->abbreviations_offset)))
		return NULL;

	struct abbreviations *table = unit->abbreviations;

	if (likely(code <= table->all.count && table->all.items[code - 1].code == code))
		return &table->all.items[code - 1];

	const struct abbreviation *found = vec_find(&table->all, &table->unusual, code);

	while (!found || found->code != code)
		if (!(found = read_abbreviation(unit->file, table)))
			break;
	return found;
}

/* ---- Entries ---- */

ALWAYS_INLINE struct dwarf_value take_value(struct dwarf_cursor *cursor, uint64_t form,
					    struct dwarf_sizes sizes)
{
	struct dwarf_value value = { .form = unlikely(form == DW_FORM_indirect)
						     ? dwarf_leb128(cursor, false)
						     : form };

	/* clang-format off */
	switch (value.form) {
	case DW_FORM_flag_present: case DW_FORM_implicit_const:
		break;
	case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1: case DW_FORM_addrx1:
		value.number = dwarf_byte(cursor);
		break;
	case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
		value.number = dwarf_fixed(cursor, 2);
		break;
	case DW_FORM_strx3: case DW_FORM_addrx3:
		value.number = dwarf_fixed(cursor, 3);
		break;
	case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4: case DW_FORM_ref_sup4:
		value.number = dwarf_fixed(cursor, 4);
		break;
	case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
		value.number = dwarf_fixed(cursor, 8);
		break;
	case DW_FORM_addr:
		value.number = dwarf_fixed(cursor, sizes.address);
		break;
	case DW_FORM_ref_addr:
		value.number = dwarf_fixed(cursor, sizes.version == 2 ? sizes.address : sizes.offset);
		break;
	case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_sec_offset: case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt: case DW_FORM_GNU_ref_alt:
		value.number = dwarf_fixed(cursor, sizes.offset);
		break;
	case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx:
	case DW_FORM_loclistx: case DW_FORM_rnglistx: case DW_FORM_GNU_str_index: case DW_FORM_GNU_addr_index:
		value.number = dwarf_leb128(cursor, false);
		break;
	case DW_FORM_sdata:
		value.number = dwarf_leb128(cursor, true);
		break;
	case DW_FORM_string:
		value.text = dwarf_string(cursor);
		break;
	case DW_FORM_data16:
		dwarf_skip(cursor, 16);
		break;
	case DW_FORM_block1: case DW_FORM_block2: case DW_FORM_block4:
		dwarf_skip(cursor, dwarf_fixed(cursor, value.form == DW_FORM_block1 ? 1 : value.form == DW_FORM_block2 ? 2 : 4));
		break;
	case DW_FORM_block: case DW_FORM_exprloc:
		dwarf_skip(cursor, dwarf_leb128(cursor, false));
		break;
	default:
		dwarf_skip(cursor, UINT64_MAX);
	}
	/* clang-format on */
	return value;
}

struct dwarf_value read_value(struct dwarf_cursor *cursor, uint64_t form, struct dwarf_sizes sizes)
{
	return take_value(cursor, form, sizes);
}

bool read_entry(struct dwarf_unit *unit, struct dwarf_cursor *cursor, struct dwarf_entry *entry)
{
	uint64_t code = dwarf_leb128(cursor, false);
	const struct abbreviation *layout = code ? find_abbreviation(unit, code) : NULL;
	struct dwarf_cursor own = *cursor; /* which can stay in registers */
	uint32_t present = 0;

	for (uint32_t i = 0; layout && i < layout->count; i++) {
		const struct attribute_form *form =
			&unit->abbreviations->forms.items[layout->first + i];
		struct dwarf_value value = take_value(&own, form->form, unit->sizes);

		value.number += form->implicit;
		entry->values[form->name] = value;
		present |= 1U << form->name;
	}
	*cursor = own;
	entry->present = present;
	entry->tag = layout ? layout->tag : 0;
	entry->has_children = layout && layout->has_children;
	return !cursor->has_overrun && (layout || !code);
}

struct dwarf_cursor unit_entries(struct dwarf_unit *unit)
{
	return debug_bytes(&unit->file->sections, DEBUG_INFO, unit->entries,
			   unit->end - unit->entries);
}

/* Most are short, and the rest of the unit may never be needed. */
static bool read_entry_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry)
{
	for (uint64_t size = USUAL_ENTRY; offset >= unit->entries && offset < unit->end;
	     size *= 16) {
		struct dwarf_cursor cursor = debug_bytes(&unit->file->sections, DEBUG_INFO, offset,
							 MIN(size, unit->end - offset));
		bool is_all = dwarf_left(&cursor) < size;

		if (read_entry(unit, &cursor, entry))
			return entry->tag;
		if (is_all || !cursor.has_overrun)
			break;
	}
	return false;
}

/* ---- Units ---- */

static bool read_header(struct dwarf_unit *unit)
{
	uint8_t buffer[LONGEST_HEADER], type = DW_UT_compile;
	struct debug_sections *sections = &unit->file->sections;
	struct dwarf_cursor header =
		debug_peek(sections, DEBUG_INFO, unit->offset, buffer, sizeof buffer);
	struct dwarf_sizes *sizes = &unit->sizes;
	uint64_t end = unit->offset + dwarf_left(&header),
		 length = dwarf_length(&header, &sizes->offset);

	unit->end = end - dwarf_left(&header) + MIN(length, sections->all[DEBUG_INFO].size);
	sizes->version = (uint16_t)dwarf_fixed(&header, 2);
	if (sizes->version >= 5) {
		type = dwarf_byte(&header);
		sizes->address = dwarf_byte(&header);
	}
	unit->abbreviations_offset = dwarf_fixed(&header, sizes->offset);
	if (sizes->version < 5)
		sizes->address = dwarf_byte(&header);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		unit->dwo_id = dwarf_fixed(&header, 8);
	if (type == DW_UT_type || type == DW_UT_split_type)
		dwarf_skip(&header, 8U + sizes->offset);
	unit->entries = end - dwarf_left(&header);
	/* A split unit's tables start after their headers, and no attribute says so. */
	if (unit->file->is_split && sizes->version >= 5) {
		unit->str_offsets_base = sizes->offset == 8 ? 16 : 8;
		unit->rnglists_base = unit->str_offsets_base + 4;
	}
	return !header.has_overrun && unit->entries <= unit->end && sizes->version >= 2 &&
	       sizes->version <= 5 && (sizes->address == 4 || sizes->address == 8);
}

struct dwarf_unit *unit_at(struct dwarf_file *file, uint64_t offset)
{
	struct dwarf_unit **known = vec_find(&file->units, &file->unit_index, offset);
	struct dwarf_unit header = { .file = file, .offset = offset, .line_table = NO_OFFSET };

	if (known || !read_header(&header))
		return known ? *known : NULL;

	struct dwarf_unit *unit = malloc(sizeof *unit);

	if (!store_check(file->sections.store,
			 unit && vec_add(&file->units, &file->unit_index, offset, unit))) {
		free(unit);
		return NULL;
	}
	*unit = header;
	unit->skeleton = unit;
	return unit;
}

struct dwarf_unit *unit_numbered(struct dwarf_file *file, size_t index)
{
	while (file->starts.count <= index) {
		const struct dwarf_unit *last =
			file->starts.count ? unit_at(file, vec_last(&file->starts)->offset) : NULL;

		if ((file->starts.count && !last) ||
		    !store_check(
			    file->sections.store,
			    vec_push(&file->starts, (struct unit_offset){ last ? last->end : 0 })))
			return NULL;
	}
	return unit_at(file, file->starts.items[index].offset);
}

static struct dwarf_unit *unit_around(struct dwarf_file *file, uint64_t offset)
{
	while ((!file->starts.count || vec_last(&file->starts)->offset <= offset) &&
	       unit_numbered(file, file->starts.count))
		continue;
	return file->starts.count
		       ? unit_numbered(file, vec_count_at_most(&file->starts, offset, offset) - 1)
		       : NULL;
}

static void take_number(const struct dwarf_entry *root, enum attribute name, uint64_t *number)
{
	if (value_of(root, name).form)
		*number = root->values[name].number;
}

bool unit_read_root(struct dwarf_unit *unit, struct dwarf_entry *root)
{
	if (!read_entry_at(unit, unit->entries, root))
		return false;
	unit->has_root = true;
	take_number(root, AT_STMT_LIST, &unit->line_table);
	take_number(root, AT_DWO_ID, &unit->dwo_id);
	take_number(root, AT_ADDR_BASE, &unit->addr_base);
	take_number(root, AT_STR_OFFSETS_BASE, &unit->str_offsets_base);
	take_number(root, AT_RNGLISTS_BASE, &unit->rnglists_base);
	take_number(root, AT_RANGES_BASE, &unit->ranges_base);
	unit->folder = value_of(root, AT_COMP_DIR);
	unit->low_pc = address_of(unit, value_of(root, AT_LOW_PC));
	return true;
}

struct dwarf_unit *follow_reference(struct dwarf_unit *unit, struct dwarf_value reference,
				    struct dwarf_entry *entry)
{
	struct dwarf_file *file = unit->file;
	uint64_t offset = reference.number;

	/* In a package, an offset counts from where the unit's own file was put. */
	if (reference.form == DW_FORM_ref_addr)
		unit = file->sections.all[DEBUG_CU_INDEX].size ? NULL : unit_around(file, offset);
	else if (reference.form == DW_FORM_GNU_ref_alt)
		unit = file->shared ? unit_around(file->shared, offset) : NULL;
	else if (reference.form >= DW_FORM_ref1 && reference.form <= DW_FORM_ref_udata)
		offset += unit->offset;
	else
		return NULL;
	return unit && unit_is_ready(unit) && read_entry_at(unit, offset, entry) ? unit : NULL;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	vec_foreach (unit, &file->units)
		free(*unit);
	vec_foreach (table, &file->abbreviations) {
		vec_free(&(*table)->all);
		vec_free(&(*table)->forms);
		index_map_free(&(*table)->unusual);
		free(*table);
	}
	vec_free(&file->units);
	vec_free(&file->starts);
	vec_free(&file->abbreviations);
	index_map_free(&file->unit_index);
	index_map_free(&file->abbreviations_index);
	debug_sections_deinit(&file->sections);
}
