#include "decoder/code/runtime/patches.h"

#include "decoder/base/bytes.h"
#include "decoder/code/runtime/kernel.h"

enum {
	LARGEST_COPIED_FUNCTION = 64 << 10
};

struct function_poke {
	uint64_t start, end; /* of the function around it */
	uint32_t poke;       /* NO_INDEX for a mere border between pieces */
};

struct text_piece {
	uint64_t start, end;
	struct function_poke *edits; /* in time order */
	size_t edit_count;
	bool is_unknown; /* set with `versions` */
	_Atomic(struct mapping *)
		versions; /* before each edit and after the last; made on first use */
};

struct patches {
	VEC(struct function_poke) edits;
	VEC(struct text_piece) pieces;
	uint64_t switch_address;
};

/* ---- Cutting ---- */

DEFINE_ORDER(compare_starts, struct function_poke, BY(start) ?: BY(end))

DEFINE_ORDER(compare_pokes, struct function_poke, BY(poke))

/* NULL if it has none. Add @slide to their addresses. */
static const struct symbol_table *text_symbols(struct auxflow_code *store, const struct dso *dso,
					       uint64_t *slide)
{
	const struct load_segment *segment =
		image_segment_at_offset(dso->image, dso->text.file_offset);

	if (!segment)
		return NULL;
	*slide = dso->text.address - dso->text.file_offset -
		 (segment->address - segment->file_offset);
	return store_symbols(store, dso->image);
}

static void widen_to_function(struct auxflow_code *store, const struct dso *dso,
			      struct function_poke *edit, uint64_t address)
{
	uint64_t slide, same_until;
	const struct symbol_table *symbols = text_symbols(store, dso, &slide);
	const struct symbol *symbol =
		symbols ? symbol_at(symbols, address - slide, &same_until) : NULL;

	if (symbol && same_until - symbol->address <= LARGEST_COPIED_FUNCTION) {
		edit->start = MIN(edit->start, symbol->address + slide);
		edit->end = MAX(edit->end, same_until + slide);
	}
}

/* A store of a register to a per-CPU variable, at a fixed address or relative to %rip. */
static bool stores_per_cpu(const uint8_t *code, unsigned size)
{
	return size >= 8 && code[0] == 0x65 && (code[1] & 0xfb) == 0x48 && code[2] == 0x89 &&
	       code[3] < 0x40;
}

/* On x86, the first such store in __switch_to() sets the current task. Gives its end, or 0. */
static uint64_t switch_offset_x86(const uint8_t *code, uint64_t size)
{
	for (uint64_t at = 0, length = 1; length && at < size; at += length) {
		length = x86_decode(ISA_X86_64, code + at, size - at).size;
		if (stores_per_cpu(code + at, (unsigned)length))
			return at + length;
	}
	return 0;
}

/* On arm64, trace that has context ids changes them after this write and its barrier. */
static uint64_t switch_offset_a64(const uint8_t *code, uint64_t size)
{
	const uint32_t write_context_id = 0xd518d020, any_register = 0x1f, isb = 0xd5033fdf;

	for (uint64_t at = 0; at + 8 < size; at += 4)
		if ((load32(code + at) & ~any_register) == write_context_id &&
		    load32(code + at + 4) == isb)
			return at + 8;
	return 0;
}

/* A walk stops where it goes from one piece to another, and so can notice the switch. */
static bool set_switch_apart(struct auxflow_code *store, const struct dso *dso,
			     struct patches *patches)
{
	uint64_t slide;
	const struct symbol_table *symbols =
		dso->file->kind == CODE_KERNEL && !dso->is_unmapped && dso->capture->traces_kernel
			? text_symbols(store, dso, &slide)
			: NULL;

	for (size_t i = 0; symbols && i < symbols->symbols.count; i++) {
		const struct symbol *symbol = &symbols->symbols.items[i];
		uint64_t start = symbol->address + slide;
		struct function_poke piece = { start, start, NO_INDEX };

		if (!symbol->name || strcmp(symbol->name, "__switch_to") != 0 ||
		    start - dso->text.address >= dso->text.size)
			continue;
		widen_to_function(store, dso, &piece, start);
		piece.end = MIN(piece.end, dso->text.address + dso->text.size);
		const uint8_t *code =
			image_bytes(dso->image, dso->text.file_offset + (start - dso->text.address),
				    piece.end - start);

		if (code)
			piece.start += (dso->capture->pmu == PMU_INTEL_PT
						? switch_offset_x86
						: switch_offset_a64)(code, piece.end - start);
		patches->switch_address = piece.start;
		return vec_push(&patches->edits, piece);
	}
	return true;
}

static bool list_edits(struct auxflow_code *store, const struct dso *dso, struct patches *patches)
{
	uint64_t start = dso->text.address, end = start + dso->text.size;

	for (uint32_t i = 0; i < dso->capture->pokes.count; i++) {
		const struct poke *poke = &dso->capture->pokes.items[i];
		struct function_poke edit = { poke->address,
					      poke->address + MAX(poke->old_size, poke->new_size),
					      i };

		/* Earlier pokes at its address were for other code. */
		if (edit.end <= start || edit.start >= end ||
		    (dso->file->kind == CODE_KERNEL_MADE_LATER && poke->moment < dso->file->moment))
			continue;
		uint64_t last = edit.end - 1;

		/* In code that only pokes wrote, as a page of kprobe slots, each stands alone. */
		if (dso->image->size) {
			widen_to_function(store, dso, &edit, poke->address);
			widen_to_function(store, dso, &edit, last);
		}
		edit.start = MAX(edit.start, start);
		edit.end = MIN(edit.end, end);
		if (poke->address >= patches->switch_address)
			edit.start = MAX(edit.start, patches->switch_address);
		else if (last < patches->switch_address)
			edit.end = MIN(edit.end, patches->switch_address);
		if (!vec_push(&patches->edits, edit))
			return false;
	}
	return true;
}

static bool add_border(const struct dso *dso, struct patches *patches, uint64_t address)
{
	return address - dso->text.address >= dso->text.size ||
	       vec_push(&patches->edits, (struct function_poke){ address, address, NO_INDEX });
}

/* A site of the boot whose code is not known becomes a piece that has none. */
static bool list_unknown_sites(const struct dso *dso, struct patches *patches)
{
	const struct boot_patches *boot = &dso->kernel->boot_patches;

	for_each_site (site, boot, dso->text.address, dso->text.address + dso->text.size)
		if (site_state(boot, site) == CONDITION_UNKNOWN &&
		    (!add_border(dso, patches, site->address) ||
		     !add_border(dso, patches, site->address + site->size)))
			return false;
	return true;
}

/* Unmapped code lies between the maps, and none of its pieces may reach into one. */
static bool list_borders(const struct dso *dso, struct patches *patches)
{
	vec_foreach (file, &dso->capture->code_files)
		if (file->kind >= CODE_KERNEL &&
		    (!add_border(dso, patches, file->start) ||
		     !add_border(dso, patches, file->start + file->size)))
			return false;
	return true;
}

static bool add_piece(struct patches *patches, struct text_piece piece)
{
	if (piece.edit_count)
		qsort(piece.edits, piece.edit_count, sizeof *piece.edits, compare_pokes);
	while (piece.edit_count && piece.edits[piece.edit_count - 1].poke == NO_INDEX)
		piece.edit_count--;
	return piece.start == piece.end || vec_push(&patches->pieces, piece);
}

static bool cut(struct patches *patches, struct load_segment text)
{
	uint64_t done = text.address;

	vec_sort(&patches->edits, compare_starts);
	for (size_t i = 0; i < patches->edits.count;) {
		struct function_poke *first = &patches->edits.items[i];
		struct text_piece poked = {
			.start = first->start, .end = first->end, .edits = first, .edit_count = 1
		};

		for (i++; i < patches->edits.count && patches->edits.items[i].start < poked.end;
		     i++) {
			poked.end = MAX(poked.end, patches->edits.items[i].end);
			poked.edit_count++;
		}
		if (!add_piece(patches, (struct text_piece){ .start = done, .end = poked.start }) ||
		    !add_piece(patches, poked))
			return false;
		done = poked.end;
	}
	return add_piece(patches,
			 (struct text_piece){ .start = done, .end = text.address + text.size });
}

static struct patches *need_patches(struct auxflow_code *store, struct dso *dso)
{
	if (dso->patches)
		return dso->patches;
	pthread_mutex_lock(&store->lock);
	if (!dso->patches) {
		struct patches *patches = calloc(1, sizeof *patches);

		if (store_check(store, patches && set_switch_apart(store, dso, patches) &&
					       list_edits(store, dso, patches) &&
					       list_unknown_sites(dso, patches) &&
					       (!dso->is_unmapped || list_borders(dso, patches)) &&
					       cut(patches, dso->text)))
			dso->patches = patches;
		else
			patches_destroy(patches);
	}
	pthread_mutex_unlock(&store->lock);
	return dso->patches;
}

uint64_t patches_switch_address(struct auxflow_code *store, struct dso *dso)
{
	const struct patches *patches =
		dso && !dso->file->path && store_find(store, dso) ? need_patches(store, dso) : NULL;

	return patches ? patches->switch_address : 0;
}

void patches_destroy(struct patches *patches)
{
	if (!patches)
		return;
	vec_foreach (piece, &patches->pieces)
		free(piece->versions);
	vec_free(&patches->pieces);
	vec_free(&patches->edits);
	free(patches);
}

/* ---- Versions ---- */

/* A piece's bytes as they are being patched. Code that pokes wrote has no others. */
struct draft {
	uint64_t start, size;
	uint8_t *bytes, *is_known;
};

static void overwrite(struct draft *draft, uint64_t address, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		uint64_t at = address + i - draft->start;

		if (at < draft->size) {
			draft->bytes[at] = bytes[i];
			draft->is_known[at] = true;
		}
	}
}

static bool publish(struct auxflow_code *store, const struct draft *draft, struct mapping *version)
{
	size_t size = strnlen((const char *)draft->is_known, draft->size);

	if (!size)
		return true;
	version->region =
		store_copied_region(store, &(struct region){ .image = version->dso->image,
							     .file_offset = version->file_offset,
							     .bytes = draft->bytes,
							     .size = (uint32_t)size });
	return version->region;
}

static bool apply_edits(struct auxflow_code *store, const struct text_piece *piece,
			struct mapping *versions)
{
	const struct dso *dso = versions->dso;
	const struct capture *capture = dso->capture;
	uint64_t size = piece->end - piece->start;
	uint8_t *room = calloc(2, size);

	if (!room)
		return false;

	struct draft draft = { piece->start, size, room, room + size };
	const uint8_t *original = image_bytes(dso->image, versions->file_offset, size);

	if (original)
		overwrite(&draft, piece->start, original, size);
	boot_patches_apply(&dso->kernel->boot_patches, false, piece->start, draft.bytes, size);
	/* kcore may have been copied before, between or after the pokes: undo them all. */
	for (size_t i = piece->edit_count; i--;) {
		const struct poke *poke = &capture->pokes.items[piece->edits[i].poke];

		if (!poke->old_size && !dso->image->size)
			memset(draft.is_known, false, size);
		overwrite(&draft, poke->address, poke_old_bytes(capture, poke), poke->old_size);
	}

	bool applied = publish(store, &draft, versions);

	for (size_t i = 0; applied && i < piece->edit_count; i++) {
		const struct poke *poke = &capture->pokes.items[piece->edits[i].poke];

		overwrite(&draft, poke->address, poke_new_bytes(capture, poke), poke->new_size);
		applied = publish(store, &draft, &versions[i + 1]);
	}
	free(room);
	return applied;
}

static struct mapping *make_versions(struct auxflow_code *store, struct dso *dso,
				     struct text_piece *piece)
{
	const struct boot_patches *boot = &dso->kernel->boot_patches;
	struct mapping *versions = calloc(piece->edit_count + 1, sizeof *versions);
	bool differs = piece->edit_count;

	for_each_site (site, boot, piece->start, piece->end) {
		differs |= site_state(boot, site) == CONDITION_PATCHED;
		piece->is_unknown |= site_state(boot, site) == CONDITION_UNKNOWN;
	}
	for (size_t i = 0; versions && i <= piece->edit_count; i++) {
		versions[i].start = piece->start;
		versions[i].end = piece->end;
		versions[i].file_offset =
			dso->text.file_offset + (piece->start - dso->text.address);
		versions[i].dso = dso;
	}
	if (versions && (!differs || apply_edits(store, piece, versions)))
		return versions;
	free(versions);
	return NULL;
}

static struct mapping *need_versions(struct auxflow_code *store, struct dso *dso,
				     struct text_piece *piece)
{
	if (!piece->versions) {
		pthread_mutex_lock(&store->lock);
		if (!piece->versions)
			piece->versions = make_versions(store, dso, piece);
		store_check(store, piece->versions);
		pthread_mutex_unlock(&store->lock);
	}
	return piece->versions;
}

static size_t edits_among_first(const struct text_piece *piece, uint32_t pokes)
{
	return pokes ? count_at_most(piece->edits, piece->edit_count, poke, pokes - 1) : 0;
}

struct patch_lookup patches_lookup(struct auxflow_code *store, struct dso *dso,
				   struct poke_range pokes, uint64_t address)
{
	struct patch_lookup lookup = { 0 };
	struct patches *patches = need_patches(store, dso);

	if (!patches || address - dso->text.address >= dso->text.size)
		return lookup;

	struct text_piece *piece =
		&patches->pieces.items[vec_count_at_most(&patches->pieces, start, address) - 1];
	struct mapping *versions = need_versions(store, dso, piece);

	if (!versions || piece->is_unknown)
		return lookup;

	size_t first = edits_among_first(piece, pokes.done);
	size_t last = edits_among_first(piece, pokes.maybe_done);

	/* Code that ran had been written, whatever the clocks say. */
	while (first < piece->edit_count && !versions[first].region)
		first++;
	lookup.mapping = &versions[first];
	for (size_t i = first + 1; i <= last && !lookup.ambiguous; i++)
		lookup.ambiguous = versions[i].region != versions[first].region;
	return lookup;
}
