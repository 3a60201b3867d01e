/*
 * Coverage by source line. In each function a line counts as often as its busiest instruction ran,
 * and the functions that have a copy of it add up.
 */
#include "decoder/code/dwarf/source_lines.h"
#include "formats/write/profile/choice.h"
#include "formats/write/profile/writers.h"

#include <inttypes.h>

enum {
	ENOUGH_BYTES = 32 /* for any instruction */
};

enum fact_type {
	FACT_FUNCTION,
	FACT_BRANCH,
	FACT_LINE
};

struct fact {
	const char *path;
	enum fact_type type;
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
	VEC(char *) paths;
	struct index_map path_index; /* by the hash of the path */
	struct source_line latest;
	const char *latest_path;
	source_row_list definitions; /* sorted */
	VEC(struct fact) facts;
};

/* One pointer for equal paths. NULL when out of memory. */
static const char *path_of(struct coverage *coverage, struct source_line line)
{
	char *path;

	if (line.file == coverage->latest.file && line.folder == coverage->latest.folder)
		return coverage->latest_path;
	if (asprintf(&path, "%s%s%s", line.folder ? line.folder : "", line.folder ? "/" : "",
		     line.file) < 0)
		return NULL;
	coverage->latest = line;

	uint64_t key = hash_bytes(path, strlen(path));

	for (uint32_t i; (i = index_map_get(&coverage->path_index, key)) != NO_INDEX; key++) {
		if (!strcmp(coverage->paths.items[i], path)) {
			free(path);
			return coverage->latest_path = coverage->paths.items[i];
		}
	}
	if (!vec_add(&coverage->paths, &coverage->path_index, key, path)) {
		free(path);
		return NULL;
	}
	return coverage->latest_path = path;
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

static bool add_fact(struct coverage *coverage, struct fact fact, enum fact_type type)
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
	return fact.path && add_fact(coverage, fact, FACT_FUNCTION);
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
		     !add_fact(coverage, fact, FACT_BRANCH)))
			return false;
		most = MAX(most, fact.count);
		fact.address += instruction.size;
		offset += instruction.size;
	}
	/* A line without code of its own is passed as often as what follows it. */
	if (row->low == row->high && !count_instruction(coverage, &fact))
		return false;
	fact.count = MAX(most, fact.count);
	return fact.path && add_fact(coverage, fact, FACT_LINE);
}

DEFINE_ORDER(compare_rows, struct source_row, BY(low) ?: BY(high))

DEFINE_ORDER(compare_facts, struct fact, (a->path == b->path ? 0 : strcmp(a->path, b->path)) ?: BY(type) ?: BY(line) ?: BY(address))

/* ---- Writing. Each takes the facts of one type and file. ---- */

static void print_functions(struct text_out *text, const struct fact *first, const struct fact *end)
{
	size_t hit = 0;

	for (int counts = 0; counts < 2; counts++) {
		for (const struct fact *fact = first; fact < end; fact++) {
			if (counts)
				text_print(text, "FNDA:%" PRIu64 ",", fact->count);
			else
				text_print(text, "FN:%d,", fact->line);
			/* Mangled, as gcov has them: overloads must differ. */
			if (fact->function->name)
				text_name(text, fact->function->name, ",");
			else
				text_print(text, "0x%" PRIx64, fact->address);
			text_print(text, "\n");
			hit += counts && fact->count;
		}
	}
	text_print(text, "FNF:%td\nFNH:%zu\n", end - first, hit);
}

static void print_branches(struct text_out *text, const struct fact *first, const struct fact *end)
{
	size_t hit = 0, block = 0;

	for (const struct fact *fact = first; fact < end; fact++) {
		block = fact > first && fact[-1].line == fact->line ? block + 1 : 0;
		for (int taken = 0; taken < 2; taken++) {
			uint64_t count = taken ? fact->taken : fact->count - fact->taken;

			if (fact->count)
				text_print(text, "BRDA:%d,%zu,%d,%" PRIu64 "\n", fact->line, block,
					   taken, count);
			else
				text_print(text, "BRDA:%d,%zu,%d,-\n", fact->line, block, taken);
			hit += count != 0;
		}
	}
	text_print(text, "BRF:%td\nBRH:%zu\n", 2 * (end - first), hit);
}

static void print_lines(struct text_out *text, const struct fact *fact, const struct fact *end)
{
	size_t found = 0, hit = 0;

	for (; fact < end; found++) {
		int line = fact->line;
		uint64_t count = 0;

		while (fact < end && fact->line == line) {
			const struct symbol *function = fact->function;
			uint64_t most = 0;

			for (; fact < end && fact->line == line && fact->function == function;
			     fact++)
				most = MAX(most, fact->count);
			count += most;
		}
		text_print(text, "DA:%d,%" PRIu64 "\n", line, count);
		hit += count != 0;
	}
	text_print(text, "LF:%zu\nLH:%zu\n", found, hit);
}

static void print_files(struct text_out *text, const struct fact *fact, const struct fact *end)
{
	static void (*const printers[])(struct text_out *, const struct fact *,
					const struct fact *) = {
		[FACT_FUNCTION] = print_functions,
		[FACT_BRANCH] = print_branches,
		[FACT_LINE] = print_lines,
	};

	while (fact < end) {
		const char *path = fact->path;

		text_print(text, "TN:\nSF:");
		text_name(text, path, "");
		text_print(text, "\n");
		for (enum fact_type type = 0; type < ARRAY_COUNT(printers); type++) {
			const struct fact *first = fact;

			while (fact < end && fact->path == path && fact->type == type)
				fact++;
			printers[type](text, first, fact);
		}
		text_print(text, "end_of_record\n");
	}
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
	return gathered;
}

static bool write(const struct export *export, const struct counts *counts,
		  struct auxflow_error *error)
{
	struct coverage coverage = { .binary.dso = choose_binary(export, counts, error) };
	bool made =
		coverage.binary.dso &&
		(gather(&coverage, export->capture->history.store, counts) || fail_memory(error));

	if (made && !coverage.facts.count)
		made = fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s has no source lines; build it with -g, supply its debug file, or "
			    "export drcov",
			    coverage.binary.dso->file->name);
	if (made)
		print_files(export->text, coverage.facts.items,
			    coverage.facts.items + coverage.facts.count);
	vec_foreach (path, &coverage.paths)
		free(*path);
	vec_free(&coverage.paths);
	index_map_free(&coverage.path_index);
	vec_free(&coverage.definitions);
	vec_free(&coverage.facts);
	vec_free(&coverage.window);
	vec_free(&coverage.binary.runs);
	return made;
}

struct auxflow_summary *write_lcov(const struct export *export, struct auxflow_error *error)
{
	return export_counts(export, false, write, error);
}
