#include "decoder/code/dwarf/source_lines.h"

#include "decoder/base/lazy_library.h"
#include "decoder/code/dwarf/line_table.h"
#include "decoder/code/dwarf/zstd_sections.h"
#include "decoder/code/sections.h"
#include "decoder/code/store_problems.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <unistd.h>

/* clang-format off */
#define LIBDW_FUNCTIONS(X) \
	X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_begin_elf) X(dwarf_child) \
	X(dwarf_cu_info) X(dwarf_end) X(dwarf_errno) X(dwarf_filesrc) X(dwarf_formstring) \
	X(dwarf_formudata) X(dwarf_get_units) X(dwarf_getfuncs) X(dwarf_getsrcfiles) \
	X(dwarf_new_oom_handler) X(dwarf_ranges) X(dwarf_siblingof) X(dwarf_tag)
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
	struct inlined_source source; /* its caller and name are filled in on first use */
	Dwarf_Die die;
	uint32_t caller; /* the call that this one is inlined into, or NO_INDEX */
	bool is_named;
};

struct source_unit {
	Dwarf_Die die;
	bool has_rows, has_calls;
	const char *folder;
	Dwarf_Files *names;
	line_table rows;
	VEC(struct inlined_call) calls;
	range_list call_ranges;
};

struct source_file {
	Dwarf *dwarf;
	Elf *reopened;               /* or NULL */
	struct image *unpacked;      /* the copy that libdw reads, or NULL */
	const Elf_Data *line_tables; /* or NULL */
	bool is_big_endian;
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

DEFINE_ORDER(compare_ranges, struct range, BY(low) ?: BY(owner))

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

/* The owner of the innermost range around @address, or NO_INDEX. Lowers @until to where it changes.
 */
static uint32_t owner_until(const range_list *ranges, uint64_t address, uint64_t *until)
{
	size_t before = vec_count_at_most(ranges, low, address);
	uint32_t index = range_around(ranges, (uint32_t)before - 1, address);

	if (!ranges->items)
		return NO_INDEX;
	if (before < ranges->count)
		*until = MIN(*until, ranges->items[before].low);
	if (index == NO_INDEX)
		return NO_INDEX;
	*until = MIN(*until, ranges->items[index].high);
	return ranges->items[index].owner;
}

static uint32_t owner_at(const range_list *ranges, uint64_t address)
{
	return owner_until(ranges, address, &(uint64_t){ 0 });
}

/* ---- Reading ---- */

static Dwarf_Word number_of(const struct libdw *api, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	api->dwarf_formudata(api->dwarf_attr(die, name, &attribute), &number);
	return number;
}

static struct source_line line_in(const struct source_unit *unit, const char *file, uint64_t line)
{
	return (struct source_line){ file && file[0] != '/' ? unit->folder : NULL, file,
				     (int)line };
}

static bool was_dropped(const struct libdw *api, Dwarf_Die *die)
{
	Dwarf_Addr base, low, high;

	return api->dwarf_tag(die) == DW_TAG_subprogram &&
	       api->dwarf_ranges(die, 0, &base, &low, &high) > 0 && !low;
}

static void add_calls(struct source_files *files, struct source_unit *unit, Dwarf_Die *parent,
		      uint32_t caller, unsigned depth)
{
	enum {
		MAX_DEPTH = 256
	};
	const struct libdw *api = &files->api;
	Dwarf_Die die;

	if (depth == MAX_DEPTH || was_dropped(api, parent) || api->dwarf_child(parent, &die) != 0)
		return;
	do {
		uint32_t inner = caller;

		if (api->dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
			const char *name = api->dwarf_filesrc(
				unit->names, number_of(api, &die, DW_AT_call_file), NULL, NULL);
			struct source_line site =
				line_in(unit, name, number_of(api, &die, DW_AT_call_line));

			inner = (uint32_t)unit->calls.count;
			if (!store_check(files->store,
					 vec_push(&unit->calls,
						  (struct inlined_call){ .source.site = site,
									 .die = die,
									 .caller = caller })))
				return;
			add_ranges(files, &die, inner, &unit->call_ranges);
		}
		add_calls(files, unit, &die, inner, depth + 1);
	} while (api->dwarf_siblingof(&die, &die) == 0);
}

static void read_rows(struct source_files *files, const struct source_file *file,
		      struct source_unit *unit)
{
	const struct libdw *api = &files->api;
	const Elf_Data *tables = file->line_tables;
	Dwarf_Attribute attribute;

	if (unit->has_rows)
		return;
	unit->has_rows = true;
	unit->folder =
		api->dwarf_formstring(api->dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));

	Dwarf_Word offset = number_of(api, &unit->die, DW_AT_stmt_list);

	if (tables && tables->d_buf && offset < tables->d_size &&
	    api->dwarf_getsrcfiles(&unit->die, &unit->names, NULL) == 0)
		store_check(files->store,
			    line_table_read(&unit->rows, (const uint8_t *)tables->d_buf + offset,
					    tables->d_size - offset, file->is_big_endian));
}

/* With split DWARF, they are in another file. */
static Dwarf_Die entries_of(const struct libdw *api, const struct source_unit *unit)
{
	Dwarf_Die split = { 0 };
	uint8_t type = 0;

	api->dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	return type == DW_UT_skeleton && split.addr ? split : unit->die;
}

static void read_calls(struct source_files *files, struct source_unit *unit)
{
	if (unit->has_calls)
		return;
	unit->has_calls = true;

	Dwarf_Die entries = entries_of(&files->api, unit);

	add_calls(files, unit, &entries, NO_INDEX, 0);
	index_ranges(&unit->call_ranges);
}

/* libdw's own handler exits, and another must not return. It takes no argument to say where to. */
static _Thread_local jmp_buf *way_out;

static __attribute__((noreturn)) void leave_libdw(void)
{
	longjmp(*way_out, 1);
}

/* libdw looks into them by itself. Those about variables and macros are large, and not needed. */
static bool load_debug_sections(const struct image *image)
{
	for_each_section (section, image) {
		const GElf_Shdr *header = &section.header;
		const char *name = section_name(image, &section);
		/* libdw decompresses all that it knows. */
		bool is_unused =
			!(header->sh_flags & SHF_COMPRESSED) &&
			(!strncmp(name, ".debug_loc", 10) || !strncmp(name, ".debug_mac", 10));

		if (header->sh_type != SHT_NOBITS && !is_unused &&
		    (strstr(name, "debug") || header->sh_type == SHT_GROUP))
			image_bytes(image, header->sh_offset, header->sh_size);
	}
	return !image->file || !image->file->failure;
}

static bool has_dwarf(const struct image *image)
{
	return image && image->is_elf &&
	       (find_section(image, ".debug_info").handle ||
		find_section(image, ".zdebug_info").handle);
}

static bool is_split(const struct libdw *api, Dwarf *dwarf)
{
	uint8_t type = 0;

	for (Dwarf_CU *at = NULL; type != DW_UT_skeleton;)
		if (api->dwarf_get_units(dwarf, at, &at, NULL, &type, NULL, NULL) != 0)
			return false;
	return true;
}

/* libdw looks for .dwo files from the folder of the program, which it learns from a descriptor. */
static void reopen_by_path(const struct libdw *api, struct source_file *file, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return;
	file->reopened = elf_begin(fd, ELF_C_READ, NULL);

	Dwarf *dwarf =
		file->reopened ? api->dwarf_begin_elf(file->reopened, DWARF_C_READ, NULL) : NULL;

	if (dwarf) {
		api->dwarf_end(file->dwarf);
		file->dwarf = dwarf;
	}
	elf_cntl(file->reopened, ELF_C_FDDONE);
	close(fd);
}

static void list_units(struct source_files *files, struct source_file *file,
		       const struct image *image)
{
	struct source_unit unit = { 0 };

	if (!has_dwarf(image) || !load_debug_sections(image) ||
	    !store_check(files->store, unpack_zstd_sections(image, &file->unpacked)))
		return;
	image = file->unpacked ?: image;
	file->dwarf = files->api.dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	if (!file->dwarf)
		return;
	files->api.dwarf_new_oom_handler(file->dwarf, leave_libdw);
	/* libdw has just decompressed it, under either name. */
	file->line_tables =
		section_data(image, find_section(image, ".debug_line").handle
					    ?: find_section(image, ".zdebug_line").handle);
	file->is_big_endian = elf_getident(image->elf, NULL)[EI_DATA] == ELFDATA2MSB;
	if (image->path && is_split(&files->api, file->dwarf)) {
		reopen_by_path(&files->api, file, image->path);
		files->api.dwarf_new_oom_handler(file->dwarf, leave_libdw);
	}
	for (Dwarf_CU *at = NULL;
	     files->api.dwarf_get_units(file->dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0;)
		if (unit.die.addr && store_check(files->store, vec_push(&file->units, unit)))
			add_ranges(files, &unit.die, file->units.count - 1, &file->unit_ranges);
	index_ranges(&file->unit_ranges);
}

static void close_file(struct source_files *files, struct source_file *file)
{
	vec_foreach (unit, &file->units) {
		vec_free(&unit->rows);
		vec_free(&unit->calls);
		vec_free(&unit->call_ranges);
	}
	vec_free(&file->units);
	vec_free(&file->unit_ranges);
	files->api.dwarf_end(file->dwarf);
	elf_end(file->reopened);
	image_destroy(file->unpacked);
	*file = (struct source_file){ 0 };
}

/* Most failures of libdw mean damage, which only costs the lines. */
static bool check_memory(struct source_files *files)
{
	return store_check(files->store, errno != ENOMEM || !files->api.dwarf_errno());
}

static struct source_file *file_of(struct source_files *files, struct image *image)
{
	struct source_file *file = vec_find(&files->files, &files->by_image, (uintptr_t)image);

	if (file)
		return file;
	file = vec_add(&files->files, &files->by_image, (uintptr_t)image,
		       (struct source_file){ 0 });
	if (!store_check(files->store, file))
		return NULL;
	list_units(files, file, image);
	if (!file->unit_ranges.count && check_memory(files)) {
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
	if (store_load_library(store, &files->library, "libdw.so.1", symbols, ARRAY_COUNT(symbols),
			       &files->api, "there are no source lines"))
		return files;
	return NULL;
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

/* All `rows`; or at `address`, the `lines` or else what is `inlined`. */
struct question {
	struct image *image;
	uint64_t address;
	struct source_line *lines;
	size_t capacity, count;
	source_row_list *rows;
	bool of_definitions;
	const struct inlined_source *inlined;
	uint64_t same_until;
};

static struct source_line line_of(const struct libdw *api, const struct source_unit *unit,
				  const struct line_row *row)
{
	return line_in(unit, api->dwarf_filesrc(unit->names, row->file, NULL, NULL), row->line);
}

static void find_lines(struct source_files *files, struct source_file *file, struct question *asked)
{
	uint32_t owner = owner_at(&file->unit_ranges, asked->address);

	if (owner >= file->units.count || !file->units.items)
		return;

	struct source_unit *unit = &file->units.items[owner];

	read_rows(files, file, unit);

	const struct line_row *row = line_table_find(&unit->rows, asked->address);

	if (!row || !(asked->lines[0] = line_of(&files->api, unit, row)).file)
		return;
	read_calls(files, unit);
	asked->count = 1;
	for (uint32_t call = owner_at(&unit->call_ranges, asked->address);
	     call != NO_INDEX && asked->count < asked->capacity;
	     call = unit->calls.items[call].caller)
		if (unit->calls.items[call].source.site.file)
			asked->lines[asked->count++] = unit->calls.items[call].source.site;
}

static void name_calls(const struct libdw *api, struct source_unit *unit, struct inlined_call *call)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;

	while (call && !call->is_named) {
		struct inlined_call *caller =
			call->caller == NO_INDEX ? NULL : &unit->calls.items[call->caller];

		for (size_t i = 0; i < ARRAY_COUNT(names) && !call->source.name; i++)
			call->source.name = api->dwarf_formstring(
				api->dwarf_attr_integrate(&call->die, names[i], &attribute));
		call->source.caller = caller ? &caller->source : NULL;
		call->is_named = true;
		call = caller;
	}
}

static void find_inlined(struct source_files *files, struct source_file *file,
			 struct question *asked)
{
	uint32_t owner = owner_until(&file->unit_ranges, asked->address, &asked->same_until);

	if (owner >= file->units.count || !file->units.items)
		return;

	struct source_unit *unit = &file->units.items[owner];

	read_rows(files, file, unit);
	read_calls(files, unit);
	owner = owner_until(&unit->call_ranges, asked->address, &asked->same_until);
	if (owner == NO_INDEX)
		return;
	name_calls(&files->api, unit, &unit->calls.items[owner]);
	asked->inlined = &unit->calls.items[owner].source;
}

static void list_rows(struct source_files *files, struct source_file *file, source_row_list *rows)
{
	vec_foreach (unit, &file->units) {
		read_rows(files, file, unit);
		vec_foreach (entry, &unit->rows) {
			struct source_row row = { .low = entry->low,
						  .high = entry->high,
						  .line = line_of(&files->api, unit, entry) };

			if (row.line.file && row.line.line > 0 &&
			    owner_at(&file->unit_ranges, row.low) == unit - file->units.items &&
			    !store_check(files->store, vec_push(rows, row)))
				return;
		}
	}
}

struct definitions {
	struct source_files *files;
	source_row_list *rows;
};

static int add_definition(Dwarf_Die *function, void *context)
{
	const struct definitions *found = context;
	const struct libdw *api = &found->files->api;
	struct source_unit unit = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Addr base, low, high;
	Dwarf_Die split;
	uint8_t type;

	/* After LTO, the number of the file is that of another unit. */
	if (api->dwarf_formudata(api->dwarf_attr_integrate(function, DW_AT_decl_line, &attribute),
				 &line) ||
	    api->dwarf_formudata(api->dwarf_attr_integrate(function, DW_AT_decl_file, &attribute),
				 &file) ||
	    api->dwarf_cu_info(attribute.cu, NULL, &type, &unit.die, &split, NULL, NULL, NULL) ||
	    api->dwarf_getsrcfiles(type == DW_UT_split_compile && split.addr ? &split : &unit.die,
				   &unit.names, NULL))
		return DWARF_CB_OK;
	unit.folder = api->dwarf_formstring(
		api->dwarf_attr_integrate(&unit.die, DW_AT_comp_dir, &attribute));

	struct source_line place =
		line_in(&unit, api->dwarf_filesrc(unit.names, file, NULL, NULL), line);

	for (ptrdiff_t at = 0; place.file && place.line > 0 &&
			       (at = api->dwarf_ranges(function, at, &base, &low, &high)) > 0;)
		if (low &&
		    !store_check(found->files->store,
				 vec_push(found->rows, (struct source_row){ low, high, place })))
			return DWARF_CB_ABORT;
	return DWARF_CB_OK;
}

static void list_definitions(struct source_files *files, struct source_file *file,
			     source_row_list *rows)
{
	vec_foreach (unit, &file->units) {
		Dwarf_Die entries = entries_of(&files->api, unit);

		files->api.dwarf_getfuncs(&entries, add_definition,
					  &(struct definitions){ files, rows }, 0);
	}
}

static NOINLINE void answer(struct source_files *files, struct question *asked)
{
	errno = 0;
	files->api.dwarf_errno(); /* which clears it */

	struct source_file *file = file_of(files, asked->image);

	if (file && asked->of_definitions)
		list_definitions(files, file, asked->rows);
	else if (file && asked->rows)
		list_rows(files, file, asked->rows);
	else if (file && asked->lines)
		find_lines(files, file, asked);
	else if (file)
		find_inlined(files, file, asked);
	check_memory(files);
}

static void ask(struct auxflow_code *store, struct question *asked)
{
	jmp_buf here;

	pthread_mutex_lock(&store->lock); /* libdw takes no locks of its own */
	way_out = &here;
	if (setjmp(here))
		store->out_of_memory = true;
	else if (!store->out_of_memory && files_of(store))
		answer(store->source_files, asked);
	way_out = NULL;
	pthread_mutex_unlock(&store->lock);
}

bool source_rows_of(struct auxflow_code *store, struct image *image, source_row_list *rows)
{
	ask(store, &(struct question){ .image = image, .rows = rows });
	return !store->out_of_memory;
}

bool source_definitions_of(struct auxflow_code *store, struct image *image, source_row_list *rows)
{
	ask(store, &(struct question){ .image = image, .rows = rows, .of_definitions = true });
	return !store->out_of_memory;
}

size_t source_lines_at(struct auxflow_code *store, struct image *image, uint64_t address,
		       struct source_line *lines, size_t capacity)
{
	struct question asked = {
		.image = image, .address = address, .lines = lines, .capacity = capacity
	};

	ask(store, &asked);
	return asked.count;
}

bool source_is_described(struct auxflow_code *store, struct image *image)
{
	const struct image *debug = has_dwarf(image) ? image : store_debug_image(store, image);

	return has_dwarf(debug);
}

const struct inlined_source *source_inlined_at(struct auxflow_code *store, struct image *image,
					       uint64_t address, uint64_t *same_until)
{
	struct question asked = { .image = image, .address = address, .same_until = UINT64_MAX };

	ask(store, &asked);
	*same_until = asked.same_until;
	return asked.inlined;
}
