#include "decoder/code/dwarf/unit_source.h"

#include "decoder/code/dwarf/values.h"

#include <dwarf.h>
#include <stdio.h>

enum {
	MAX_DEPTH = 256,
	MAX_ORIGINS = 16,
};

struct listed_path {
	struct dwarf_value name;
	uint64_t folder;
	struct source_line found; /* on first use */
	char *joined;
};

typedef VEC(struct listed_path) path_list;

struct inlined_entry {
	struct inlined_source source; /* filled in on first use */
	struct dwarf_value origin;
	uint32_t caller; /* the call that this one is inlined into, or NO_INDEX */
	uint32_t file, line, discriminator;
	bool is_described;
};

struct unit_source {
	bool has_paths, has_rows, has_calls, has_functions;
	path_list folders, files;
	line_table rows;
	struct dwarf_unit *entries; /* the unit itself or its split one, or NULL before first use */
	VEC(struct inlined_entry) calls;
	range_list call_ranges;
	VEC(struct source_call) functions; /* their names and first lines */
	range_list function_ranges;
};

static bool check(const struct dwarf_unit *unit, bool allocated)
{
	return store_check(unit->file->sections.store, allocated);
}

static struct unit_source *source_of(struct dwarf_unit *unit)
{
	if (!unit->source)
		check(unit, (unit->source = calloc(1, sizeof *unit->source)));
	return unit->source;
}

void unit_source_destroy(struct unit_source *source)
{
	if (!source)
		return;
	vec_foreach (file, &source->files)
		free(file->joined);
	vec_free(&source->folders);
	vec_free(&source->files);
	vec_free(&source->rows);
	vec_free(&source->calls);
	vec_free(&source->call_ranges);
	vec_free(&source->functions);
	vec_free(&source->function_ranges);
	free(source);
}

/* ---- Files and lines ---- */

static struct dwarf_cursor line_table_of(struct dwarf_unit *unit)
{
	return debug_table(&unit->file->sections, DEBUG_LINE, unit->line_table);
}

/* Before DWARF 5 a list ends with an empty name, and its number 0 is not written. */
static void read_old_paths(struct dwarf_unit *unit, struct dwarf_cursor *list, path_list *paths,
			   bool are_files)
{
	struct listed_path path = { .name = are_files ? (struct dwarf_value){ 0 } : unit->folder };

	while (check(unit, vec_push(paths, path))) {
		path.name =
			(struct dwarf_value){ .form = DW_FORM_string, .text = dwarf_string(list) };
		if (!path.name.text || !*path.name.text)
			break;
		path.folder = are_files ? dwarf_leb128(list, false) : 0;
		for (int time_and_size = 0; are_files && time_and_size < 2; time_and_size++)
			dwarf_leb128(list, false);
	}
}

static void read_paths(struct dwarf_unit *unit, struct dwarf_cursor *list, struct dwarf_sizes sizes,
		       path_list *paths)
{
	struct {
		uint64_t content, form;
	} fields[UINT8_MAX];
	uint8_t field_count = dwarf_byte(list);

	for (unsigned i = 0; i < field_count; i++) {
		fields[i].content = dwarf_leb128(list, false);
		fields[i].form = dwarf_leb128(list, false);
	}
	for (uint64_t count = dwarf_leb128(list, false); count; count--) {
		struct listed_path path = { 0 };
		const uint8_t *start = list->at;

		for (unsigned i = 0; i < field_count; i++) {
			struct dwarf_value value = read_value(list, fields[i].form, sizes);

			if (fields[i].content == DW_LNCT_path)
				path.name = value;
			else if (fields[i].content == DW_LNCT_directory_index)
				path.folder = value.number;
		}
		if (list->has_overrun || list->at == start || !check(unit, vec_push(paths, path)))
			break;
	}
}

static void read_all_paths(struct dwarf_unit *unit, struct unit_source *source)
{
	struct dwarf_sizes sizes = unit->sizes;
	struct dwarf_cursor list =
		line_table_paths(line_table_of(unit), &sizes.version, &sizes.offset);

	source->has_paths = true;
	if (sizes.version >= 5) {
		read_paths(unit, &list, sizes, &source->folders);
		read_paths(unit, &list, sizes, &source->files);
	} else {
		read_old_paths(unit, &list, &source->folders, false);
		read_old_paths(unit, &list, &source->files, true);
	}
}

static void find_path(struct dwarf_unit *unit, const path_list *folders, struct listed_path *file)
{
	const char *name = string_of(unit, file->name),
		   *unit_folder = string_of(unit, unit->folder);
	const char *folder = name && *name != '/' && file->folder < folders->count
				     ? string_of(unit, folders->items[file->folder].name)
				     : NULL;

	if (folder && *folder && (!unit_folder || strcmp(folder, unit_folder) != 0)) {
		if (!check(unit, asprintf(&file->joined, "%s/%s", folder, name) >= 0))
			file->joined = NULL;
		name = file->joined;
	}
	file->found.file = name;
	file->found.folder =
		name && *name != '/' && unit_folder && *unit_folder ? unit_folder : NULL;
}

struct source_line unit_line(struct dwarf_unit *unit, uint64_t file, uint64_t line)
{
	struct unit_source *source = source_of(unit = unit->skeleton);

	if (source && !source->has_paths)
		read_all_paths(unit, source);
	if (!source || file >= source->files.count)
		return (struct source_line){ 0 };

	struct listed_path *path = &source->files.items[file];

	if (!path->found.file)
		find_path(unit, &source->folders, path);
	return (struct source_line){ path->found.folder, path->found.file, (int)line };
}

const line_table *unit_rows(struct dwarf_unit *unit)
{
	struct unit_source *source = source_of(unit);

	if (source && !source->has_rows) {
		struct dwarf_cursor table = line_table_of(unit);

		source->has_rows = true;
		if (table.at)
			check(unit, line_table_read(&source->rows, table.at, dwarf_left(&table),
						    table.is_big_endian));
	}
	return source ? &source->rows : NULL;
}

/* ---- Inlined calls ---- */

static struct dwarf_unit *entries_of(struct program_dwarf *program, struct dwarf_unit *unit)
{
	struct unit_source *source = source_of(unit);

	if (source && !source->entries)
		source->entries = find_split_unit(program, unit);
	return source ? source->entries : NULL;
}

static bool was_dropped(struct dwarf_unit *unit, const struct dwarf_entry *function)
{
	struct range_reader range = ranges_of(unit, function);

	return next_range(&range) && !range.low;
}

static void add_ranges(struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t owner,
		       range_list *ranges)
{
	for (struct range_reader range = ranges_of(unit, entry); next_range(&range);)
		if (range_has_code(&range))
			check(unit, vec_push(ranges, (struct owned_range){ range.low, range.high,
									   owner, NO_INDEX }));
}

static uint32_t add_call(struct unit_source *source, const struct dwarf_entry *entry,
			 uint32_t caller)
{
	struct dwarf_unit *unit = source->entries;
	uint32_t index = (uint32_t)source->calls.count;
	struct inlined_entry call = { .origin = value_of(entry, AT_ORIGIN),
				      .caller = caller,
				      .file = (uint32_t)value_of(entry, AT_CALL_FILE).number,
				      .line = (uint32_t)value_of(entry, AT_CALL_LINE).number,
				      .discriminator =
					      (uint32_t)value_of(entry, AT_DISCRIMINATOR).number };

	if (!check(unit, vec_push(&source->calls, call)))
		return caller;
	add_ranges(unit, entry, index, &source->call_ranges);
	return index;
}

static void read_calls(struct unit_source *source)
{
	struct dwarf_cursor cursor = unit_entries(source->entries);
	struct dwarf_entry entry;
	uint32_t callers[MAX_DEPTH] = { NO_INDEX };
	size_t depth = 0, hidden_from = SIZE_MAX;

	source->has_calls = true;
	while (read_entry(source->entries, &cursor, &entry)) {
		if (!entry.tag && (!depth || !--depth))
			break;
		hidden_from = depth < hidden_from ? SIZE_MAX : hidden_from;

		uint32_t caller = depth < hidden_from ? callers[depth] : NO_INDEX;

		if (depth < hidden_from && entry.tag == DW_TAG_inlined_subroutine)
			caller = add_call(source, &entry, caller);
		if (!entry.has_children || ++depth >= hidden_from)
			continue;
		if (depth == MAX_DEPTH ||
		    (entry.tag == DW_TAG_subprogram && was_dropped(source->entries, &entry)))
			hidden_from = depth;
		else
			callers[depth] = caller;
	}
	check(source->entries, index_ranges(&source->call_ranges));
}

/* An entry leaves to its origin what they have in common. Gives the unit that has the @value. */
static struct dwarf_unit *find_inherited(struct dwarf_unit *unit, struct dwarf_value origin,
					 enum attribute name, struct dwarf_value *value)
{
	struct dwarf_entry entry;

	for (unsigned i = 0;
	     !value->form && i < MAX_ORIGINS && (unit = follow_reference(unit, origin, &entry));
	     i++) {
		*value = value_of(&entry, name);
		origin = value_of(&entry, AT_ORIGIN);
	}
	return value->form ? unit : NULL;
}

static const char *inherited_name(struct dwarf_unit *unit, struct dwarf_value origin,
				  enum attribute name)
{
	struct dwarf_value value = { 0 };

	return (unit = find_inherited(unit, origin, name, &value)) ? string_of(unit, value) : NULL;
}

static void describe_calls(struct unit_source *source, struct inlined_entry *call)
{
	struct dwarf_unit *unit = source->entries;

	while (call && !call->is_described) {
		struct inlined_entry *caller =
			call->caller == NO_INDEX ? NULL : &source->calls.items[call->caller];

		call->source = (struct inlined_source){
			.caller = caller ? &caller->source : NULL,
			.name = inherited_name(unit, call->origin, AT_LINKAGE_NAME)
					?: inherited_name(unit, call->origin, AT_NAME),
			.site = unit_line(unit, call->file, call->line)
		};
		call->is_described = true;
		call = caller;
	}
}

const struct inlined_source *unit_inlined_at(struct program_dwarf *program, struct dwarf_unit *unit,
					     uint64_t address, uint64_t *until)
{
	if (!entries_of(program, unit))
		return NULL;

	struct unit_source *source = unit->source;

	if (!source->has_calls)
		read_calls(source);

	uint32_t owner = owner_until(&source->call_ranges, address, until);

	if (owner >= source->calls.count)
		return NULL;
	describe_calls(source, &source->calls.items[owner]);
	return &source->calls.items[owner].source;
}

/* ---- Functions ---- */

static bool is_definition(const struct dwarf_entry *entry)
{
	return entry->tag == DW_TAG_subprogram &&
	       (value_of(entry, AT_HIGH_PC).form || value_of(entry, AT_RANGES).form);
}

static void add_definition(struct dwarf_unit *unit, const struct dwarf_entry *function,
			   source_row_list *rows)
{
	struct dwarf_value origin = value_of(function, AT_ORIGIN);
	struct dwarf_value file = value_of(function, AT_DECL_FILE),
			   line = value_of(function, AT_DECL_LINE);
	/* After LTO, the number of the file is that of another unit. */
	struct dwarf_unit *owner = find_inherited(unit, origin, AT_DECL_FILE, &file);

	if (!owner || !find_inherited(unit, origin, AT_DECL_LINE, &line))
		return;

	struct source_line place = unit_line(owner, file.number, line.number);

	for (struct range_reader range = ranges_of(unit, function);
	     place.file && place.line > 0 && next_range(&range);)
		if (range.low)
			check(unit,
			      vec_push(rows, (struct source_row){ range.low, range.high, place }));
}

void unit_definitions(struct program_dwarf *program, struct dwarf_unit *unit, source_row_list *rows)
{
	struct dwarf_entry entry;

	if (!(unit = entries_of(program, unit)))
		return;
	for (struct dwarf_cursor cursor = unit_entries(unit); read_entry(unit, &cursor, &entry);)
		if (is_definition(&entry))
			add_definition(unit, &entry, rows);
}

static struct source_call name_function(struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
	struct dwarf_value origin = value_of(entry, AT_ORIGIN),
			   line = value_of(entry, AT_DECL_LINE);
	struct source_call call = { 0 };

	for (int plain = 0; plain < 2 && !call.name; plain++) {
		enum attribute kind = plain ? AT_NAME : AT_LINKAGE_NAME;
		struct dwarf_value name = value_of(entry, kind);
		struct dwarf_unit *owner = find_inherited(unit, origin, kind, &name);

		call.name = owner ? string_of(owner, name) : NULL;
	}
	call.first_line =
		find_inherited(unit, origin, AT_DECL_LINE, &line) ? (unsigned)line.number : 0;
	return call;
}

static void read_functions(struct unit_source *source)
{
	struct dwarf_unit *unit = source->entries;
	struct dwarf_entry entry;

	source->has_functions = true;
	for (struct dwarf_cursor cursor = unit_entries(unit); read_entry(unit, &cursor, &entry);)
		if (is_definition(&entry) &&
		    check(unit, vec_push(&source->functions, name_function(unit, &entry))))
			add_ranges(unit, &entry, (uint32_t)source->functions.count - 1,
				   &source->function_ranges);
	check(unit, index_ranges(&source->function_ranges));
}

size_t unit_calls_at(struct program_dwarf *program, struct dwarf_unit *unit, uint64_t address,
		     struct source_call *calls, size_t capacity)
{
	const line_table *rows = unit_rows(unit);
	uint64_t until = 0;

	if (!rows || !entries_of(program, unit))
		return 0;

	struct unit_source *source = unit->source;

	if (!source->has_calls)
		read_calls(source);
	if (!source->has_functions)
		read_functions(source);

	const struct line_row *row = line_table_find(rows, address);
	uint32_t host = owner_until(&source->function_ranges, address, &until);
	uint32_t inlined = owner_until(&source->call_ranges, address, &until);
	uint32_t line = row ? row->line : 0, discriminator = row ? row->discriminator : 0;

	for (size_t count = 0; host < source->functions.count && count < capacity;) {
		const struct inlined_entry *call =
			inlined < source->calls.count ? &source->calls.items[inlined] : NULL;
		struct source_call *found = &calls[count++];

		*found = call ? name_function(
					source->entries,
					&(struct dwarf_entry){ .present = 1 << AT_ORIGIN,
							       .values[AT_ORIGIN] = call->origin })
			      : source->functions.items[host];
		found->line = line;
		found->discriminator = discriminator;
		if (!found->name || !call)
			return found->name ? count : 0;
		line = call->line;
		discriminator = call->discriminator;
		inlined = call->caller;
	}
	return 0;
}
