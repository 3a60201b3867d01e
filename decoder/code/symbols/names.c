#include "decoder/code/symbols/names.h"

#include "decoder/base/vec.h"

#include <libiberty/demangle.h>

const char *name_part_suffix(const char *name)
{
	static const char *const suffixes[] = { ".cold", ".warm", ".__part", ".eh" };

	for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
		for (size_t i = 0; dot > name && i < ARRAY_COUNT(suffixes); i++) {
			size_t length = strlen(suffixes[i]);

			if (!strncmp(dot, suffixes[i], length) &&
			    (!dot[length] || dot[length] == '.'))
				return dot;
		}
	return NULL;
}

struct demangled {
	VEC(char) text;
	bool out_of_memory;
};

static void append(const char *text, size_t size, void *context)
{
	struct demangled *out = context;

	out->out_of_memory |= !vec_reserve(&out->text, size + 1);
	if (out->out_of_memory)
		return;
	*(char *)mempcpy(out->text.items + out->text.count, text, size) = '\0';
	out->text.count += size;
}

/* libiberty's calls without a callback would exit when out of memory. */
char *name_demangle(const char *name, bool with_parameters)
{
	size_t length = strcspn(name, "@");
	const char *part = name_part_suffix(name);
	char *mangled = strndup(name, part ? MIN(length, (size_t)(part - name)) : length);
	int options = DMGL_AUTO | (with_parameters ? DMGL_PARAMS : 0);
	struct demangled out = { 0 };

	if (!mangled)
		return NULL;
	/* Rust's older names are also valid in C++. */
	if (rust_demangle_callback(mangled, options, append, &out) ||
	    (out.text.count = 0, cplus_demangle_v3_callback(mangled, options, append, &out)))
		name += strlen(mangled);
	else
		out.text.count = 0;
	append(name, strlen(name), &out);
	free(mangled);
	if (out.out_of_memory)
		vec_free(&out.text);
	return out.text.items;
}

/* How many characters at @at hold an angle bracket that is none, as in "operator<<" and "->". */
static size_t operator_length(const char *at)
{
	static const char *const operators[] = { "operator<=>", "operator<<", "operator>>",
						 "operator<",   "operator>",  "->" };

	for (size_t i = 0; (*at == 'o' || *at == '-') && i < ARRAY_COUNT(operators); i++)
		if (!strncmp(at, operators[i], strlen(operators[i])))
			return strlen(operators[i]);
	return 0;
}

void name_cut_templates(char *out, const char *name, unsigned depth)
{
	unsigned open = 0;

	/* Rust's "<Type as Trait>::method" would lose all that tells it apart. */
	bool keeps_first = *name == '<' && depth == 1;

	for (size_t length; *name; name += length) {
		bool is_bracket = !(length = operator_length(name));
		bool opens = is_bracket && *name == '<',
		     closes = is_bracket && *name == '>' && open;

		length += is_bracket;
		open -= closes;
		if (open < depth + keeps_first)
			out = mempcpy(out, name, length);
		if (opens && ++open == depth + keeps_first && name[1] && name[1] != '>')
			out = stpcpy(out, "...");
		keeps_first &= open > 0;
	}
	*out = '\0';
}

char *name_shorten(const char *name)
{
	enum {
		LINE = 80,
		DEEPEST_KEPT = 2
	};
	size_t length = strlen(name);
	char *shorter = length > LINE ? malloc(2 * length + 4) : NULL;

	if (!shorter)
		return length > LINE ? NULL : strdup(name);
	for (unsigned depth = DEEPEST_KEPT + 1; depth; depth--) {
		name_cut_templates(shorter, name, depth);
		if (strlen(shorter) <= LINE)
			break;
	}
	return shorter;
}
