#include "formats/write/profile/profile.h"

#include "decoder/base/radix_sort.h"
#include "formats/base/numbers.h"

static bool settle(entry_list *entries)
{
	size_t kept = 0;

	/* With the bias, OUTSIDE adds no digits. */
	if (!vec_radix_sort(entries, to, 1) || !vec_radix_sort(entries, from, 1))
		return false;
	vec_foreach (entry, entries) {
		struct profile_entry *last = kept ? &entries->items[kept - 1] : NULL;

		if (!last || last->from != entry->from || last->to != entry->to) {
			entries->items[kept++] = *entry;
			continue;
		}
		last->count = add_counts(last->count, entry->count);
		last->mispredictions = add_counts(last->mispredictions, entry->mispredictions);
	}
	entries->count = kept;
	return true;
}

bool profile_add_branch(struct profile *profile, struct profile_entry branch)
{
	int ends_inside = (branch.from != OUTSIDE) + (branch.to != OUTSIDE);

	return ends_inside < (profile->format == AUXFLOW_FORMAT_BOLT ? 1 : 2) ||
	       vec_push(&profile->branches, branch);
}

bool profile_settle(struct profile *profile)
{
	return settle(&profile->ranges) && settle(&profile->branches);
}

static char *put_address(char *out, uint64_t address)
{
	return address == OUTSIDE ? stpcpy(out, "X:0") : put_hex(out, address);
}

struct spelling {
	const char *lead, *between, *before_count;
	bool has_mispredictions;
	const char *build_id; /* before the first entry's addresses; or NULL */
};

static void print_entries(struct text_out *text, const entry_list *entries, struct spelling as)
{
	vec_foreach (entry, entries) {
		char *out = text_room(text, 256);

		if (!out)
			return;
		out = stpcpy(out, as.lead);
		if (as.build_id && entry == entries->items)
			out = stpcpy(stpcpy(out, as.build_id), ":");
		out = stpcpy(put_address(out, entry->from), as.between);
		if (as.build_id && entry == entries->items)
			out = stpcpy(stpcpy(out, as.build_id), ":");
		out = stpcpy(put_address(out, entry->to), as.before_count);
		out = put_decimal(out, (int64_t)entry->count);
		if (as.has_mispredictions)
			out = put_decimal(stpcpy(out, " "), (int64_t)entry->mispredictions);
		text_took(text, stpcpy(out, "\n"));
	}
}

void profile_print(const struct profile *profile, struct text_out *text)
{
	const char *build_id = profile->build_id[0] ? profile->build_id : NULL;
	bool is_autofdo = profile->format == AUXFLOW_FORMAT_AUTOFDO;

	if (profile->format == AUXFLOW_FORMAT_BOLT) {
		print_entries(text, &profile->ranges,
			      (struct spelling){ "F ", " ", " ", false, build_id });
		print_entries(text, &profile->branches,
			      (struct spelling){ "B ", " ", " ", true, NULL });
		return;
	}
	text_print(text, "%zu\n", profile->ranges.count);
	print_entries(text, &profile->ranges, (struct spelling){ "", "-", ":", false, NULL });
	text_print(text, "%s%zu\n", is_autofdo ? "0\n" : "", profile->branches.count);
	print_entries(text, &profile->branches, (struct spelling){ "", "->", ":", false, NULL });
	if (is_autofdo && build_id)
		text_print(text, BUILD_ID_NOTE "%s\n", build_id);
	if (is_autofdo && profile->base[0])
		text_print(text, BASE_NOTE "%s\n", profile->base);
}

void profile_deinit(struct profile *profile)
{
	vec_free(&profile->ranges);
	vec_free(&profile->branches);
}
