#include "decoder/code/source_lines.h"

#include "decoder/base/lazy_library.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* clang-format off */
#define LIBDW_FUNCTIONS(X) \
	X(dwarf_attr) X(dwarf_begin_elf) X(dwarf_child) X(dwarf_end) X(dwarf_filesrc) \
	X(dwarf_formstring) X(dwarf_formudata) X(dwarf_get_units) X(dwarf_getsrc_die) \
	X(dwarf_getsrcfiles) X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_ranges) X(dwarf_siblingof) \
	X(dwarf_tag) X(dwarf_getsrclines) X(dwarf_onesrcline) X(dwarf_lineaddr) \
	X(dwarf_lineendsequence)
/* clang-format on */

struct libdw {
#define X(function) LAZY_POINTER(function);
	LIBDW_FUNCTIONS(X)
#undef X
};

/* Addresses of a unit, or of a call that was inlined. */
struct range {
	uint64_t low, high;
	uint32_t owner;
	uint32_t enclosing; /* the nearest earlier range that reaches past this one's start */
};

typedef VEC(struct range) range_list;

struct inlined_call {
	uint32_t caller; /* the call that this one is inlined into, or NO_INDEX */
	struct source_line site;
};

struct source_unit {
	Dwarf_Die die;
	bool is_read;
	const char *folder;
	VEC(struct inlined_call) calls;
	range_list call_ranges;
};

struct source_file {
	Dwarf *dwarf;
	VEC(struct source_unit) units;
	range_list unit_ranges; /* not from .debug_aranges, which clang leaves out */
};

struct source_files {
	struct lazy_library library;
	struct libdw api;
	VEC(struct source_file) files;
	struct index_map by_image;
	struct auxflow_code *store;
};

/* ---- Ranges ---- */

static void add_ranges(struct source_files *files, Dwarf_Die *die, size_t owner, range_list *ranges)
{
	Dwarf_Addr base, low, high;

	/* The linker leaves the code that it drops at address 0. */
	for (ptrdiff_t at = 0; (at = files->api.dwarf_ranges(die, at, &base, &low, &high)) > 0;)
		if (low && low < high)
			store_check(files->store,
				    vec_push(ranges, (struct range){ low, high, (uint32_t)owner,
								     NO_INDEX }));
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->low != b->low ? COMPARE(a->low, b->low) : COMPARE(a->owner, b->owner);
}

static uint32_t range_around(const range_list *ranges, uint32_t index, uint64_t address)
{
	while (index != NO_INDEX && ranges->items[index].high <= address)
		index = ranges->items[index].enclosing;
	return index;
}

static void index_ranges(range_list *ranges)
{
	vec_sort(ranges, compare_ranges);
	for (uint32_t i = 0; i < ranges->count; i++)
		ranges->items[i].enclosing = range_around(ranges, i - 1, ranges->items[i].low);
}

/* The owner of the innermost range around @address, or NO_INDEX. */
static uint32_t owner_at(const range_list *ranges, uint64_t address)
{
	uint32_t index = range_around(ranges, (uint32_t)vec_count_at_most(ranges, low, address) - 1,
				      address);

	return index == NO_INDEX ? NO_INDEX : ranges->items[index].owner;
}

/* ---- Reading ---- */

static Dwarf_Word number_of(const struct libdw *api, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	api->dwarf_formudata(api->dwarf_attr(die, name, &attribute), &number);
	return number;
}

static void add_calls(struct source_files *files, struct source_unit *unit, Dwarf_Files *names,
		      Dwarf_Die *parent, uint32_t caller, unsigned depth)
{
	enum {
		MAX_DEPTH = 256
	};
	const struct libdw *api = &files->api;
	Dwarf_Die die;

	if (depth == MAX_DEPTH || api->dwarf_child(parent, &die) != 0)
		return;
	do {
		uint32_t inner = caller;

		if (api->dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
			struct source_line site = {
				unit->folder,
				api->dwarf_filesrc(names, number_of(api, &die, DW_AT_call_file),
						   NULL, NULL),
				(int)number_of(api, &die, DW_AT_call_line)
			};

			inner = (uint32_t)unit->calls.count;
			if (!store_check(
				    files->store,
				    vec_push(&unit->calls, (struct inlined_call){ caller, site })))
				return;
			add_ranges(files, &die, inner, &unit->call_ranges);
		}
		add_calls(files, unit, names, &die, inner, depth + 1);
	} while (api->dwarf_siblingof(&die, &die) == 0);
}

static const char *folder_of(const struct libdw *api, struct source_unit *unit)
{
	Dwarf_Attribute attribute;

	return api->dwarf_formstring(api->dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
}

static void read_unit(struct source_files *files, struct source_unit *unit)
{
	Dwarf_Files *names;

	unit->is_read = true;
	unit->folder = folder_of(&files->api, unit);
	if (files->api.dwarf_getsrcfiles(&unit->die, &names, NULL) == 0)
		add_calls(files, unit, names, &unit->die, NO_INDEX, 0);
	index_ranges(&unit->call_ranges);
}

static void list_units(struct source_files *files, struct source_file *file,
		       const struct image *image)
{
	struct source_unit unit = { 0 };

	file->dwarf = image && image->is_elf
			      ? files->api.dwarf_begin_elf(image->elf, DWARF_C_READ, NULL)
			      : NULL;
	for (Dwarf_CU *at = NULL;
	     file->dwarf &&
	     files->api.dwarf_get_units(file->dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0;)
		if (unit.die.addr && store_check(files->store, vec_push(&file->units, unit)))
			add_ranges(files, &unit.die, file->units.count - 1, &file->unit_ranges);
	index_ranges(&file->unit_ranges);
}

static void close_file(struct source_files *files, struct source_file *file)
{
	vec_foreach (unit, &file->units) {
		vec_free(&unit->calls);
		vec_free(&unit->call_ranges);
	}
	vec_free(&file->units);
	vec_free(&file->unit_ranges);
	files->api.dwarf_end(file->dwarf);
}

static struct source_file *file_of(struct source_files *files, struct image *image)
{
	uint32_t index = index_map_get(&files->by_image, (uintptr_t)image);

	if (index != NO_INDEX)
		return &files->files.items[index];
	if (!store_check(files->store, vec_push(&files->files, (struct source_file){ 0 }) &&
					       index_map_put(&files->by_image, (uintptr_t)image,
							     (uint32_t)files->files.count - 1)))
		return NULL;

	struct source_file *file = vec_last(&files->files);

	list_units(files, file, image);
	if (!file->unit_ranges.count) {
		close_file(files, file);
		list_units(files, file, store_debug_image(files->store, image));
	}
	return file;
}

static struct source_files *files_of(struct auxflow_code *store)
{
	static const struct lazy_symbol symbols[] = {
#define X(function) LAZY_SYMBOL(struct libdw, function),
		LIBDW_FUNCTIONS(X)
#undef X
	};
	struct source_files *files = store->source_files;

	if (!files)
		files = store->source_files = calloc(1, sizeof *files);
	if (!store_check(store, files))
		return NULL;
	files->store = store;
	return lazy_library_load(&files->library, "libdw.so.1", symbols, ARRAY_COUNT(symbols),
				 &files->api)
		       ? files
		       : NULL;
}

void source_files_destroy(struct source_files *files)
{
	if (!files)
		return;
	vec_foreach (file, &files->files)
		close_file(files, file);
	vec_free(&files->files);
	index_map_free(&files->by_image);
	lazy_library_close(&files->library);
	free(files);
}

/* ---- Asking ---- */

static size_t lines_in_unit(struct source_files *files, struct source_unit *unit, uint64_t address,
			    struct source_line *lines, size_t capacity)
{
	Dwarf_Line *row = files->api.dwarf_getsrc_die(&unit->die, address);
	size_t count = 1;

	if (!unit->is_read)
		read_unit(files, unit);
	lines[0] =
		(struct source_line){ unit->folder,
				      row ? files->api.dwarf_linesrc(row, NULL, NULL) : NULL, 0 };
	if (!lines[0].file || files->api.dwarf_lineno(row, &lines[0].line) != 0)
		return 0;
	for (uint32_t call = owner_at(&unit->call_ranges, address);
	     call != NO_INDEX && count < capacity; call = unit->calls.items[call].caller)
		if (unit->calls.items[call].site.file)
			lines[count++] = unit->calls.items[call].site;
	for (size_t i = 0; i < count; i++)
		if (lines[i].file[0] == '/')
			lines[i].folder = NULL;
	return count;
}

static bool add_rows(const struct libdw *api, const struct source_file *file,
		     struct source_unit *unit, source_row_list *rows)
{
	const char *folder = folder_of(api, unit);
	Dwarf_Lines *table;
	size_t count;

	if (api->dwarf_getsrclines(&unit->die, &table, &count) != 0)
		return true;
	for (size_t i = 0; i + 1 < count; i++) {
		Dwarf_Line *entry = api->dwarf_onesrcline(table, i);
		struct source_row row = { .line.file = api->dwarf_linesrc(entry, NULL, NULL) };
		bool is_end = true;

		api->dwarf_lineendsequence(entry, &is_end);
		api->dwarf_lineno(entry, &row.line.line);
		api->dwarf_lineaddr(entry, &row.low);
		api->dwarf_lineaddr(api->dwarf_onesrcline(table, i + 1), &row.high);
		if (is_end || !row.line.file || row.line.line <= 0 || row.low > row.high ||
		    owner_at(&file->unit_ranges, row.low) != unit - file->units.items)
			continue;
		row.line.folder = row.line.file[0] == '/' ? NULL : folder;
		if (!vec_push(rows, row))
			return false;
	}
	return true;
}

bool source_rows_of(struct auxflow_code *store, struct image *image, source_row_list *rows)
{
	pthread_mutex_lock(&store->lock);

	struct source_files *files = files_of(store);
	struct source_file *file = files ? file_of(files, image) : NULL;
	bool listed = !store->out_of_memory;

	for (size_t i = 0; listed && file && i < file->units.count; i++)
		listed = add_rows(&files->api, file, &file->units.items[i], rows);
	pthread_mutex_unlock(&store->lock);
	return listed;
}

size_t source_lines_at(struct auxflow_code *store, struct image *image, uint64_t address,
		       struct source_line *lines, size_t capacity)
{
	pthread_mutex_lock(&store->lock); /* libdw takes no locks of its own */

	struct source_files *files = files_of(store);
	struct source_file *file = files ? file_of(files, image) : NULL;
	uint32_t unit = file ? owner_at(&file->unit_ranges, address) : NO_INDEX;
	size_t count = unit == NO_INDEX ? 0
					: lines_in_unit(files, &file->units.items[unit], address,
							lines, capacity);

	pthread_mutex_unlock(&store->lock);
	return count;
}
