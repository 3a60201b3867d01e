#include "formats/write/tally/ranking.h"

/* The row for all of a function, or for code of it that has no source line. */
static bool add_to_function(struct rows *rows, enum auxflow_by by, const char *binary,
			    const char *function, const struct auxflow_row *more, bool apart)
{
	bool is_named = by == AUXFLOW_BY_FUNCTION || by == AUXFLOW_BY_LINE;
	struct row_key key = { .binary = binary, .name = is_named ? function : NULL };
	struct tally_row *found = rows_find(rows, key, apart && by == AUXFLOW_BY_FUNCTION);

	if (!found)
		return false;
	found->row.function = key.name;
	add_to_row(&found->row, &(struct auxflow_row){ .instructions = more->instructions,
						       .samples = more->samples });
	return true;
}

bool join_namesakes(struct rows *rows)
{
	__auto_type apart = rows->all;
	bool joined = true;

	memset(&rows->all, 0, sizeof rows->all);
	index_map_clear(&rows->index);
	vec_foreach (one, &apart)
		joined = joined && add_to_function(rows, AUXFLOW_BY_FUNCTION, one->row.binary,
						   one->row.function, &one->row, false);
	vec_free(&apart);
	return joined;
}

/*
 * As in lcov: in each function a line counts as often as its busiest instruction ran, and the
 * functions add up. The instructions of a function come in one visit.
 */
static void add_to_line(struct tally_row *line, uint64_t visit, const char *function,
			const struct auxflow_row *more)
{
	if (line->visit.number != visit)
		line->visit = (__typeof__(line->visit)){ .number = visit };
	line->row.count += more->instructions - MIN(more->instructions, line->visit.busiest);
	line->row.count += more->samples.count;
	line->visit.busiest = MAX(line->visit.busiest, more->instructions);
	line->visit.weight += more->count;
	if (line->visit.weight > line->top_weight) {
		line->top_weight = line->visit.weight;
		line->row.function = function;
	}
}

struct ranker {
	struct rows *rows;
	enum auxflow_by by;
	struct counted_code *code;
	struct auxflow_code *store;
	struct index_map described; /* by image: 1 if it has DWARF */
	const struct dso *latest;
	bool latest_is_described, out_of_memory;
};

static bool is_described(struct ranker *ranker, const struct dso *dso)
{
	if (dso != ranker->latest) {
		uint64_t key = (uintptr_t)dso->image;
		uint32_t known = index_map_get(&ranker->described, key);

		if (known == NO_INDEX) {
			known = source_is_described(ranker->store, dso->image);
			ranker->out_of_memory |= !index_map_put(&ranker->described, key, known);
		}
		ranker->latest = dso;
		ranker->latest_is_described = known;
	}
	return ranker->latest_is_described;
}

/* Code without lines needs no single instructions: its functions will do. */
static enum wanted choose(void *context, const struct dso *dso, uint64_t address, uint64_t size)
{
	struct ranker *ranker = context;

	(void)address, (void)size;
	if (ranker->by == AUXFLOW_BY_BRANCH)
		return WANTS_BRANCHES;
	return is_described(ranker, dso) ? WANTS_ALL : WANTS_NOTHING;
}

static bool needs_lines(enum auxflow_by by)
{
	return by == AUXFLOW_BY_LINE || by == AUXFLOW_BY_FILE;
}

static bool add_instruction(struct ranker *ranker, const struct location *location,
			    const struct auxflow_target *place, const struct auxflow_row *sum)
{
	struct rows *rows = ranker->rows;
	const struct dso *dso = location->dso;
	struct tally_row *found;
	struct source_line line;

	if (ranker->by == AUXFLOW_BY_BRANCH) {
		if ((found = rows_find_instruction(rows, ranker->code, location, NULL)))
			add_to_row(&found->row, sum);
		return found;
	}
	if (!needs_lines(ranker->by) || !dso || !dso->image || !is_described(ranker, dso) ||
	    !source_lines_at(ranker->store, dso->image, location->link_address, &line, 1))
		return add_to_function(rows, ranker->by, place->binary, place->function, sum,
				       false);

	uint32_t number = ranker->by == AUXFLOW_BY_LINE ? (uint32_t)line.line : 0;
	struct row_key key = { .binary = place->binary,
			       .name = rows_path(rows, &line),
			       .number = (uint64_t)number + 1 };

	if (!(found = rows_find(rows, key, false)))
		return false;
	found->row.file = key.name;
	found->row.line = number;
	add_to_row(&found->row, &(struct auxflow_row){ .instructions = sum->instructions,
						       .samples = sum->samples });
	if (ranker->by == AUXFLOW_BY_LINE)
		add_to_line(found, rows->visits, place->function, sum);
	return true;
}

static bool add_instructions(struct ranker *ranker, const struct counted_code *code)
{
	struct location location = { 0 };
	struct auxflow_target place = { 0 };

	for (size_t i = 0; i < code->instructions.count;) {
		const struct counted_instruction *first = &code->instructions.items[i];
		const struct counted_instruction *end = end_of_instruction(code, first);
		struct auxflow_row sum = sum_of_instruction(first, end);

		i += (size_t)(end - first);
		if (ranker->by == AUXFLOW_BY_BRANCH && !sum.kind)
			continue;
		if (location.dso != dso_of(code, first) || first->address >= location.same_until) {
			location = locate_instruction(code, first);
			place = rows_describe(ranker->rows, ranker->code, &location);
			ranker->rows->visits++;
		}
		location.link_address = first->address;
		if (!add_instruction(ranker, &location, &place, &sum))
			return false;
	}
	return true;
}

/* Those whose instructions were not listed. */
static bool add_functions(struct ranker *ranker, const struct history *history,
			  const struct auxflow_summary *summary, bool apart)
{
	struct index_map listed = { 0 };
	bool added = true;

	for (const struct dso *dso = history->dsos; dso < history->dsos + history->dso_count; dso++)
		if (dso->searched && dso->image &&
		    index_map_get(&ranker->described, (uintptr_t)dso->image) == 1)
			added = added && index_map_put(&listed, (uintptr_t)dso->file->name, 1);
	for (size_t i = 0; added && i < summary->function_count; i++) {
		const struct auxflow_function *function = &summary->functions[i];

		if (index_map_get(&listed, (uintptr_t)function->file) == NO_INDEX)
			added = add_to_function(
				ranker->rows, ranker->by, rows_name(ranker->rows, function->file),
				pool_string(&ranker->rows->names, function->name),
				&(struct auxflow_row){ .instructions = function->instructions },
				apart);
	}
	index_map_free(&listed);
	return added;
}

bool rank_code(struct rows *rows, enum auxflow_by by, struct counted_code *code,
	       const struct auxflow_summary *summary, bool apart)
{
	struct ranker ranker = {
		.rows = rows, .by = by, .code = code, .store = code->history->store
	};
	bool wants_flow = by == AUXFLOW_BY_BRANCH || needs_lines(by);
	bool ranked =
		list_instructions(code, wants_flow ? choose : NULL, &ranker) &&
		add_instructions(&ranker, code) &&
		(by == AUXFLOW_BY_BRANCH || add_functions(&ranker, code->history, summary, apart));

	index_map_free(&ranker.described);
	return ranked && !ranker.out_of_memory;
}
