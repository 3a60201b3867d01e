#include "decoder/code/dwarf/debug_files.h"

#include "decoder/code/dwarf/values.h"
#include "decoder/code/find/paths.h"
#include "decoder/code/sections.h"

#include <dwarf.h>
#include <inttypes.h>

#define SHARED_SUFFIX ".dwz"
#define PACKAGE_SUFFIX ".dwp"

static struct auxflow_code *store_of(const struct program_dwarf *program)
{
	return program->main->sections.store;
}

/* ---- Files ---- */

static bool has_section(const struct image *image, const char *name)
{
	struct section section = find_section(image, name);

	return section.handle && section.header.sh_type != SHT_NOBITS;
}

/* That of a kernel module lacks its addresses and offsets until it is linked. */
bool has_dwarf(const struct image *image)
{
	GElf_Ehdr header;

	return image && image->is_elf &&
	       (has_section(image, ".debug_info") || has_section(image, ".zdebug_info")) &&
	       gelf_getehdr(image->elf, &header) && header.e_type != ET_REL;
}

static struct dwarf_file *add_file(struct program_dwarf *program, struct auxflow_code *store,
				   struct image *image, bool is_split)
{
	struct dwarf_file *file = calloc(1, sizeof *file);

	if (!file || !vec_push(&program->files, file)) {
		store_check(store, false);
		free(file);
		return NULL;
	}
	file->is_split = is_split;
	debug_sections_init(&file->sections, store, image, program->image, is_split);
	return file;
}

struct part_search {
	struct program_dwarf *program;
	/* Takes the file if it is the right one. */
	bool (*take)(struct part_search *search, struct image *image);
	struct build_id build_id;
	struct dwarf_unit *skeleton, *split;
};

static bool try_path(struct part_search *search, const char *path)
{
	struct image *image = store_open(store_of(search->program), path);

	return image && image->is_elf && search->take(search, image);
}

/* A path of the machine that built the program, or one from the folder of its DWARF. */
static bool try_places(struct part_search *search, const char *name)
{
	const char *own = search->program->main->sections.image->path;
	char folder[PATH_MAX], path[PATH_MAX];

	vec_foreach (symfs, &store_of(search->program)->symfs)
		if (path_under(path, *symfs, name) && try_path(search, path))
			return true;
	if (name[0] == '/')
		return try_path(search, name);
	return own && path_of_folder(folder, own) && path_format(path, "%s/%s", folder, name) &&
	       try_path(search, path);
}

/* The path of the program or of its debug file, and then @suffix. */
static bool try_beside(struct part_search *search, const char *suffix)
{
	const struct program_dwarf *program = search->program;
	const char *const beside[] = { program->image->path, program->main->sections.image->path };
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_COUNT(beside); i++)
		if (beside[i] && path_format(path, "%s%s", beside[i], suffix) &&
		    try_path(search, path))
			return true;
	return false;
}

static bool take_shared(struct part_search *search, struct image *image)
{
	struct program_dwarf *program = search->program;

	return build_ids_match(&search->build_id, &image->build_id) &&
	       (program->main->shared = add_file(program, store_of(program), image, false));
}

/* dwz moves what several files have in common into one, which each names with its build id. */
static void find_shared_file(struct program_dwarf *program)
{
	const struct image *image = program->main->sections.image;
	const Elf_Data *link =
		section_bytes(image, find_section(image, ".gnu_debugaltlink").handle);
	struct part_search search = { .program = program, .take = take_shared };
	char path[PATH_MAX];

	if (!link || !link->d_buf)
		return;

	struct dwarf_cursor cursor = { .at = link->d_buf,
				       .end = (uint8_t *)link->d_buf + link->d_size };
	const char *name = dwarf_string(&cursor);

	search.build_id.size = (uint8_t)MIN(dwarf_left(&cursor), sizeof search.build_id.bytes);
	memcpy(search.build_id.bytes, cursor.at, search.build_id.size);
	if (name && !try_beside(&search, SHARED_SUFFIX) && !try_places(&search, name) &&
	    path_by_build_id(path, SYSTEM_DEBUG_FOLDER, &search.build_id, ".debug"))
		try_places(&search, path);
}

/* ---- Split units ---- */

static bool link_split(struct part_search *search, struct dwarf_unit *unit)
{
	if (!unit || !unit_is_ready(unit) || unit->dwo_id != search->skeleton->dwo_id)
		return false;
	unit->skeleton = search->skeleton;
	search->split = unit;
	return true;
}

static bool take_dwo(struct part_search *search, struct image *image)
{
	struct dwarf_file *file = add_file(search->program, store_of(search->program), image, true);
	struct dwarf_unit *unit;

	for (size_t i = 0; file && (unit = unit_numbered(file, i)); i++)
		if (link_split(search, unit))
			return true;
	return false;
}

static bool take_package(struct part_search *search, struct image *image)
{
	struct program_dwarf *program = search->program;

	return has_section(image, ".debug_cu_index") &&
	       (program->package = add_file(program, store_of(program), image, true));
}

static void find_package(struct program_dwarf *program)
{
	struct part_search search = { .program = program, .take = take_package };
	char path[PATH_MAX];

	program->sought_package = true;
	if (!try_beside(&search, PACKAGE_SUFFIX) && program->image->recorded_path &&
	    path_format(path, "%s" PACKAGE_SUFFIX, program->image->recorded_path))
		try_places(&search, path);
}

static uint64_t index_number(struct dwarf_file *package, uint64_t offset, uint8_t size)
{
	struct dwarf_cursor cursor = debug_bytes(&package->sections, DEBUG_CU_INDEX, offset, size);

	return dwarf_fixed(&cursor, size);
}

/* The index is a hash table of ids, the row of each, the sections of the columns, and the rows. */
static struct dwarf_unit *unit_in_package(struct dwarf_file *package, uint64_t id)
{
	enum {
		HEADER = 16,
		MOST_COLUMNS = 16
	};
	uint64_t columns = index_number(package, 4, 4), slots = index_number(package, 12, 4);
	uint64_t table = HEADER + 12 * slots, row = 0, starts[DW_SECT_RNGLISTS + 1] = { 0 };

	if (columns > MOST_COLUMNS || table > package->sections.all[DEBUG_CU_INDEX].size)
		return NULL;
	for (uint64_t tries = 0, slot = id; tries < slots; tries++, slot += id >> 32 | 1) {
		row = index_number(package, HEADER + 8 * slots + 4 * (slot % slots), 4);
		if (!row || index_number(package, HEADER + 8 * (slot % slots), 8) == id)
			break;
	}
	for (uint64_t i = 0; row && i < columns; i++) {
		uint64_t section = index_number(package, table + 4 * i, 4);

		if (section < ARRAY_COUNT(starts))
			starts[section] = index_number(package, table + 4 * (row * columns + i), 4);
	}

	struct dwarf_unit *unit = row ? unit_at(package, starts[DW_SECT_INFO]) : NULL;

	if (unit && !unit->abbreviations) {
		unit->abbreviations_offset += starts[DW_SECT_ABBREV];
		unit->str_offsets_base += starts[DW_SECT_STR_OFFSETS];
		unit->rnglists_base += starts[DW_SECT_RNGLISTS];
	}
	return unit;
}

/* Split files often share a name, so in one folder their ids tell them apart. */
static struct split_suffix {
	char text[sizeof ".0123456789abcdef.dwo"];
} split_suffix(const struct dwarf_unit *unit)
{
	struct split_suffix suffix;

	sprintf(suffix.text, ".%016" PRIx64 ".dwo", unit->dwo_id);
	return suffix;
}

struct dwarf_unit *find_split_unit(struct program_dwarf *program, struct dwarf_unit *unit)
{
	struct part_search search = { .program = program, .take = take_dwo, .skeleton = unit };
	struct dwarf_entry root;
	const char *name =
		unit_read_root(unit, &root) ? string_of(unit, value_of(&root, AT_DWO_NAME)) : NULL;
	char path[PATH_MAX];

	if (!name)
		return unit;
	if (!program->sought_package)
		find_package(program);

	const char *folder = name[0] == '/' ? NULL : string_of(unit, unit->folder);
	bool is_found =
		(program->package &&
		 link_split(&search, unit_in_package(program->package, unit->dwo_id))) ||
		try_beside(&search, split_suffix(unit).text) ||
		(folder && path_format(path, "%s/%s", folder, name) && try_places(&search, path)) ||
		try_places(&search, name) || try_places(&search, basename(name));

	return is_found ? search.split : unit;
}

/* ---- Addresses ---- */

static void add_range(struct program_dwarf *program, range_list *ranges,
		      const struct range_reader *range)
{
	if (range_has_code(range))
		store_check(
			store_of(program),
			vec_push(ranges, (struct owned_range){ range->low, range->high,
							       (uint32_t)program->offsets.count - 1,
							       NO_INDEX }));
}

static void read_listed(struct program_dwarf *program)
{
	struct dwarf_cursor all =
		debug_bytes(&program->main->sections, DEBUG_ARANGES, 0, UINT64_MAX);

	while (dwarf_left(&all)) {
		uint8_t offset_size;
		const uint8_t *start = all.at;
		struct dwarf_cursor set = dwarf_take(&all, dwarf_length(&all, &offset_size));
		uint64_t version = dwarf_fixed(&set, 2), offset = dwarf_fixed(&set, offset_size);
		uint64_t size = dwarf_byte(&set);

		if (dwarf_byte(&set) || version != 2 || (size != 4 && size != 8) ||
		    !store_check(store_of(program), vec_push(&program->offsets, offset)))
			break;
		dwarf_skip(&set, (uint64_t)(start - set.at) % (2 * size));
		while (dwarf_left(&set) >= 2 * size) {
			struct range_reader range = { .low = dwarf_fixed(&set, size) };

			range.high = range.low + dwarf_fixed(&set, size);
			add_range(program, &program->listed, &range);
		}
	}
	store_check(store_of(program), index_ranges(&program->listed));
}

static void read_unlisted(struct program_dwarf *program)
{
	struct auxflow_code *store = store_of(program);
	struct index_map listed = { 0 };
	struct dwarf_unit *unit;
	struct dwarf_entry root;

	program->has_unlisted = true;
	vec_foreach (offset, &program->offsets)
		store_check(store, index_map_put(&listed, *offset, 0));
	for (size_t i = 0; (unit = unit_numbered(program->main, i)); i++) {
		if (index_map_get(&listed, unit->offset) != NO_INDEX ||
		    !unit_read_root(unit, &root) ||
		    !store_check(store, vec_push(&program->offsets, unit->offset)))
			continue;
		for (struct range_reader range = ranges_of(unit, &root); next_range(&range);)
			add_range(program, &program->unlisted, &range);
	}
	index_map_free(&listed);
	store_check(store, index_ranges(&program->unlisted));
}

struct dwarf_unit *unit_of_address(struct program_dwarf *program, uint64_t address, uint64_t *until)
{
	uint32_t owner = owner_until(&program->listed, address, until);

	if (owner == NO_INDEX && program->main && !program->has_unlisted)
		read_unlisted(program);
	if (owner == NO_INDEX)
		owner = owner_until(&program->unlisted, address, until);

	struct dwarf_unit *unit = owner < program->offsets.count
					  ? unit_at(program->main, program->offsets.items[owner])
					  : NULL;

	return unit && unit_is_ready(unit) ? unit : NULL;
}

static void open_dwarf(struct program_dwarf *program, struct auxflow_code *store,
		       struct image *image)
{
	if (!has_dwarf(image) || !(program->main = add_file(program, store, image, false)))
		return;
	find_shared_file(program);
	read_listed(program);
	if (!program->listed.count)
		read_unlisted(program);
}

void program_dwarf_init(struct program_dwarf *program, struct auxflow_code *store,
			struct image *image)
{
	*program = (struct program_dwarf){ .image = image };
	open_dwarf(program, store, image);
	if (program->listed.count || program->unlisted.count)
		return;
	program_dwarf_deinit(program);
	*program = (struct program_dwarf){ .image = image };
	open_dwarf(program, store, store_debug_image(store, image));
}

void program_dwarf_deinit(struct program_dwarf *program)
{
	vec_foreach (file, &program->files) {
		dwarf_file_deinit(*file);
		free(*file);
	}
	vec_free(&program->files);
	vec_free(&program->listed);
	vec_free(&program->unlisted);
	vec_free(&program->offsets);
}

bool each_dwarf_part(struct auxflow_code *store, struct image *image, dwarf_part_visitor *visit,
		     void *context)
{
	struct program_dwarf program;
	struct dwarf_unit *unit;

	program_dwarf_init(&program, store, image);

	struct dwarf_file *whole = program.main;
	/* Split units keep their addresses here, so without it no unit need be read. */
	bool may_be_split = whole && whole->sections.all[DEBUG_ADDR].size;
	bool visited = !whole || !whole->shared ||
		       visit(context, SHARED_SUFFIX, whole->shared->sections.image);

	for (size_t i = 0; visited && may_be_split && (unit = unit_numbered(whole, i)); i++) {
		const struct dwarf_file *file = find_split_unit(&program, unit)->file;

		visited = file == whole || file == program.package ||
			  visit(context, split_suffix(unit).text, file->sections.image);
	}
	if (visited && program.package)
		visited = visit(context, PACKAGE_SUFFIX, program.package->sections.image);
	program_dwarf_deinit(&program);
	return visited;
}
