/* Reads lcov's tracefiles: those of `export lcov`, and those that lcov makes of gcov's counts. */
#include "formats/write/merge/readers.h"

static bool take_field(struct line_reader *lines, uint64_t *number)
{
	return take_number(lines, 10, number) && take(lines, ",");
}

static bool take_name(struct line_reader *lines, struct string_pool *names, const char **name)
{
	*name = pool_string(names, take_rest(lines));
	return reader_check(lines, !names->out_of_memory) && *name;
}

static bool skip_field(struct line_reader *lines)
{
	const char *start = lines->at;

	if (!take_field(lines, &(uint64_t){ 0 }))
		lines->at = start;
	return lines->at != start;
}

/* No name begins with digits and a comma, which lcov 2 puts before it for the last line. */
static bool take_function(struct line_reader *lines, struct string_pool *names, uint64_t *number,
			  const char **name)
{
	if (!take_field(lines, number))
		return false;
	skip_field(lines);
	return !skip_field(lines) && take_name(lines, names, name);
}

static bool take_entry(struct line_reader *lines, struct string_pool *names,
		       struct coverage_entry *entry)
{
	if (take(lines, "FN:"))
		return take_function(lines, names, &entry->line, &entry->name);
	if (take(lines, "FNDA:"))
		return take_function(lines, names, &entry->count, &entry->name);
	if (take(lines, "DA:")) {
		entry->type = COVERS_LINE;
		/* A checksum of the source line may follow. */
		return take_field(lines, &entry->line) && take_number(lines, 10, &entry->count) &&
		       (*lines->at == '\n' || *lines->at == ',');
	}
	entry->type = COVERS_BRANCH;
	if (!take(lines, "BRDA:") || !take_field(lines, &entry->line) ||
	    !take_field(lines, &entry->block) || !take_field(lines, &entry->branch))
		return false;
	entry->was_reached = !take(lines, "-");
	return (!entry->was_reached || take_number(lines, 10, &entry->count)) && *lines->at == '\n';
}

/* The totals are counted anew, and the tests are not told apart. */
static bool take_needless(struct line_reader *lines)
{
	static const char *const starts[] = { "TN:", "VER:", "#",    "FNF:", "FNH:",
					      "LF:", "LH:",  "BRF:", "BRH:" };

	for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
		if (take(lines, starts[i]))
			return strchr(lines->at, '\n');
	return false;
}

bool read_tracefile(struct line_reader *lines, tracefile *sum, struct string_pool *names)
{
	const char *path = NULL;
	bool has_record = false;

	for (; lines->at; advance(lines)) {
		struct coverage_entry entry = { .path = path, .type = COVERS_FUNCTION };

		if (take_needless(lines))
			continue;
		if (!path) {
			if (!take(lines, "SF:") || !take_name(lines, names, &path))
				return false;
		} else if (take(lines, "end_of_record")) {
			if (lines->at[strspn(lines->at, " \t\r\n")])
				return false;
			path = NULL;
		} else if (take_entry(lines, names, &entry) &&
			   reader_check(lines, vec_push(sum, entry))) {
			has_record = true;
		} else {
			return false;
		}
	}
	tracefile_settle(sum);
	return !path && has_record;
}
