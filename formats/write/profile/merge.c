#include "formats/write/profile/writers.h"

#include "formats/base/input.h"
#include "formats/write/profile/profile.h"

#include <ctype.h>
#include <errno.h>

#define HEX_DIGITS "0123456789abcdef"
#define BLANKS " \t\r"

struct profile_reader {
	FILE *file;
	char line[4352];
	const char *at; /* in the line; NULL past the last one */
	size_t line_number;
	struct profile *sum;
	struct profile own; /* what this file says of itself; its entries go into the sum */
	bool mixes_builds, out_of_memory;
};

/* To the next line that is not blank. Whatever an editor left at its end becomes one newline. */
static void advance(struct profile_reader *reader)
{
	char *line = reader->line;

	do {
		reader->at = fgets(line, sizeof reader->line, reader->file);
		reader->line_number++;
		if (reader->at && reader->line_number == 1 && !strncmp(line, "\xef\xbb\xbf", 3))
			reader->at += 3;
	} while (reader->at && !reader->at[strspn(reader->at, BLANKS "\n")] && *reader->at);

	char *end = reader->at ? strchr(line, '\n') : NULL;

	if (!end)
		return;
	while (end > line && strchr(BLANKS, end[-1]))
		end--;
	memcpy(end, "\n", 2);
}

static bool take(struct profile_reader *reader, const char *text)
{
	if (!reader->at || strncmp(reader->at, text, strlen(text)) != 0)
		return false;
	reader->at += strlen(text);
	return true;
}

static bool take_line_end(struct profile_reader *reader)
{
	if (!take(reader, "\n"))
		return false;
	advance(reader);
	return true;
}

static bool take_number(struct profile_reader *reader, int base, uint64_t *number)
{
	char *end;

	if (!reader->at || !isxdigit((unsigned char)*reader->at))
		return false;
	errno = 0;
	*number = strtoull(reader->at, &end, base);
	if (errno || end == reader->at || (base == 10 && *number > INT64_MAX))
		return false;
	reader->at = end;
	return true;
}

static bool add(struct profile_reader *reader, entry_list *entries, struct profile_entry entry)
{
	reader->out_of_memory = !vec_push(entries, entry);
	return !reader->out_of_memory;
}

/* Whether @own agrees with what is @known, which learns it. Empty is unknown. */
static bool agrees(char *known, const char *own, size_t size)
{
	if (!known[0])
		memcpy(known, own, size);
	return !own[0] || !strcmp(known, own);
}

static bool take_build_id(struct profile_reader *reader, const char *ending)
{
	char build_id[sizeof reader->own.build_id] = "";
	size_t length = strspn(reader->at, HEX_DIGITS);

	if (length >= sizeof build_id)
		return false;
	memcpy(build_id, reader->at, length);
	reader->at += length;
	reader->mixes_builds |= !agrees(reader->own.build_id, build_id, sizeof build_id);
	return take(reader, ending);
}

static bool take_base(struct profile_reader *reader, const char *name)
{
	snprintf(reader->own.base, sizeof reader->own.base, "%s", name);
	return take(reader, name) && take(reader, "\n");
}

static bool take_note(struct profile_reader *reader)
{
	if (take(reader, BUILD_ID_NOTE))
		return take_build_id(reader, "\n");
	if (take(reader, BASE_NOTE))
		return take_base(reader, *reader->at == 'l' ? LOAD_BASE : FILE_BASE);
	return take(reader, "//");
}

static bool take_bolt_address(struct profile_reader *reader, uint64_t *address)
{
	*address = OUTSIDE;
	if (reader->at[strspn(reader->at, HEX_DIGITS)] == ':' && !take_build_id(reader, ":"))
		return false;
	return (take(reader, "X:0") || take_number(reader, 16, address)) && take(reader, " ");
}

static bool read_bolt(struct profile_reader *reader)
{
	reader->own.format = AUXFLOW_FORMAT_BOLT;
	while (reader->at) {
		bool is_range = take(reader, "F ");
		struct profile_entry entry;

		if (!(is_range || take(reader, "B ")) || !take_bolt_address(reader, &entry.from) ||
		    !take_bolt_address(reader, &entry.to) ||
		    !take_number(reader, 10, &entry.count) || !(is_range || take(reader, " 0")) ||
		    !take_line_end(reader) ||
		    !add(reader, is_range ? &reader->sum->ranges : &reader->sum->branches, entry))
			return false;
	}
	return true;
}

static bool take_count(struct profile_reader *reader, uint64_t *count)
{
	return take_number(reader, 10, count) && take_line_end(reader);
}

static bool read_section(struct profile_reader *reader, uint64_t count, const char *between,
			 entry_list *entries)
{
	for (struct profile_entry entry; count; count--)
		if (!take_number(reader, 16, &entry.from) || !take(reader, between) ||
		    !take_number(reader, 16, &entry.to) || !take(reader, ":") ||
		    !take_count(reader, &entry.count) || !add(reader, entries, entry))
			return false;
	return true;
}

/* AutoFDO's differs from llvm-profgen's in an empty section before the branches. */
static bool read_counted(struct profile_reader *reader)
{
	uint64_t count;

	if (!take_count(reader, &count) ||
	    !read_section(reader, count, "-", &reader->sum->ranges) || !take_count(reader, &count))
		return false;

	bool is_autofdo = !count && reader->at;

	reader->own.format = is_autofdo ? AUXFLOW_FORMAT_AUTOFDO : AUXFLOW_FORMAT_LLVM_PROFGEN;
	if ((is_autofdo && !take_count(reader, &count)) ||
	    !read_section(reader, count, "->", &reader->sum->branches))
		return false;
	for (; reader->at; advance(reader))
		if (!take_note(reader))
			return false;
	return true;
}

static bool check_fit(struct profile *sum, const struct profile *own, const char *path,
		      struct auxflow_error *error)
{
	const char *difference = NULL;

	if (sum->format && sum->format != own->format)
		difference = "has another format";
	else if (!agrees(sum->build_id, own->build_id, sizeof sum->build_id))
		difference = "is for another build";
	else if (!agrees(sum->base, own->base, sizeof sum->base))
		difference = "has another address base";
	sum->format = own->format;
	return !difference ||
	       fail(error, AUXFLOW_ERROR_UNSUPPORTED,
		    "%s %s than the profiles before it; merge them apart", path, difference);
}

static bool add_profile(struct profile *sum, const char *path, struct auxflow_error *error)
{
	struct profile_reader reader = { .file = fopen(path, "re"), .sum = sum };

	if (!reader.file)
		return fail_read(error, path);
	advance(&reader);

	bool is_bolt = reader.at && (*reader.at == 'F' || *reader.at == 'B');
	bool added = is_bolt ? read_bolt(&reader) : read_counted(&reader);

	if (ferror(reader.file))
		added = fail_read(error, path);
	else if (reader.out_of_memory)
		fail_memory(error);
	else if (!added)
		error_set(error, AUXFLOW_ERROR_DAMAGED,
			  "%s: line %zu is not as `auxflow export` writes autofdo, llvm-profgen or "
			  "bolt; name only whole, uncompressed profiles",
			  path, reader.line_number);
	else if (reader.mixes_builds)
		added = fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			     "%s has lines of several builds; merge them apart", path);
	fclose(reader.file);
	return added && check_fit(sum, &reader.own, path, error) &&
	       (profile_settle(sum) || fail_memory(error));
}

bool merge_profiles(const char *const *paths, size_t count, int fd, struct auxflow_error *error)
{
	struct profile sum = { 0 };
	struct text_out text = { .fd = fd };
	bool added = count || fail(error, AUXFLOW_ERROR_OPTION, "name the profiles to merge");

	for (size_t i = 0; added && i < count; i++)
		added = add_profile(&sum, paths[i], error);
	if (added)
		profile_print(&sum, &text);
	profile_deinit(&sum);
	return text_end(&text, added, error);
}
