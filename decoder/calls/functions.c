#include "decoder/calls/functions.h"

#include "decoder/calls/choice.h"
#include "decoder/calls/roles.h"
#include "decoder/code/symbols/names.h"

#include <inttypes.h>

/* Stands in for any function once memory has run out. */
static const struct function no_function = { .name = "", .short_name = "" };

bool function_finder_init(struct function_finder *finder, struct auxflow_code *store,
			  struct call_options options)
{
	*finder = (struct function_finder){ .store = store,
					    .options = options,
					    .kept = calloc(KEPT_SITES, sizeof *finder->kept) };
	finder->latest = finder->kept;
	return finder->kept;
}

static void destroy_function(struct function *function)
{
	if (function)
		free((char *)function->short_name);
	free(function);
}

void function_finder_deinit(struct function_finder *finder)
{
	vec_foreach (function, &finder->functions)
		destroy_function(*function);
	vec_foreach (call, &finder->inlined_calls)
		free(*call);
	vec_foreach (name, &finder->names)
		free(name->text);
	vec_free(&finder->functions);
	vec_free(&finder->inlined_calls);
	vec_free(&finder->names);
	index_map_free(&finder->function_index);
	index_map_free(&finder->inlined_index);
	index_map_free(&finder->name_index);
	free(finder->kept);
}

const char *location_file(const struct location *location)
{
	const struct dso *dso = location->dso;

	/* Memory dumps, the kernel and anonymous memory. */
	if (!dso || dso->file->path || dso->in_kernel || !strncmp(dso->file->name, "//", 2))
		return NULL;

	const char *slash = strrchr(dso->file->name, '/');

	return slash ? slash + 1 : dso->file->name;
}

/* ---- Functions ---- */

static const struct function *known_function(const struct function_finder *finder, uint64_t key)
{
	struct function **known = vec_find(&finder->functions, &finder->function_index, key);

	return known ? *known : NULL;
}

/* Add a function @like this one. Without a name of its own, it gets a copy of @made_name. */
static const struct function *add_function(struct function_finder *finder, uint64_t key,
					   struct function like, const char *made_name)
{
	size_t size = strlen(made_name) + 1;
	struct function *function = malloc(sizeof *function + size);

	if (function) {
		*function = like;
		memcpy(function->made_name, made_name, size);
		function->name = like.name ?: function->made_name;
		function->short_name = name_shorten(function->name);
		function->index = (uint32_t)finder->functions.count;
		function->family = like.family ?: key;
		function->is_folded = like.role == ROLE_THUNK ||
				      (like.role == ROLE_STUB && finder->options.folds_stubs);
	}
	if (!function || !function->short_name ||
	    (finder->options.chosen && !decide_if_chosen(function, finder->options.chosen)) ||
	    !vec_add(&finder->functions, &finder->function_index, key, function)) {
		destroy_function(function);
		finder->out_of_memory = true;
		return &no_function;
	}
	function->is_folded &= !function->is_chosen;
	finder->saw_chosen |= function->is_chosen;
	return function;
}

static struct function function_in(struct function_finder *finder, const struct dso *dso,
				   uint64_t address)
{
	return (struct function){ .dso = dso,
				  .in_kernel = dso ? dso->in_kernel : address >> 63,
				  .has_dwarf = !finder->options.no_inline && dso && dso->image &&
					       source_is_described(finder->store, dso->image) };
}

static const struct function *code_at(struct function_finder *finder,
				      const struct location *location, uint64_t address)
{
	const struct symbol *symbol = location->symbol;
	uint64_t key =
		symbol ? (uintptr_t)symbol : hash_mix(~(uintptr_t)location->dso) + (address >> 63);
	const struct function *known = known_function(finder, key);

	if (known)
		return known;

	struct function function = function_in(finder, location->dso, address);

	function.role = ROLE_UNKNOWN;
	if (symbol && location->dso) {
		function.symbol = symbol;
		function.linkage_name = symbol->name;
		function.name = symbol_name(finder->store, symbol, location->dso->file->name);
		find_role(&function);
	}
	return add_function(finder, key, function, "");
}

enum {
	LONGEST_ADDRESS_NAME = 256 + 20
};

static void name_address(char name[LONGEST_ADDRESS_NAME], const struct location *location,
			 uint64_t address)
{
	const char *file = location_file(location);

	snprintf(name, LONGEST_ADDRESS_NAME, "%.255s%s0x%" PRIx64, file ? file : "",
		 file ? "+" : "", file ? location->link_address : address);
}

static uint64_t address_key(const struct location *location, uint64_t address)
{
	return hash_mix((uintptr_t)location->dso) +
	       (location->dso ? location->link_address : address);
}

const struct function *find_unknown_function(struct function_finder *finder,
					     const struct view *view, uint64_t address)
{
	struct location location = view_locate(view, finder->store, address);
	const struct function *known = known_function(finder, address_key(&location, address));
	char name[LONGEST_ADDRESS_NAME];

	if (known)
		return known;

	struct function function = *code_at(finder, &location, address);

	function.name = NULL;
	name_address(name, &location, address);
	return add_function(finder, address_key(&location, address), function, name);
}

void function_join_family(struct function_finder *finder, const struct function *part,
			  const struct function *whole)
{
	if (part != &no_function)
		finder->functions.items[part->index]->family = whole->family;
}

/* ---- Names of code ---- */

static struct code_name add_code_name(struct function_finder *finder, uint64_t key, int printed,
				      struct code_name name)
{
	if (printed >= 0 && vec_add(&finder->names, &finder->name_index, key, name))
		return name;
	if (printed >= 0)
		free(name.text);
	finder->out_of_memory = true;
	return (struct code_name){ 0 };
}

static struct code_name add_source_name(struct function_finder *finder, uint64_t key,
					const struct source_line *line)
{
	char *name = NULL;
	int printed = asprintf(&name, "%s%s%s:%d", line->folder ?: "", line->folder ? "/" : "",
			       line->file, line->line);

	return add_code_name(finder, key, printed, (struct code_name){ name, true });
}

struct code_name find_code_name(struct function_finder *finder, const struct view *view,
				uint64_t address)
{
	uint64_t key = hash_mix(view->shared_key) + address;
	const struct code_name *known = vec_find(&finder->names, &finder->name_index, key);
	char *name = NULL;

	if (known)
		return *known;

	struct location location = view_locate(view, finder->store, address);
	struct image *image = location.dso ? location.dso->image : NULL;
	struct source_line line;
	char start[LONGEST_ADDRESS_NAME];
	int printed;

	if (image && source_is_described(finder->store, image) &&
	    source_lines_at(finder->store, image, location.link_address, &line, 1))
		return add_source_name(finder, key, &line);
	if (location.symbol && location.symbol->name) {
		printed =
			asprintf(&name, "%s+0x%" PRIx64, code_at(finder, &location, address)->name,
				 location.link_address - location.symbol->address);
	} else {
		name_address(start, &location, address);
		printed = asprintf(&name, "%s", start);
	}
	return add_code_name(finder, key, printed, (struct code_name){ name, false });
}

/* ---- Inlined calls ---- */

static const struct function *inlined_function(struct function_finder *finder,
					       const struct function *code, const char *name)
{
	uint64_t key = hash_bytes(name, strlen(name)) + hash_mix((uintptr_t)code->dso);
	const struct function *function = known_function(finder, key);

	if (function)
		return function;

	char *demangled = name_is_mangled(name) ? name_demangle(name, false) : NULL;

	finder->out_of_memory |= name_is_mangled(name) && !demangled;
	function = add_function(finder, key,
				(struct function){ .linkage_name = name,
						   .dso = code->dso,
						   .role = ROLE_INLINED,
						   .in_kernel = code->in_kernel },
				demangled ?: name);
	free(demangled);
	return function;
}

/* The DWARF reader bounds the recursion. */
static const struct inlined_call *inlined_call(struct function_finder *finder,
					       const struct function *code,
					       const struct inlined_source *source)
{
	if (!source)
		return NULL;

	uint64_t key = (uintptr_t)source + hash_mix((uintptr_t)code->dso);
	struct inlined_call **known = vec_find(&finder->inlined_calls, &finder->inlined_index, key);

	if (known)
		return *known;

	const struct inlined_call *caller = inlined_call(finder, code, source->caller);
	const struct function *function =
		inlined_function(finder, code, source->name ?: "[unknown]");
	struct inlined_call *call = malloc(sizeof *call);

	if (!call || !vec_add(&finder->inlined_calls, &finder->inlined_index, key, call)) {
		free(call);
		finder->out_of_memory = true;
		return NULL;
	}
	*call = (struct inlined_call){
		.caller = caller,
		.function = function,
		.site = source->site,
		.call_site =
			source->site.file ? add_source_name(finder, key, &source->site).text : NULL,
		.depth = caller ? caller->depth + 1 : 1,
		.is_inside_chosen = function->is_chosen || (caller && caller->is_inside_chosen)
	};
	return call;
}

/* ---- Sites ---- */

static NOINLINE struct kept_site look_up(struct function_finder *finder, const struct view *view,
					 uint64_t address)
{
	struct location location = view_locate(view, finder->store, address);
	struct site site = { code_at(finder, &location, address), NULL };
	uint64_t from = location.link_address, until = location.same_until;
	uint64_t inlined_until = UINT64_MAX;

	if (site.code->has_dwarf)
		site.inlined =
			inlined_call(finder, site.code,
				     source_inlined_at(finder->store, location.dso->image,
						       location.link_address, &inlined_until));
	else if (location.symbol)
		from = location.symbol->address;
	until = until > location.link_address ? MIN(until, inlined_until) : UINT64_MAX;

	uint32_t size = (uint32_t)MIN(MAX(until - from, 1), UINT32_MAX);

	/* Without a symbol, the size may reach into another mapping. */
	return (struct kept_site){ address - (location.link_address - from),
				   view->shared_key,
				   location.symbol ? size : 1,
				   { site, size,
				     location.symbol && location.symbol->address == from } };
}

const struct kept_site *find_kept_site(struct function_finder *finder, const struct view *view,
				       uint64_t address)
{
	struct kept_site *kept =
		&finder->kept[(hash_mix(address + view->shared_key) >> 32) % KEPT_SITES];

	if (!kept_site_holds(kept, view, address))
		*kept = look_up(finder, view, address);
	return finder->latest = kept;
}
