#include "formats/write/profile/tracefile.h"

#include "decoder/base/string_pool.h"
#include "formats/write/profile/profile.h"

#include <inttypes.h>

/* A function's line and its count come apart, and only its name joins them. */
DEFINE_ORDER(compare_subjects, struct coverage_entry, compare_pooled(a->path, b->path) ?: BY(type) ?: a->name ? compare_pooled(a->name, b->name) : BY(line) ?: BY(block) ?: BY(branch))

DEFINE_ORDER(compare_lines, struct coverage_entry, compare_pooled(a->path, b->path) ?: BY(type) ?: BY(line) ?: compare_subjects(a, b))

void tracefile_settle(tracefile *entries)
{
	size_t kept = 0;

	vec_sort(entries, compare_subjects);
	vec_foreach (entry, entries) {
		struct coverage_entry *last = kept ? &entries->items[kept - 1] : NULL;

		if (!last || compare_subjects(last, entry) != 0) {
			entries->items[kept++] = *entry;
			continue;
		}
		last->line = MAX(last->line, entry->line);
		last->count = add_counts(last->count, entry->count);
		last->was_reached |= entry->was_reached;
	}
	entries->count = kept;
	vec_sort(entries, compare_lines);
}

static void print_entry(const struct coverage_entry *entry, struct text_out *text)
{
	if (entry->type == COVERS_FUNCTION) {
		text_print(text, "FNDA:%" PRIu64 ",%s\n", entry->count, entry->name);
	} else if (entry->type == COVERS_LINE) {
		text_print(text, "DA:%" PRIu64 ",%" PRIu64 "\n", entry->line, entry->count);
	} else {
		text_print(text, "BRDA:%" PRIu64 ",%" PRIu64 ",%" PRIu64, entry->line, entry->block,
			   entry->branch);
		text_print(text, entry->was_reached ? ",%" PRIu64 "\n" : ",-\n", entry->count);
	}
}

/* The entries of one path and @type. */
static void print_section(const struct coverage_entry *first, size_t count, enum coverage_type type,
			  struct text_out *text)
{
	static const char *const totals[] = { "FN", "BR", "L" };
	size_t hit = 0;

	for (size_t i = 0; type == COVERS_FUNCTION && i < count; i++)
		text_print(text, "FN:%" PRIu64 ",%s\n", first[i].line, first[i].name);
	for (size_t i = 0; i < count; i++) {
		print_entry(&first[i], text);
		hit += first[i].count != 0;
	}
	text_print(text, "%sF:%zu\n%sH:%zu\n", totals[type], count, totals[type], hit);
}

void tracefile_print(const tracefile *entries, struct text_out *text)
{
	for (size_t at = 0; at < entries->count;) {
		const char *path = entries->items[at].path;

		text_print(text, "TN:\nSF:%s\n", path);
		for (enum coverage_type type = 0; type < COVERAGE_TYPES; type++) {
			size_t first = at;

			while (at < entries->count && entries->items[at].path == path &&
			       entries->items[at].type == type)
				at++;
			print_section(entries->items + first, at - first, type, text);
		}
		text_print(text, "end_of_record\n");
	}
}
