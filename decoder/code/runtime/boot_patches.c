#include "decoder/code/runtime/boot_patches.h"

#include "decoder/base/bytes.h"
#include "decoder/code/isa/instruction.h"

#include <endian.h>

enum {
	ALTERNATIVE_FEATURE = 8,
	ALTERNATIVE_SITE_SIZE = 10,
	ALTERNATIVE_REPLACEMENT_SIZE = 11,
	KEY_FLAGS = 3,
	A64_JUMP = 0x14000000,
};

#define A64_NOP 0xd503201fU

static struct instruction decode(uint32_t word)
{
	word = htole32(word);
	return a64_decode(ISA_A64_TRACED_WAITS, (const uint8_t *)&word, sizeof word);
}

uint32_t a64_retarget(uint32_t word, uint64_t address, uint64_t target)
{
	bool is_long = (word & 0x7c000000) == A64_JUMP, is_test = (word & 0x7e000000) == 0x36000000;
	unsigned bits = is_long ? 26 : is_test ? 14 : 19, lowest = is_long ? 0 : 5;
	uint64_t distance = target - address;
	uint32_t mask = ((1U << bits) - 1) << lowest;

	if (distance % 4 || (uint64_t)sign_extend(distance, bits + 2) != distance)
		return 0;
	return (word & ~mask) | ((uint32_t)(distance >> 2) << lowest & mask);
}

const uint8_t *linked_bytes(const struct boot_patches *patches, uint64_t address, uint64_t size)
{
	size_t below = vec_count_at_most(&patches->texts, segment.address, address);
	const struct linked_text *text = below ? &patches->texts.items[below - 1] : NULL;
	uint64_t at = text ? address - text->segment.address : 0;

	return text && at < text->segment.size && size <= text->segment.size - at
		       ? image_bytes(text->image, text->segment.file_offset + at, size)
		       : NULL;
}

static bool add_site(struct boot_patches *patches, uint64_t address, const uint32_t *words,
		     size_t count, uint64_t name, bool can_change)
{
	struct condition new = { .state = CONDITION_UNKNOWN, .can_change = can_change };
	struct condition *condition =
		vec_find_or_add(&patches->conditions, &patches->condition_index, name, new);

	if (!condition || !vec_reserve(&patches->words, count) ||
	    !vec_push(&patches->sites,
		      (struct patch_site){ address, (uint32_t)(4 * count),
					   (uint32_t)(condition - patches->conditions.items),
					   patches->words.count }))
		return false;
	for (size_t i = 0; i < count; i++)
		patches->words.items[patches->words.count++] = htole32(words[i]);
	return true;
}

bool add_unknown_code(struct boot_patches *patches, uint64_t address, uint64_t size)
{
	return !size || vec_push(&patches->sites,
				 (struct patch_site){ address, (uint32_t)MIN(size, INT32_MAX),
						      NO_INDEX, 0 });
}

/* A branch out of the replacement keeps its target when it is copied. */
static uint32_t moved_word(const uint8_t *code, uint64_t from, uint64_t to, unsigned at,
			   unsigned size)
{
	uint32_t word = load32(code + at);
	struct instruction instruction = decode(word);
	uint64_t reach = at + 4 + (uint64_t)(int64_t)instruction.displacement;

	return instruction.control > CONTROL_CALL || reach <= size
		       ? word
		       : a64_retarget(word, to + at, from + reach);
}

bool add_alternative(struct boot_patches *patches, const uint8_t entry[ALTERNATIVE_SIZE],
		     uint64_t site, uint64_t replacement)
{
	unsigned size = entry[ALTERNATIVE_SITE_SIZE];
	/* Then `replacement` is a function that writes the code. None adds a branch; some remove
	 * one. */
	bool is_computed = !entry[ALTERNATIVE_REPLACEMENT_SIZE];
	const uint8_t *old = linked_bytes(patches, site, size);
	const uint8_t *new = is_computed ? NULL : linked_bytes(patches, replacement, size);
	uint64_t name =
		load16(entry + ALTERNATIVE_FEATURE) + (is_computed ? hash_mix(replacement) : 0);
	uint32_t words[UINT8_MAX / 4];
	bool changes_flow = false;

	if (!old || (site | size) % 4)
		return true;
	if (!is_computed && !new)
		return add_unknown_code(patches, site, size);
	for (unsigned at = 0; at < size; at += 4) {
		uint32_t was = load32(old + at);
		uint32_t word = words[at / 4] =
			new ? moved_word(new, replacement, site, at, size) : A64_NOP;

		changes_flow |= word != was && (decode(word).control != CONTROL_NEXT ||
						decode(was).control != CONTROL_NEXT);
	}
	return !changes_flow || add_site(patches, site, words, size / 4, name, false);
}

bool add_jump_label(struct boot_patches *patches, uint64_t site, uint64_t target, uint64_t key)
{
	const uint8_t *code = linked_bytes(patches, site, 4);
	uint32_t jump = a64_retarget(A64_JUMP, site, target), was = code ? load32(code) : 0;

	return !jump || site % 4 || (was != jump && was != A64_NOP) ||
	       add_site(patches, site, &(uint32_t){ was == jump ? A64_NOP : jump }, 1,
			key & ~(uint64_t)KEY_FLAGS, true);
}

static bool copy_sites(struct boot_patches *patches, uint64_t from, struct load_segment to)
{
	for (size_t i = 0, count = patches->sites.count; i < count; i++) {
		struct patch_site site = patches->sites.items[i];

		site.address += to.address - from;
		if (site.address - to.address < to.size && !vec_push(&patches->sites, site))
			return false;
	}
	return true;
}

bool add_linked_text(struct boot_patches *patches, struct linked_text text)
{
	vec_foreach (other, &patches->texts) {
		uint64_t at = text.segment.file_offset - other->segment.file_offset;

		if (other->image == text.image && at < other->segment.size &&
		    !copy_sites(patches, other->segment.address + at, text.segment))
			return false;
	}

	size_t below = vec_count_at_most(&patches->texts, segment.address, text.segment.address);

	if (!vec_reserve(&patches->texts, 1))
		return false;

	struct linked_text *place = &patches->texts.items[below];

	memmove(place + 1, place, (patches->texts.count++ - below) * sizeof *place);
	*place = text;
	return true;
}

DEFINE_ORDER(compare_sites, struct patch_site, BY(address) ?: BY(patched) ?: BY(size))

void boot_patches_sort(struct boot_patches *patches)
{
	size_t kept = 0;

	vec_sort(&patches->sites, compare_sites);
	vec_foreach (site, &patches->sites) {
		struct patch_site *last = kept ? &patches->sites.items[kept - 1] : NULL;

		if (!last || site->address - last->address >= last->size) {
			patches->sites.items[kept++] = *site;
			continue;
		}
		/* Code that is patched twice depends on more than one condition. */
		last->size = (uint32_t)MIN(
			MAX(last->size, site->address - last->address + site->size), INT32_MAX);
		last->condition = NO_INDEX;
	}
	patches->sites.count = kept;
}

const struct patch_site *site_from(const struct boot_patches *patches, uint64_t address)
{
	if (!patches->sites.count)
		return NULL;

	size_t below = vec_count_at_most(&patches->sites, address, address);
	const struct patch_site *next = patches->sites.items + below;

	return below && address - next[-1].address < next[-1].size ? next - 1 : next;
}

void boot_patches_apply(const struct boot_patches *patches, bool assumes, uint64_t address,
			uint8_t *bytes, size_t size)
{
	for_each_site (site, patches, address, address + size) {
		enum condition_state state = site_state(patches, site);

		if (site->condition == NO_INDEX ||
		    (assumes ? state == CONDITION_UNPATCHED : state != CONDITION_PATCHED))
			continue;

		const uint8_t *code = (const uint8_t *)(patches->words.items + site->patched);

		for (uint64_t i = 0; i < site->size; i++)
			if (site->address + i - address < size)
				bytes[site->address + i - address] = code[i];
	}
}

void boot_patches_deinit(struct boot_patches *patches)
{
	vec_free(&patches->texts);
	vec_free(&patches->sites);
	vec_free(&patches->conditions);
	index_map_free(&patches->condition_index);
	vec_free(&patches->words);
}
