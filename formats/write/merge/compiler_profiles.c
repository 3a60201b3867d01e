#include "formats/write/merge/readers.h"

#define HEX_DIGITS "0123456789abcdef"

bool note_agrees(char *known, const char *own, size_t size)
{
	if (!known[0])
		memcpy(known, own, size);
	return !own[0] || !strcmp(known, own);
}

static bool take_build_id(struct line_reader *lines, struct profile_notes *notes,
			  const char *ending)
{
	char build_id[sizeof notes->own.build_id] = "";
	size_t length = strspn(lines->at, HEX_DIGITS);

	if (length >= sizeof build_id)
		return false;
	memcpy(build_id, lines->at, length);
	lines->at += length;
	notes->mixes_builds |= !note_agrees(notes->own.build_id, build_id, sizeof build_id);
	return take(lines, ending);
}

static bool take_base(struct line_reader *lines, struct profile_notes *notes, const char *name)
{
	snprintf(notes->own.base, sizeof notes->own.base, "%s", name);
	return take(lines, name) && take(lines, "\n");
}

static bool take_note(struct line_reader *lines, struct profile_notes *notes)
{
	if (take(lines, BUILD_ID_NOTE))
		return take_build_id(lines, notes, "\n");
	if (take(lines, BASE_NOTE))
		return take_base(lines, notes, *lines->at == 'l' ? LOAD_BASE : FILE_BASE);
	return take(lines, "//");
}

static bool take_bolt_address(struct line_reader *lines, struct profile_notes *notes,
			      uint64_t *address)
{
	*address = OUTSIDE;
	if (lines->at[strspn(lines->at, HEX_DIGITS)] == ':' && !take_build_id(lines, notes, ":"))
		return false;
	return (take(lines, "X:0") || take_number(lines, 16, address)) && take(lines, " ");
}

bool read_bolt(struct line_reader *lines, struct profile *sum, struct profile_notes *notes)
{
	while (lines->at) {
		bool is_range = take(lines, "F ");
		entry_list *entries = is_range ? &sum->ranges : &sum->branches;
		struct profile_entry entry = { 0 };

		if (!(is_range || take(lines, "B ")) ||
		    !take_bolt_address(lines, notes, &entry.from) ||
		    !take_bolt_address(lines, notes, &entry.to) ||
		    !take_number(lines, 10, &entry.count) ||
		    !(is_range ||
		      (take(lines, " ") && take_number(lines, 10, &entry.mispredictions))) ||
		    !take_line_end(lines) || !reader_check(lines, vec_push(entries, entry)))
			return false;
	}
	return true;
}

static bool take_count(struct line_reader *lines, uint64_t *count)
{
	return take_number(lines, 10, count) && take_line_end(lines);
}

static bool read_section(struct line_reader *lines, uint64_t count, const char *between,
			 entry_list *entries)
{
	for (struct profile_entry entry = { 0 }; count; count--)
		if (!take_number(lines, 16, &entry.from) || !take(lines, between) ||
		    !take_number(lines, 16, &entry.to) || !take(lines, ":") ||
		    !take_count(lines, &entry.count) ||
		    !reader_check(lines, vec_push(entries, entry)))
			return false;
	return true;
}

/* AutoFDO's differs from llvm-profgen's in an empty section before the branches. */
bool read_counted(struct line_reader *lines, struct profile *sum, struct profile_notes *notes)
{
	uint64_t count;

	if (!take_count(lines, &count) || !read_section(lines, count, "-", &sum->ranges) ||
	    !take_count(lines, &count))
		return false;

	bool is_autofdo = !count && lines->at;

	notes->own.format = is_autofdo ? AUXFLOW_FORMAT_AUTOFDO : AUXFLOW_FORMAT_LLVM_PROFGEN;
	if ((is_autofdo && !take_count(lines, &count)) ||
	    !read_section(lines, count, "->", &sum->branches))
		return false;
	for (; lines->at; advance(lines))
		if (!take_note(lines, notes))
			return false;
	return true;
}
