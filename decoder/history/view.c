#include "decoder/history/view.h"

#include "decoder/history/jit.h"

/* More epochs than this in one view would make each lookup slow, and could hardly agree. */
enum {
	MAX_EPOCHS_IN_VIEW = 1023
};

static struct epoch_range epochs_between(const struct process *process, uint64_t from,
					 uint64_t until, struct view *view)
{
	if (!process)
		return (struct epoch_range){ 0 };

	size_t first = vec_count_at_most(&process->epochs, moment, from) - 1;
	size_t end = vec_count_at_most(&process->epochs, moment, MAX(from, until));

	if (end < process->epochs.count)
		view->expires = MIN(view->expires, process->epochs.items[end].moment);
	return (struct epoch_range){ process->epochs.items + first,
				     (uint32_t)MIN(end - first, MAX_EPOCHS_IN_VIEW) };
}

/* 32 bits that name a range. The limit on maps keeps epoch numbers within 22 of them. */
static uint64_t range_key(const struct process *process, struct epoch_range range)
{
	if (!process)
		return 1;
	return (process->first_epoch_id + (uint64_t)(range.first - process->epochs.items)) << 10 |
	       range.count;
}

static void see_pokes(const struct capture *capture, uint64_t from, uint64_t until,
		      struct view *view)
{
	struct poke_range pokes = { (uint32_t)vec_count_at_most(&capture->pokes, moment, from),
				    (uint32_t)vec_count_at_most(&capture->pokes, moment,
								MAX(from, until)) };

	if (pokes.maybe_done < capture->pokes.count)
		view->expires = MIN(view->expires, capture->pokes.items[pokes.maybe_done].moment);
	view->pokes = pokes;
	/* No bits are left for these. Two of a capture's keys meet by a chance of 1 in 2^64. */
	view->key = (view->key ^ hash_bytes(&pokes, sizeof pokes)) ?: 1;
}

struct view view_of(const struct history *history, int32_t pid, int32_t cpu, uint64_t from,
		    uint64_t until)
{
	const struct process *user = cpu >= 0 ? history_process(history, PID_OF_CPU(cpu)) : NULL;
	const struct process *kernel = history_process(history, PID_KERNEL);
	struct view view = { .supplied = history->supplied,
			     .history = history,
			     .expires = UINT64_MAX };

	if (!user && pid >= 0)
		user = history_process(history, pid);
	view.user = epochs_between(user, from, until, &view);
	view.kernel = epochs_between(kernel, from, until, &view);
	view.key = range_key(kernel, view.kernel) << 32 ^ range_key(user, view.user);
	if (history->capture->pokes.count && history->capture->traces_kernel)
		see_pokes(history->capture, from, until, &view);
	view.shared_key = view.key;
	if (view.user.count == 1)
		view.shared_key ^= view.user.first->space.hash ^ range_key(user, view.user);

	return view;
}

/*
 * There is no unmap record, and loaders map a whole file before they carve it up. So a mapping
 * may only seem to cover an address: its file then has no code there.
 */
static bool may_hold_code(struct auxflow_code *store, const struct mapping *mapping,
			  uint64_t address)
{
	const struct image *image = store_find(store, mapping->dso);

	if (image && mapping->dso->text.size)
		return address - mapping->dso->text.address < mapping->dso->text.size;
	if (!image || !image->is_elf)
		return true;

	const struct load_segment *segment =
		image_segment_at_offset(image, address - mapping->start + offset_in_image(mapping));

	return segment && segment->executable;
}

static struct mapping *find_mapping(struct epoch_range epochs, struct auxflow_code *store,
				    uint64_t address, bool *ambiguous)
{
	struct mapping *best = NULL;

	*ambiguous = epochs.count == MAX_EPOCHS_IN_VIEW;
	for (uint32_t i = 0; i < epochs.count && !*ambiguous; i++) {
		struct mapping *found = space_find(&epochs.first[i].space, address);

		if (!found || found == best)
			continue;
		if (best && mappings_agree(best, found)) {
			/* The smaller one stops where the epochs may differ. */
			if (found->end - found->start < best->end - best->start)
				best = found;
		} else if (!best || !may_hold_code(store, best, address)) {
			best = found;
		} else {
			*ambiguous = may_hold_code(store, found, address);
		}
	}
	return *ambiguous ? NULL : best;
}

static bool is_disputed(struct epoch_range epochs, const struct mapping *mapping)
{
	for (uint32_t i = 0; epochs.count > 1 && i < epochs.count; i++)
		if (space_conflicts(&epochs.first[i].space, mapping))
			return true;
	return false;
}

/* A kernel map only says whose code an address is. The bytes are found by address and time. */
static struct mapping *find_kernel_code(const struct view *view, struct auxflow_code *store,
					uint64_t address, struct code_lookup *lookup)
{
	struct mapping *map = find_mapping(view->kernel, store, address, &lookup->ambiguous);
	struct dso *dso = map ? map->dso : NULL;

	if (lookup->ambiguous || (dso && (dso->file->path || !store_find(store, dso))))
		return map;
	/* The kernel's own map can reach to the end of memory. */
	if (!dso || (dso->file->kind == CODE_KERNEL && !may_hold_code(store, map, address)))
		dso = unmapped_code_at(&view->history->kernel, address) ?: dso;
	if (!dso || !store_find(store, dso))
		return NULL;

	struct patch_lookup patched = patches_lookup(store, dso, view->pokes, address);

	lookup->ambiguous = patched.ambiguous;
	if (!patched.mapping)
		lookup->mapping = map;
	if (!patched.mapping || patched.ambiguous)
		return NULL;
	if (!map ||
	    dso != map->dso) /* unmapped code has free memory in it, but for the trampoline */
		lookup->only_here = !is_trampoline(dso);
	else /* later code can lie over part of it, as when a module was unloaded */
		lookup->only_here =
			patched.mapping->start < map->start || patched.mapping->end > map->end;
	return patched.mapping;
}

static struct code_lookup look(const struct view *view, struct auxflow_code *store,
			       uint64_t address)
{
	struct code_lookup lookup = { 0 };
	struct mapping *mapping =
		view->supplied ? supplied_find(view->supplied, address)
			       : find_mapping(view->user, store, address, &lookup.ambiguous);

	if (!mapping && !lookup.ambiguous && !view->supplied)
		mapping = find_kernel_code(view, store, address, &lookup);
	if (!mapping)
		return lookup;
	if (!mapping->region && mapping->file_offset >= JIT_UNDECIDED &&
	    mapping->dso->file->kind == CODE_JITDUMP)
		return (struct code_lookup){ .ambiguous = true };
	lookup.mapping = mapping;
	lookup.only_here |= is_disputed(view->user, mapping);

	const struct region *region = mapping->region;

	if (!region) {
		const struct image *image = store_find(store, mapping->dso);
		uint64_t offset = offset_in_image(mapping);

		if (!image || offset >= image->size)
			return lookup;

		uint64_t size = MIN(mapping->end - mapping->start, image->size - offset);

		mapping->region = region = store_region(
			store, image, offset, (uint32_t)MIN(size, INT32_MAX), mapping->start);
		lookup.out_of_memory = !region;
	}
	if (region && address - mapping->start < region->size)
		lookup.region = region;
	return lookup;
}

struct code_lookup view_lookup(const struct view *view, struct auxflow_code *store,
			       uint64_t address)
{
	/* Before the trace has told who runs, a walker's view is all zero. */
	struct code_lookup lookup =
		view->key ? look(view, store, address) : (struct code_lookup){ 0 };

	lookup.out_of_memory |= store->out_of_memory;
	return lookup;
}

bool map_may_be_lost(const struct view *view, uint64_t address)
{
	/* The recorder itself lists the kernel's maps, and loses none. */
	return view->history && view->history->capture->may_lack_maps && !(address >> 63);
}

size_t view_read(const struct view *view, struct auxflow_code *store, uint64_t address,
		 uint8_t *buffer, size_t size)
{
	struct code_lookup lookup = view_lookup(view, store, address);

	return lookup.mapping
		       ? region_read(lookup.region, address - lookup.mapping->start, buffer, size)
		       : 0;
}

struct location locate_in_image(struct auxflow_code *store, struct image *image,
				uint64_t file_offset)
{
	const struct load_segment *segment = image_segment_at_offset(image, file_offset);
	const struct symbol_table *symbols = segment ? store_symbols(store, image) : NULL;
	struct location location = { .link_address = file_offset, .same_until = UINT64_MAX };

	if (segment)
		location.link_address += segment->address - segment->file_offset;
	if (symbols)
		location.symbol = symbol_at(symbols, location.link_address, &location.same_until);
	return location;
}

struct location view_locate(const struct view *view, struct auxflow_code *store, uint64_t address)
{
	struct code_lookup lookup = view_lookup(view, store, address);
	const struct mapping *mapping = lookup.mapping;

	if (!mapping)
		return (struct location){ 0 };

	struct location location = { .link_address =
					     address - mapping->start + offset_in_image(mapping) };

	struct image *names = mapping->dso->names;

	if (lookup.region) {
		location = locate_in_image(store, mapping->dso->image, location.link_address);
	} else if (names && names->segments.count) {
		location = locate_in_image(store, names, location.link_address);
	} else if (names && names->symbols) {
		location.link_address = address;
		location.symbol = symbol_at(names->symbols, address, &location.same_until);
	}
	location.dso = mapping->dso;
	return location;
}
