#include "formats/write/tally/rows.h"

#include "decoder/base/bytes.h"
#include "decoder/run/sample_counts.h"

struct tally_row *rows_find(struct rows *rows, struct row_key key, bool is_apart)
{
	uint64_t hash = hash_mix(hash_mix(hash_mix((uintptr_t)key.binary + key.build) +
					  (uintptr_t)key.name) +
				 (uintptr_t)key.assembly) +
			key.number;
	struct tally_row *row;

	for (; (row = vec_find(&rows->all, &rows->index, hash)); hash = hash_mix(hash) + 1)
		if (!is_apart && !memcmp(&row->key, &key, sizeof key))
			return row;
	return vec_add(&rows->all, &rows->index, hash,
		       (struct tally_row){ .row.binary = key.binary, .key = key });
}

void add_to_row(struct auxflow_row *row, const struct auxflow_row *more)
{
	row->instructions += more->instructions;
	row->count += more->count;
	row->taken += more->taken;
	row->kind = row->kind ?: more->kind;
	add_sample_sums(&row->samples, &more->samples);
}

struct auxflow_row sum_of_instruction(const struct counted_instruction *first,
				      const struct counted_instruction *end)
{
	struct auxflow_row sum = { 0 };

	for (; first < end; first++) {
		sum.count += first->count;
		sum.taken += first->taken;
		sum.kind = MAX(sum.kind, (enum auxflow_kind)first->kind);
		if (first->sample)
			add_sample_sums(&sum.samples, &first->sample->sums);
		else
			sum.instructions += first->count;
	}
	return sum;
}

struct auxflow_target rows_describe(struct rows *rows, struct counted_code *code,
				    const struct location *location)
{
	const struct symbol *symbol = location->symbol;
	const struct dso *dso = location->dso;
	struct auxflow_target place = { .binary = dso ? rows_name(rows, dso->file->name) : NULL,
					.address = address_to_show(code, location) };

	if (!symbol || !dso)
		return place;
	place.function =
		rows_name(rows, symbol_name(code->history->store, symbol, dso->file->name));
	place.offset = location->link_address - symbol->address;
	return place;
}

struct tally_row *rows_find_instruction(struct rows *rows, struct counted_code *code,
					const struct location *location, const char *assembly)
{
	struct auxflow_target place = rows_describe(rows, code, location);
	struct image *image = location->dso ? location->dso->image : NULL;
	struct row_key key = { place.binary, place.function, assembly, location->link_address, 0 };
	struct source_line line;

	if (image && image->build_id.size)
		key.build = load64(image->build_id.bytes);
	/* A kernel is at another address after each boot. Sizes tell its namesakes apart. */
	if (location->dso && location->dso->in_kernel && place.function && !assembly)
		key.number =
			place.offset + ((location->same_until - location->symbol->address) << 32);

	size_t known = rows->all.count;
	struct tally_row *found = rows_find(rows, key, false);

	if (!found || rows->all.count == known)
		return found;
	found->row.function = place.function;
	found->row.address = place.address;
	found->row.offset = place.offset;
	found->row.assembly = assembly;
	if (image &&
	    source_lines_at(code->history->store, image, location->link_address, &line, 1)) {
		found->row.file = rows_path(rows, &line);
		found->row.line = (uint32_t)line.line;
	}
	return found;
}

/* ---- Order ---- */

#define BY_NAME(field) compare_pooled(a->field, b->field)

DEFINE_ORDER(compare_places, struct row_target, BY(row) ?: BY_NAME(target.binary) ?: BY(target.address) ?: BY_NAME(target.function))
DEFINE_ORDER(compare_targets, struct row_target, BY(row) ?: -BY(target.count) ?: compare_places(a, b))

static bool attach_targets(struct rows *rows)
{
	size_t kept = 0;

	vec_sort(&rows->targets, compare_places);
	vec_foreach (entry, &rows->targets) {
		if (kept && !compare_places(&rows->targets.items[kept - 1], entry))
			rows->targets.items[kept - 1].target.count += entry->target.count;
		else
			rows->targets.items[kept++] = *entry;
	}
	rows->targets.count = kept;
	vec_sort(&rows->targets, compare_targets);
	if (!vec_reserve(&rows->target_order, kept))
		return false;
	vec_foreach (entry, &rows->targets) {
		struct auxflow_row *row = &rows->all.items[entry->row].row;

		if (!vec_push(&rows->target_order, &entry->target))
			return false;
		if (!row->target_count++)
			row->targets = vec_last(&rows->target_order);
	}
	return true;
}

static int compare_by_place(const struct tally_row *a, const struct tally_row *b)
{
	return BY_NAME(row.binary) ?: BY(key.build) ?: BY(key.number) ?: BY_NAME(key.name) ?: BY_NAME(row.function) ?: BY_NAME(row.assembly);
}

#define WHOLE(row) ((const struct tally_row *)*(row))

DEFINE_ORDER(compare_addresses, const struct auxflow_row *, compare_by_place(WHOLE(a), WHOLE(b)))
DEFINE_ORDER(compare_heat, const struct auxflow_row *,
	     COMPARE((*b)->instructions, (*a)->instructions) ?: COMPARE((*b)->samples.latency, (*a)->samples.latency) ?: COMPARE((*b)->samples.count, (*a)->samples.count) ?: compare_addresses(a, b))

bool rows_sort(struct rows *rows, enum auxflow_by by)
{
	if (!attach_targets(rows))
		return false;
	vec_foreach (row, &rows->all)
		if (!vec_push(&rows->order, &row->row))
			return false;
	vec_sort(&rows->order, by == AUXFLOW_BY_INSTRUCTION ? compare_addresses : compare_heat);
	return true;
}

void rows_deinit(struct rows *rows)
{
	string_pool_deinit(&rows->names);
	vec_free(&rows->all);
	vec_free(&rows->targets);
	vec_free(&rows->target_order);
	vec_free(&rows->order);
	index_map_free(&rows->index);
}
