#include "formats/profile/profile.h"

#include "formats/text/numbers.h"

static uint64_t key_of(const struct profile_entry *entry, bool by_from)
{
	return (by_from ? entry->from : entry->to) + 1; /* OUTSIDE then adds no digits */
}

/* By radix and stable: qsort() took longer than counting the targets did. */
static void sort_by(entry_list *entries, entry_list *spare, bool by_from)
{
	enum {
		DIGIT_BITS = 11,
		DIGITS = 1 << DIGIT_BITS
	};
	uint64_t varying = 0;

	vec_foreach (entry, entries)
		varying |= key_of(entry, by_from) ^ key_of(entries->items, by_from);
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		size_t starts[DIGITS + 1] = { 0 };
		entry_list sorted = *spare;

		vec_foreach (entry, entries)
			starts[(key_of(entry, by_from) >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		vec_foreach (entry, entries)
			sorted.items[starts[(key_of(entry, by_from) >> shift) % DIGITS]++] = *entry;
		sorted.count = entries->count;
		*spare = *entries;
		*entries = sorted;
	}
}

static bool settle(entry_list *entries)
{
	entry_list spare = { 0 };
	size_t kept = 0;

	if (!vec_reserve(&spare, entries->count + 1))
		return false;
	sort_by(entries, &spare, false);
	sort_by(entries, &spare, true);
	vec_free(&spare);
	vec_foreach (entry, entries) {
		struct profile_entry *last = kept ? &entries->items[kept - 1] : NULL;

		if (!last || last->from != entry->from || last->to != entry->to)
			entries->items[kept++] = *entry;
		else
			last->count += MIN(entry->count, INT64_MAX - last->count);
	}
	entries->count = kept;
	return true;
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
	const char *lead, *between, *before_count, *ending;
	const char *build_id; /* before the first entry's addresses; or NULL */
};

static void print_entries(struct report *report, const entry_list *entries, struct spelling as)
{
	vec_foreach (entry, entries) {
		char *out = report_room(report, 256);

		if (!out)
			return;
		out = stpcpy(out, as.lead);
		if (as.build_id && entry == entries->items)
			out = stpcpy(stpcpy(out, as.build_id), ":");
		out = stpcpy(put_address(out, entry->from), as.between);
		if (as.build_id && entry == entries->items)
			out = stpcpy(stpcpy(out, as.build_id), ":");
		out = stpcpy(put_address(out, entry->to), as.before_count);
		report_took(report, stpcpy(put_decimal(out, (int64_t)entry->count), as.ending));
	}
}

void profile_print(const struct profile *profile, struct report *report)
{
	const char *build_id = profile->build_id[0] ? profile->build_id : NULL;
	bool is_autofdo = profile->format == AUXFLOW_FORMAT_AUTOFDO;

	if (profile->format == AUXFLOW_FORMAT_BOLT) {
		print_entries(report, &profile->ranges,
			      (struct spelling){ "F ", " ", " ", "\n", build_id });
		print_entries(report, &profile->branches,
			      (struct spelling){ "B ", " ", " ", " 0\n", NULL });
		return;
	}
	report_print(report, "%zu\n", profile->ranges.count);
	print_entries(report, &profile->ranges, (struct spelling){ "", "-", ":", "\n", NULL });
	report_print(report, "%s%zu\n", is_autofdo ? "0\n" : "", profile->branches.count);
	print_entries(report, &profile->branches, (struct spelling){ "", "->", ":", "\n", NULL });
	if (is_autofdo && build_id)
		report_print(report, BUILD_ID_NOTE "%s\n", build_id);
	if (is_autofdo && profile->base[0])
		report_print(report, BASE_NOTE "%s\n", profile->base);
}

void profile_deinit(struct profile *profile)
{
	vec_free(&profile->ranges);
	vec_free(&profile->branches);
}
