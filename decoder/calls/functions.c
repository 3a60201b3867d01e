#include "decoder/calls/functions.h"

#include <inttypes.h>

bool function_finder_init(struct function_finder *finder, struct auxflow_code *store,
			  const char *chosen)
{
	*finder = (struct function_finder){ .store = store,
					    .chosen = chosen,
					    .kept = calloc(KEPT_RANGES, sizeof *finder->kept) };
	return finder->kept;
}

void function_finder_deinit(struct function_finder *finder)
{
	vec_foreach (function, &finder->functions)
		free(*function);
	vec_free(&finder->functions);
	index_map_free(&finder->index);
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

static bool has_name(const struct function *function, const char *name)
{
	const char *stored = function->symbol ? function->symbol->name : NULL;
	size_t length = strlen(name);

	/* A symbol may carry a version, as in memcpy@@GLIBC_2.14. */
	return !strcmp(function->name, name) ||
	       (stored && !strncmp(stored, name, length) &&
		(!stored[length] ||
		 (stored[length] == '@' && strcmp(stored + length, "@plt") != 0)));
}

static struct function *make_function(struct auxflow_code *store, const struct location *location,
				      uint64_t address)
{
	enum {
		LONGEST_MADE_NAME = 256 + 20
	};
	struct function *function =
		calloc(1, sizeof *function + (location->symbol ? 0 : LONGEST_MADE_NAME));
	const char *file = location_file(location);

	if (!function)
		return NULL;
	function->dso = location->dso;
	function->symbol = location->symbol;
	function->name = location->symbol
				 ? symbol_name(store, location->symbol, location->dso->file->name)
				 : function->made_name;
	if (!location->symbol)
		snprintf(function->made_name, LONGEST_MADE_NAME, "%.255s%s0x%" PRIx64,
			 file ? file : "", file ? "+" : "",
			 file ? location->link_address : address);
	function->is_cold_part = strstr(function->name, ".cold");
	function->saves_context = strstr(function->name, "setjmp");
	function->starts_process = !strcmp(function->name, "_start");
	return function;
}

static const struct function *intern(struct function_finder *finder,
				     const struct location *location, uint64_t address)
{
	uint64_t key = location->symbol
			       ? (uintptr_t)location->symbol
			       : hash_mix((uintptr_t)location->dso) +
					 (location->dso ? location->link_address : address);
	uint32_t index = index_map_get(&finder->index, key);

	if (index != NO_INDEX)
		return finder->functions.items[index];

	struct function *function = make_function(finder->store, location, address);

	if (!function || !vec_add(&finder->functions, &finder->index, key, function)) {
		free(function);
		return NULL;
	}
	function->index = (uint32_t)finder->functions.count - 1;
	function->is_chosen = finder->chosen && has_name(function, finder->chosen);
	finder->saw_chosen |= function->is_chosen;
	return function;
}

struct function_range find_function(struct function_finder *finder, const struct view *view,
				    uint64_t address)
{
	struct kept_range *kept =
		&finder->kept[(hash_mix(address + view->key) >> 32) % KEPT_RANGES];

	if (likely(kept->address == address && kept->view_key == view->key))
		return kept->found;

	struct location location = view_locate(view, finder->store, address);
	struct function_range found = { intern(finder, &location, address), address, 0 };

	if (location.symbol) {
		found.start -= location.link_address - location.symbol->address;
		found.size = location.same_until - location.symbol->address;
	}
	if (found.function)
		*kept = (struct kept_range){ address, view->key, found };
	return found;
}
