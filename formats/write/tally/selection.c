#include "formats/write/tally/selection.h"

#include "decoder/calls/choice.h"
#include "decoder/code/symbols/names.h"

struct selector {
	struct auxflow_code *store;
	range_selection *ranges;
	/* Only its list of functions is used: those that ran, by symbol or by inlined name. */
	struct function_finder seen;
	struct {
		const struct dso *dso;
		uint64_t low, high;
		bool is_chosen;
	} latest;
};

static bool check(struct selector *selector, bool allocated)
{
	selector->seen.out_of_memory |= !allocated;
	return allocated;
}

/* A part that was split off goes by the name of its function. */
static bool decide(struct function *function, const char *choice)
{
	const char *linkage = function->linkage_name;
	const char *suffix = linkage ? name_part_suffix(linkage) : NULL;

	if (!decide_if_chosen(function, choice))
		return false;
	if (function->is_chosen || !suffix)
		return true;

	char *name = strndup(linkage, (size_t)(suffix - linkage));
	struct function whole = { .name = name, .short_name = name, .linkage_name = name };
	bool decided = name && decide_if_chosen(&whole, choice);

	function->is_chosen = whole.is_chosen;
	free(name);
	return decided;
}

/* Whether the function @like this one is chosen. It gets a copy of its name. */
static bool add_function(struct selector *selector, uint64_t key, struct function like)
{
	struct function_finder *seen = &selector->seen;
	size_t size = strlen(like.name) + 1;
	struct function *function = malloc(sizeof *function + size);

	if (!check(selector, function))
		return false;
	*function = like;
	function->name = memcpy(function->made_name, like.name, size);
	function->short_name = name_shorten(like.name);
	if (check(selector,
		  function->short_name && decide(function, seen->options.chosen) &&
			  vec_add(&seen->functions, &seen->function_index, key, function)))
		return function->is_chosen;
	free((char *)function->short_name);
	free(function);
	return false;
}

static const struct function *known_function(const struct selector *selector, uint64_t key)
{
	struct function **known =
		vec_find(&selector->seen.functions, &selector->seen.function_index, key);

	return known ? *known : NULL;
}

static void add_range(struct selector *selector, struct selected_range range)
{
	check(selector, vec_push(selector->ranges, range));
}

/* Not by its size alone: those from kallsyms have none, and reach to the next. */
static uint64_t end_of(const struct dso *dso, const struct symbol *symbol)
{
	uint64_t end = symbol->address + symbol->size, next = end;

	if (dso->image && dso->image->symbols)
		symbol_at(dso->image->symbols, symbol->address, &next);
	return MIN(end, next);
}

static void add_symbol(struct selector *selector, const struct dso *dso,
		       const struct symbol *symbol)
{
	add_range(selector,
		  (struct selected_range){ dso, symbol->address, end_of(dso, symbol), NULL });
}

static bool is_chosen(struct selector *selector, const struct dso *dso, const struct symbol *symbol)
{
	const struct function *known = known_function(selector, (uintptr_t)symbol);

	if (known)
		return known->is_chosen;
	if (!add_function(selector, (uintptr_t)symbol,
			  (struct function){
				  .name = symbol_name(selector->store, symbol, dso->file->name),
				  .linkage_name = symbol->name,
				  .dso = dso,
				  .symbol = symbol,
				  .role = symbol->kind == SYMBOL_STUB ? ROLE_STUB : ROLE_PLAIN }))
		return false;
	add_symbol(selector, dso, symbol);
	return true;
}

static enum wanted choose(void *context, const struct dso *dso, uint64_t address, uint64_t size)
{
	struct selector *selector = context;
	__auto_type latest = &selector->latest;

	/* A node can run from one function into the next. */
	for (uint64_t end = address + size; address < end; address = latest->high) {
		if (dso != latest->dso || address < latest->low || address >= latest->high) {
			const struct symbol_table *symbols =
				store_symbols(selector->store, dso->image);
			uint64_t until = UINT64_MAX;
			const struct symbol *symbol =
				symbols ? symbol_at(symbols, address, &until) : NULL;

			*latest =
				(__typeof__(*latest)){ dso, symbol ? symbol->address : address,
						       until,
						       symbol && is_chosen(selector, dso, symbol) };
		}
		/* The functions that it goes on to must be seen too. */
		if (latest->is_chosen) {
			if (latest->high < end)
				choose(context, dso, latest->high, end - latest->high);
			return WANTS_ALL;
		}
	}
	return WANTS_NOTHING;
}

/* The parts that never ran have no node to be found by. */
static void add_cold_parts(struct selector *selector)
{
	const struct image *searched = NULL;
	size_t ran = selector->ranges->count;

	for (size_t i = 0; i < ran; i++) {
		const struct dso *dso = selector->ranges->items[i].dso;
		const struct symbol_table *table = dso->image ? dso->image->symbols : NULL;

		if (!table || dso->image == searched)
			continue;
		searched = dso->image;

		struct index_map chosen = { 0 }; /* by the hash of the name */

		vec_foreach (function, &selector->seen.functions) {
			const char *name = (*function)->linkage_name;

			if ((*function)->is_chosen && (*function)->dso == dso && name)
				check(selector,
				      index_map_put(&chosen, hash_bytes(name, strlen(name)), 0));
		}
		vec_foreach (symbol, &table->symbols) {
			const char *suffix = symbol->name ? name_part_suffix(symbol->name) : NULL;

			if (suffix &&
			    index_map_get(&chosen, hash_bytes(symbol->name,
							      (size_t)(suffix - symbol->name))) !=
				    NO_INDEX)
				is_chosen(selector, dso, symbol);
		}
		index_map_free(&chosen);
		while (i + 1 < ran && selector->ranges->items[i + 1].dso == dso)
			i++;
	}
}

/* ---- Inlined copies ---- */

static bool is_chosen_inlined(struct selector *selector, const char *name)
{
	uint64_t key = hash_bytes(name, strlen(name));
	const struct function *known = known_function(selector, key);

	if (known)
		return known->is_chosen;

	char *plain = name_is_mangled(name) ? name_demangle(name, false) : NULL;
	bool chosen = check(selector, plain || !name_is_mangled(name)) &&
		      add_function(selector, key,
				   (struct function){ .name = plain ?: name,
						      .linkage_name = name,
						      .role = ROLE_INLINED });

	free(plain);
	return chosen;
}

static bool add_copies_in(struct selector *selector, const struct dso *dso,
			  const struct symbol *symbol)
{
	size_t before = selector->ranges->count;
	uint64_t end = end_of(dso, symbol), until;

	for (uint64_t address = symbol->address; address < end; address = until) {
		const struct inlined_source *call =
			source_inlined_at(selector->store, dso->image, address, &until);

		while (call && !(call->name && is_chosen_inlined(selector, call->name)))
			call = call->caller;
		if (call)
			add_range(selector,
				  (struct selected_range){ dso, address, MIN(until, end), call });
	}
	return selector->ranges->count > before;
}

/* The functions that hold a copy count as chosen from then on. */
static void add_inlined_copies(struct selector *selector)
{
	for (size_t i = 0, ran = selector->seen.functions.count; i < ran; i++) {
		struct function *function = selector->seen.functions.items[i];
		struct image *image = function->dso->image;

		if (image && source_is_described(selector->store, image))
			function->is_chosen =
				add_copies_in(selector, function->dso, function->symbol);
	}
	selector->latest.dso = NULL;
}

DEFINE_ORDER(compare_ranges, struct selected_range, BY(dso) ?: BY(low))

bool select_function(range_selection *ranges, struct counted_code *code, const char *name,
		     struct auxflow_error *error)
{
	struct selector selector = { .store = code->history->store,
				     .ranges = ranges,
				     .seen.options.chosen = name };

	check(&selector, list_instructions(code, choose, &selector));
	vec_foreach (instruction, &code->instructions) {
		struct location sampled = instruction->sample
						  ? locate_instruction(code, instruction)
						  : (struct location){ 0 };

		if (sampled.symbol)
			is_chosen(&selector, sampled.dso, sampled.symbol);
	}
	vec_sort(ranges, compare_ranges);
	add_cold_parts(&selector);
	if (!ranges->count) {
		add_inlined_copies(&selector);
		check(&selector, list_instructions(code, choose, &selector));
	}
	vec_sort(ranges, compare_ranges);
	selector.seen.saw_chosen = ranges->count;

	bool selected = (!selector.seen.out_of_memory || fail_memory(error)) &&
			check_choice(&selector.seen, code->history, error);

	function_finder_deinit(&selector.seen);
	return selected;
}
