#include "decoder/calls/choice.h"

#include "decoder/base/error.h"
#include "decoder/code/symbols/names.h"

#include <ctype.h>
#include <fnmatch.h>

/* Whether the rest of a name leaves it the same function: a version, or a compiler's clone. */
static bool is_decoration(const char *rest)
{
	static const char *const clones[] = { ".isra.",   ".constprop.", ".lto_priv.", ".llvm.",
					      ".__uniq.", ".abi0",       "[abi:" };

	for (size_t i = 0; i < ARRAY_COUNT(clones); i++)
		if (!strncmp(rest, clones[i], strlen(clones[i])))
			return !strstr(rest, ".part.") && !name_part_suffix(rest);
	return !*rest || (*rest == '@' && strcmp(rest, "@plt") != 0);
}

/* People space parameters as they like, and leave out what follows them. */
static bool spells(const char *name, const char *choice)
{
	for (; *choice; choice++) {
		if (*choice == ' ')
			continue;
		name += strspn(name, " ");
		if (*name++ != *choice)
			return false;
	}
	return is_decoration(name) || (choice[-1] == ')' && *name == ' ');
}

/* A qualified name needs no outer namespaces, Go's no import path, and none a return type. */
static bool matches(const char *name, const char *choice)
{
	bool is_qualified = strstr(choice, "::"), has_package = strchr(choice, '.');
	int depth = 0;

	if (spells(name, choice) || (strpbrk(choice, "*?[") && !strstr(choice, "operator") &&
				     !strchr(choice, '(') && !fnmatch(choice, name, 0)))
		return true;
	for (const char *at = name; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth &&
		    ((*at == ':' && is_qualified) || (*at == '/' && has_package) ||
		     (*at == ' ' && strchr(choice, '('))) &&
		    spells(at + 1, choice))
			return true;
	}
	return false;
}

static void drop_templates(char *out, const char *name)
{
	name_cut_templates(out, name, 1);
	for (const char *at = out; (*out = *at); out++)
		for (at++; !strncmp(at, "<...>", 5);)
			at += 5;
}

static bool try_name(struct function *function, const char *name, const char *choice)
{
	function->is_chosen |= matches(name, choice);
	if (function->is_chosen || !name_is_mangled(name))
		return true;

	char *plain = name_demangle(name, false), *full = name_demangle(name, true);
	char *bare = plain && full ? malloc(2 * strlen(plain) + 4) : NULL;
	bool had_memory = bare;

	if (bare) {
		drop_templates(bare, plain);
		function->is_chosen = matches(plain, choice) || matches(bare, choice) ||
				      (strchr(choice, '(') && matches(full, choice));
	}
	free(plain);
	free(full);
	free(bare);
	return had_memory;
}

bool decide_if_chosen(struct function *function, const char *choice)
{
	const struct symbol *symbol = function->symbol;
	const struct image *image = function->dso ? function->dso->image : NULL;

	function->is_chosen = false;
	/* A glob means what stubs lead to, and an ifunc's name means its variants. */
	if (!*choice || !*function->name ||
	    (function->role == ROLE_STUB && !strstr(choice, "plt")) ||
	    (symbol && symbol->kind == SYMBOL_RESOLVER))
		return true;
	function->is_chosen =
		matches(function->name, choice) || spells(function->short_name, choice);
	if (function->linkage_name && !try_name(function, function->linkage_name, choice))
		return false;
	if (symbol && image && image->symbols)
		for_each_alias (alias, image->symbols, symbol)
			if (!try_name(function, alias->name, choice))
				return false;
	return true;
}

/* ---- Near names ---- */

enum {
	LONGEST_COMPARED = 64,
	SUGGESTIONS = 3
};

/* The fewest edits that make @choice a piece of @name, whatever the case. */
static size_t edits_between(const char *choice, size_t length, const char *name)
{
	size_t edits[LONGEST_COMPARED + 1], fewest = length;

	for (size_t i = 0; i <= length; i++)
		edits[i] = i;
	for (; *name; name++) {
		for (size_t i = 1, diagonal = 0; i <= length; i++) {
			size_t changed = diagonal + (tolower((uint8_t)choice[i - 1]) !=
						     tolower((uint8_t)*name));

			diagonal = edits[i];
			edits[i] = MIN(changed, MIN(edits[i], edits[i - 1]) + 1);
		}
		fewest = MIN(fewest, edits[length]);
	}
	return fewest;
}

static bool ends_in_word(const char *name, const char *word)
{
	size_t before = strlen(name) - MIN(strlen(name), strlen(word));

	return before && strchr(":.", name[before - 1]) && !strcmp(name + before, word);
}

/* The nearest that is not among those in @found, or NULL. */
static const char *nearest_name(const struct function_finder *finder, const char *const *found,
				size_t count)
{
	const char *choice = finder->options.chosen, *nearest = NULL;
	size_t length = MIN(strcspn(choice, "(") ?: strlen(choice), LONGEST_COMPARED),
	       best = SIZE_MAX;

	vec_foreach (function, &finder->functions) {
		const char *name = (*function)->short_name;
		size_t edits = edits_between(choice, length, name);
		size_t distance =
			(edits << 17) + ((size_t)!ends_in_word(name, choice) << 16) + strlen(name);
		bool is_new = (*function)->linkage_name && (*function)->role != ROLE_STUB;

		for (size_t i = 0; i < count; i++)
			is_new &= strcmp(found[i], name) != 0;
		if (is_new && edits <= length / 3 && distance < best) {
			best = distance;
			nearest = name;
		}
	}
	return nearest;
}

/* A file whose code was needed and not found, or NULL. */
static const struct dso *lacking_file(const struct history *history)
{
	for (const struct dso *dso = history->dsos; dso < history->dsos + history->dso_count; dso++)
		if (dso->searched && dso->state != AUXFLOW_FILE_FOUND)
			return dso;
	return NULL;
}

bool check_choice(const struct function_finder *finder, const struct history *history,
		  struct auxflow_error *error)
{
	const char *near[SUGGESTIONS];
	char advice[SUGGESTIONS * 110] = "'auxflow stats --by function' lists those that did",
				  *end = advice;

	if (!finder->options.chosen || finder->saw_chosen)
		return true;
	for (size_t i = 0; i < SUGGESTIONS && (near[i] = nearest_name(finder, near, i)); i++)
		end += sprintf(end, "%s'%.80s'", i ? " or " : "did you mean ", near[i]);

	const struct dso *lacking = end > advice ? NULL : lacking_file(history);

	if (lacking)
		return fail(
			error, AUXFLOW_ERROR_OPTION,
			"%s: no function named '%.200s' ran in the code that was found, which "
			"lacks %.300s; 'auxflow stats' says what is missing and how to supply it",
			history->capture->name, finder->options.chosen, lacking->file->name);
	return fail(error, AUXFLOW_ERROR_OPTION, "%s: no function named '%.200s' ran; %s%s",
		    history->capture->name, finder->options.chosen, advice,
		    end > advice ? "?" : "");
}
