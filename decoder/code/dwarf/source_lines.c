#include "decoder/code/dwarf/source_lines.h"

#include "decoder/code/dwarf/unit_source.h"

struct source_files {
	VEC(struct program_dwarf) programs;
	struct index_map by_image;
};

void source_files_destroy(struct source_files *files)
{
	if (!files)
		return;
	vec_foreach (program, &files->programs) {
		vec_foreach (file, &program->files)
			vec_foreach (unit, &(*file)->units)
				unit_source_destroy((*unit)->source);
		program_dwarf_deinit(program);
	}
	vec_free(&files->programs);
	index_map_free(&files->by_image);
	free(files);
}

/* Takes the store's lock. NULL if @image has no DWARF; unlock either way. */
static struct program_dwarf *lock_dwarf(struct auxflow_code *store, struct image *image)
{
	pthread_mutex_lock(&store->lock);
	if (!store->source_files)
		store->source_files = calloc(1, sizeof *store->source_files);

	struct source_files *files = store->source_files;

	if (!store_check(store, files) || store->out_of_memory)
		return NULL;

	struct program_dwarf *program =
		vec_find(&files->programs, &files->by_image, (uintptr_t)image);

	if (!program &&
	    store_check(store, (program = vec_add(&files->programs, &files->by_image,
						  (uintptr_t)image, (struct program_dwarf){ 0 }))))
		program_dwarf_init(program, store, image);
	return program && program->main ? program : NULL;
}

static bool unlock_dwarf(struct auxflow_code *store)
{
	pthread_mutex_unlock(&store->lock);
	return !store->out_of_memory;
}

bool source_is_described(struct auxflow_code *store, struct image *image)
{
	if (!image->is_described)
		image->is_described = (uint8_t)(1 + (has_dwarf(image) ||
						     has_dwarf(store_debug_image(store, image))));
	return image->is_described > 1;
}

size_t source_lines_at(struct auxflow_code *store, struct image *image, uint64_t address,
		       struct source_line *lines, size_t capacity)
{
	struct program_dwarf *program = lock_dwarf(store, image);
	uint64_t until = 0;
	struct dwarf_unit *unit = program ? unit_of_address(program, address, &until) : NULL;
	const line_table *rows = unit ? unit_rows(unit) : NULL;
	const struct line_row *row = rows ? line_table_find(rows, address) : NULL;
	struct source_line own =
		row ? unit_line(unit, row->file, row->line) : (struct source_line){ 0 };
	size_t count = 0;

	if (own.file)
		lines[count++] = own;

	for (const struct inlined_source *call =
		     count && capacity > 1 ? unit_inlined_at(program, unit, address, &until) : NULL;
	     call && count < capacity; call = call->caller)
		if (call->site.file)
			lines[count++] = call->site;
	unlock_dwarf(store);
	return count;
}

size_t source_calls_at(struct auxflow_code *store, struct image *image, uint64_t address,
		       struct source_call *calls, size_t capacity)
{
	struct program_dwarf *program = lock_dwarf(store, image);
	struct dwarf_unit *unit =
		program ? unit_of_address(program, address, &(uint64_t){ 0 }) : NULL;
	size_t count = unit ? unit_calls_at(program, unit, address, calls, capacity) : 0;

	unlock_dwarf(store);
	return count;
}

const struct inlined_source *source_inlined_at(struct auxflow_code *store, struct image *image,
					       uint64_t address, uint64_t *same_until)
{
	*same_until = UINT64_MAX;

	struct program_dwarf *program = lock_dwarf(store, image);
	struct dwarf_unit *unit = program ? unit_of_address(program, address, same_until) : NULL;
	const struct inlined_source *call =
		unit ? unit_inlined_at(program, unit, address, same_until) : NULL;

	unlock_dwarf(store);
	return call;
}

/* Each unit that had a copy of an inline function still describes the one that the linker kept. */
static void add_rows(struct program_dwarf *program, struct dwarf_unit *unit, source_row_list *rows)
{
	const line_table *table = unit_rows(unit);

	for (size_t i = 0; table && i < table->count; i++) {
		const struct line_row *entry = &table->items[i];
		struct source_row row = { entry->low, entry->high,
					  unit_line(unit, entry->file, entry->line) };

		if (row.line.file && row.line.line > 0 &&
		    unit_of_address(program, row.low, &(uint64_t){ 0 }) == unit &&
		    !store_check(unit->file->sections.store, vec_push(rows, row)))
			return;
	}
}

static bool
list_for_each_unit(struct auxflow_code *store, struct image *image, source_row_list *rows,
		   void (*add)(struct program_dwarf *, struct dwarf_unit *, source_row_list *))
{
	struct program_dwarf *program = lock_dwarf(store, image);
	struct dwarf_unit *unit;

	for (size_t i = 0; program && (unit = unit_numbered(program->main, i)); i++)
		if (unit_is_ready(unit))
			add(program, unit, rows);
	return unlock_dwarf(store);
}

bool source_rows_of(struct auxflow_code *store, struct image *image, source_row_list *rows)
{
	return list_for_each_unit(store, image, rows, add_rows);
}

bool source_definitions_of(struct auxflow_code *store, struct image *image, source_row_list *rows)
{
	return list_for_each_unit(store, image, rows, unit_definitions);
}
