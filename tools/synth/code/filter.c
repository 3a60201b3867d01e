#include "code/filter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "code/code.h"
#include "encode/options.h"

typedef VEC(struct function) function_list;

static function_list traced, stopping;
static char *description;

static struct function find_function(struct text text, const char *name, size_t length)
{
	vec_foreach (function, &text.image->functions)
		if (strlen(function->name) == length && !strncmp(function->name, name, length))
			return (struct function){ function->address + text.slide, function->size,
						  function->name };
	die_usage("%s has no function '%.*s'", text.mapping->path, (int)length, name);
}

static void add_ranges(function_list *list, struct text text, const char *action, const char *names)
{
	for (size_t length; names && *names; names += length + (names[length] == ',')) {
		length = strcspn(names, ",");
		struct function function = find_function(text, names, length);
		vec_push(list, function);

		char *earlier = description;
		description = format_string("%s%s%s 0x%" PRIx64 "/0x%" PRIx64 "@%s", filter_text(),
					    earlier ? "," : "", action,
					    function.address - text.mapping->address +
						    text.mapping->file_offset,
					    function.size, text.mapping->path);
		free(earlier);
	}
}

void filter_prepare(const struct run *run)
{
	add_ranges(&traced, text_of(run), "filter", options.filter);
	add_ranges(&stopping, text_of(run), "stop", options.stop);
}

static bool contains(const function_list *list, uint64_t address)
{
	vec_foreach (function, list)
		if (address - function->address < function->size)
			return true;
	return false;
}

bool filter_traces(uint64_t address)
{
	return !traced.count || contains(&traced, address);
}

bool filter_stops(uint64_t address)
{
	return contains(&stopping, address);
}

const char *filter_text(void)
{
	return description ?: "";
}
