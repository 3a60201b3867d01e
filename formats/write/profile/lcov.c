/*
 * Coverage by source line. In each function a line counts as often as its busiest instruction ran,
 * and the functions that have a copy of it add up.
 */
#include "decoder/base/string_pool.h"
#include "decoder/code/dwarf/source_lines.h"
#include "formats/write/profile/choice.h"
#include "formats/write/profile/tracefile.h"
#include "formats/write/profile/writers.h"

#include <inttypes.h>

enum {
	ENOUGH_BYTES = 32 /* for any instruction */
};

struct fact {
	const char *path;
	enum coverage_type type;
	int line;
	uint64_t address;
	const struct symbol *function;
	uint64_t count, taken;
};

struct coverage {
	struct binary binary;
	const struct symbol_table *symbols;
	/* A run holds an instruction from its start on, so only those in a window can. */
	VEC(struct binary_run) window;
	size_t next_run;
	struct string_pool names;
	struct source_line latest;
	const char *latest_path;
	source_row_list definitions; /* sorted */
	VEC(struct fact) facts;
	tracefile entries;
};

/* @name as the file will have it: escaped, also its commas if it @has_no_commas. */
static const char *pool_escaped(struct coverage *coverage, const char *name, bool has_no_commas)
{
	struct text_out text = { .is_kept = true };

	text_name(&text, name, has_no_commas ? "," : "");
	text_bytes(&text, "", 1);

	const char *pooled = text.failed ? "" : pool_string(&coverage->names, text.buffer.items);

	coverage->names.out_of_memory |= text.failed;
	vec_free(&text.buffer);
	return pooled;
}

/* NULL when out of memory. */
static const char *path_of(struct coverage *coverage, struct source_line line)
{
	if (line.file != coverage->latest.file || line.folder != coverage->latest.folder)
		coverage->latest_path = pool_path(&coverage->names, line.folder, line.file);
	coverage->latest = line;
	return coverage->names.out_of_memory ? NULL : coverage->latest_path;
}

/* Fill in the counts of the instruction at the fact's address, which must not fall. */
static bool count_instruction(struct coverage *coverage, struct fact *fact)
{
	const __auto_type runs = &coverage->binary.runs;
	size_t kept = 0;

	while (coverage->next_run < runs->count &&
	       runs->items[coverage->next_run].address <= fact->address)
		if (!vec_push(&coverage->window, runs->items[coverage->next_run++]))
			return false;
	fact->count = fact->taken = 0;
	vec_foreach (run, &coverage->window) {
		if (run_last_address(run) < fact->address)
			continue;
		fact->count += run->counted.executions[0] + run->counted.executions[1];
		if (run_last_address(run) == fact->address)
			fact->taken += run->counted.executions[1];
		coverage->window.items[kept++] = *run;
	}
	coverage->window.count = kept;
	return true;
}

static bool add_fact(struct coverage *coverage, struct fact fact, enum coverage_type type)
{
	fact.type = type;
	return vec_push(&coverage->facts, fact);
}

/* Its first instruction may be inlined from another file. Assembly has no definition. */
static bool add_function(struct coverage *coverage, struct fact fact)
{
	size_t before = vec_count_at_most(&coverage->definitions, low, fact.address);
	const struct source_row *defined = before ? &coverage->definitions.items[before - 1] : NULL;

	if (defined && fact.address < defined->high) {
		fact.path = path_of(coverage, defined->line);
		fact.line = defined->line.line;
	}
	return fact.path && add_fact(coverage, fact, COVERS_FUNCTION);
}

static bool add_row(struct coverage *coverage, const struct source_row *row)
{
	const struct image *image = coverage->binary.dso->image;
	const struct load_segment *segment = image_segment_at_address(image, row->low);
	enum isa isa = coverage->binary.runs.items[0].counted.node->isa;
	uint64_t same_until, most = 0;

	if (!segment || !segment->executable)
		return true;

	struct fact fact = { .path = path_of(coverage, row->line),
			     .line = row->line.line,
			     .address = row->low,
			     .function = symbol_at(coverage->symbols, row->low, &same_until) };
	uint64_t end = MIN(row->high, segment->address + segment->size);

	for (uint64_t offset = row->low - segment->address + segment->file_offset;
	     fact.address < end && offset < image->size;) {
		size_t size = MIN(image->size - offset, ENOUGH_BYTES);
		const uint8_t *code = image_bytes(image, offset, size);

		if (!code)
			break;
		/* Between A32 and T32 instructions lie constants and tables. */
		if (!symbols_find_isa(coverage->symbols, fact.address, &isa)) {
			fact.address++;
			offset++;
			continue;
		}

		struct instruction instruction = instruction_decode(isa, code, size);
		size_t before = MIN(offset, THUMB_LOOK_BACK);

		if (isa_is_thumb(isa) && instruction.kind &&
		    image_bytes(image, offset - before, before))
			instruction = thumb_in_place(instruction, code, before, fact.address);
		if (instruction.control >= CONTROL_INVALID)
			break;
		if (!fact.path || !count_instruction(coverage, &fact) ||
		    (fact.function && fact.function->address == fact.address &&
		     !add_function(coverage, fact)) ||
		    (instruction.kind == AUXFLOW_KIND_CONDITIONAL &&
		     !add_fact(coverage, fact, COVERS_BRANCH)))
			return false;
		most = MAX(most, fact.count);
		fact.address += instruction.size;
		offset += instruction.size;
	}
	/* A line without code of its own is passed as often as what follows it. */
	if (row->low == row->high && !count_instruction(coverage, &fact))
		return false;
	fact.count = MAX(most, fact.count);
	return fact.path && add_fact(coverage, fact, COVERS_LINE);
}

DEFINE_ORDER(compare_rows, struct source_row, BY(low) ?: BY(high))

DEFINE_ORDER(compare_facts, struct fact, compare_pooled(a->path, b->path) ?: BY(type) ?: BY(line) ?: BY(address))

/* ---- From facts to entries ---- */

/* Mangled, as gcov has them: overloads must differ. */
static const char *name_of(struct coverage *coverage, const struct fact *function)
{
	char address[24];

	snprintf(address, sizeof address, "0x%" PRIx64, function->address);
	return pool_escaped(coverage, function->function->name ?: address, true);
}

static uint64_t count_of_line(const struct fact *fact, const struct fact *end)
{
	uint64_t count = 0;

	while (fact < end) {
		const struct symbol *function = fact->function;
		uint64_t most = 0;

		for (; fact < end && fact->function == function; fact++)
			most = MAX(most, fact->count);
		count += most;
	}
	return count;
}

/* The facts of one path, type and line. */
static bool add_entries(struct coverage *coverage, const char *path, const struct fact *first,
			const struct fact *end)
{
	struct coverage_entry entry = { .path = path,
					.line = (uint32_t)first->line,
					.type = first->type };

	if (entry.type == COVERS_LINE) {
		entry.count = count_of_line(first, end);
		return vec_push(&coverage->entries, entry);
	}
	for (const struct fact *fact = first; fact < end; fact++) {
		entry.count = fact->count;
		if (entry.type == COVERS_FUNCTION) {
			entry.name = name_of(coverage, fact);
		} else {
			entry.block = (uint64_t)(fact - first);
			entry.was_reached = fact->count;
			entry.branch = 0;
			entry.count -= fact->taken;
			if (!vec_push(&coverage->entries, entry))
				return false;
			entry.branch = 1;
			entry.count = fact->taken;
		}
		if (!vec_push(&coverage->entries, entry))
			return false;
	}
	return true;
}

static bool list_entries(struct coverage *coverage)
{
	const struct fact *facts = coverage->facts.items;
	const char *path = NULL;

	for (size_t first = 0, end; first < coverage->facts.count; first = end) {
		for (end = first + 1;
		     end < coverage->facts.count && facts[end].path == facts[first].path &&
		     facts[end].type == facts[first].type && facts[end].line == facts[first].line;)
			end++;
		if (!first || facts[first - 1].path != facts[first].path)
			path = pool_escaped(coverage, facts[first].path, false);
		if (!add_entries(coverage, path, facts + first, facts + end))
			return false;
	}
	return !coverage->names.out_of_memory;
}

static bool gather(struct coverage *coverage, struct auxflow_code *store,
		   const struct counts *counts)
{
	struct image *image = coverage->binary.dso->image;
	source_row_list rows = { 0 };
	bool gathered = (coverage->symbols = store_symbols(store, image)) &&
			binary_find_runs(&coverage->binary, &store->graph, counts) &&
			source_rows_of(store, image, &rows) &&
			source_definitions_of(store, image, &coverage->definitions);

	vec_sort(&coverage->definitions, compare_rows);
	vec_sort(&rows, compare_rows);
	for (size_t i = 0; gathered && coverage->binary.runs.count && i < rows.count; i++)
		gathered = add_row(coverage, &rows.items[i]);
	vec_free(&rows);
	vec_sort(&coverage->facts, compare_facts);
	return gathered && list_entries(coverage);
}

bool write_lcov_of(const struct export *export, const struct counts *counts, const struct dso *dso,
		   struct auxflow_error *error)
{
	struct coverage coverage = { .binary.dso = dso };
	bool made = gather(&coverage, export->capture->history.store, counts) || fail_memory(error);

	if (made && !coverage.facts.count)
		made = fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s has no source lines; build it with -g, supply its debug file, or "
			    "export drcov",
			    coverage.binary.dso->file->name);
	if (made)
		tracefile_print(&coverage.entries, export->text);
	string_pool_deinit(&coverage.names);
	vec_free(&coverage.entries);
	vec_free(&coverage.definitions);
	vec_free(&coverage.facts);
	vec_free(&coverage.window);
	vec_free(&coverage.binary.runs);
	return made;
}

static bool write(const struct export *export, const struct counts *counts,
		  struct auxflow_error *error)
{
	const struct dso *dso = choose_binary(export, counts, error);

	return dso && write_lcov_of(export, counts, dso, error);
}

struct auxflow_summary *write_lcov(const struct export *export, struct auxflow_error *error)
{
	return export_counts(export, false, write, error);
}
