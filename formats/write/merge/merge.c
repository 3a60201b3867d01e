#include "formats/write/merge/merge.h"

#include "formats/write/merge/readers.h"

struct sum {
	struct profile profile; /* its `format` is that of the whole */
	tracefile coverage;
	struct folded_sum folded;
	struct string_pool names;
};

static bool read_file(struct line_reader *lines, struct sum *sum, struct profile_notes *notes)
{
	advance(lines);
	switch (notes->own.format = format_of_line(lines->at)) {
	case AUXFLOW_FORMAT_FOLDED:
		return read_folded(lines, &sum->folded, &sum->names);
	case AUXFLOW_FORMAT_LCOV:
		return read_tracefile(lines, &sum->coverage, &sum->names);
	case AUXFLOW_FORMAT_BOLT:
		return read_bolt(lines, &sum->profile, notes);
	default:
		return read_counted(lines, &sum->profile, notes);
	}
}

static bool check_fit(struct profile *sum, const struct profile *own, const char *path,
		      struct auxflow_error *error)
{
	const char *difference = NULL;

	if (sum->format && sum->format != own->format)
		difference = "has another format";
	else if (!note_agrees(sum->build_id, own->build_id, sizeof sum->build_id))
		difference = "is for another build";
	else if (!note_agrees(sum->base, own->base, sizeof sum->base))
		difference = "has another address base";
	sum->format = own->format;
	return !difference ||
	       fail(error, AUXFLOW_ERROR_UNSUPPORTED,
		    "%s %s than the profiles before it; merge them apart", path, difference);
}

static bool add_file(struct sum *sum, const char *path, struct auxflow_error *error)
{
	struct line_reader lines = { .file = fopen(path, "re") };
	struct profile_notes notes = { 0 };

	if (!lines.file)
		return fail_read(error, path);

	bool added = read_file(&lines, sum, &notes);

	if (ferror(lines.file))
		added = fail_read(error, path);
	else if (lines.out_of_memory)
		added = fail_memory(error);
	else if (!added)
		error_set(error, AUXFLOW_ERROR_DAMAGED,
			  "%s: line %zu is not as `auxflow export` writes autofdo, llvm-profgen, "
			  "bolt, folded or lcov; name only whole, uncompressed profiles",
			  path, lines.line_number);
	else if (notes.mixes_builds)
		added = fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			     "%s has lines of several builds; merge them apart", path);
	fclose(lines.file);
	vec_free(&lines.line);
	return added && check_fit(&sum->profile, &notes.own, path, error) &&
	       (profile_settle(&sum->profile) || fail_memory(error));
}

bool merge_profiles(const char *const *paths, size_t count, int fd, struct auxflow_error *error)
{
	struct sum sum = { 0 };
	struct text_out text = { .fd = fd };
	bool added = count || fail(error, AUXFLOW_ERROR_OPTION, "name the profiles to merge");

	for (size_t i = 0; added && i < count; i++)
		added = add_file(&sum, paths[i], error);
	if (added && sum.profile.format == AUXFLOW_FORMAT_FOLDED)
		print_folded(&sum.folded, &text);
	else if (added && sum.profile.format == AUXFLOW_FORMAT_LCOV)
		tracefile_print(&sum.coverage, &text);
	else if (added)
		profile_print(&sum.profile, &text);
	profile_deinit(&sum.profile);
	vec_free(&sum.coverage);
	vec_free(&sum.folded.stacks);
	index_map_free(&sum.folded.index);
	string_pool_deinit(&sum.names);
	return text_end(&text, added, error);
}
