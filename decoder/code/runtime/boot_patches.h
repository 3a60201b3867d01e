/*
 * What an arm64 kernel does to its code after it was linked. Its own tables list the *sites*:
 * alternatives, which depend on a feature of the CPU, and jump labels, which depend on a key. All
 * sites of one such *condition* are patched or not, and patch_solver.h finds out which. Only sites
 * that can change the flow are kept.
 */
#pragma once

#include "decoder/code/image.h"

enum condition_state {
	CONDITION_UNPATCHED,
	CONDITION_PATCHED,
	CONDITION_UNKNOWN,
};

struct condition {
	enum condition_state state;
	bool can_change; /* it is a key */
	uint32_t votes[2];
};

struct patch_site {
	uint64_t address;
	uint32_t size;
	uint32_t condition; /* or NO_INDEX, if its code cannot be known */
	size_t patched;     /* where its other code is in `words` */
};

/* Code as it was before any patch. */
struct linked_text {
	const struct image *image;
	struct load_segment segment; /* at its run-time address */
};

struct boot_patches {
	VEC(struct linked_text) texts;
	VEC(struct patch_site) sites; /* after boot_patches_sort(), by address and apart */
	VEC(struct condition) conditions;
	struct index_map condition_index;
	VEC(uint32_t) words;
};

/* The same in a vmlinux and in a module, whose fields are relative to their own addresses. */
enum {
	ALTERNATIVE_SIZE = 12,
	JUMP_LABEL_SIZE = 16
};

/* These take run-time addresses in `texts`, and pass over an entry that makes no sense. */
bool add_alternative(struct boot_patches *patches, const uint8_t entry[ALTERNATIVE_SIZE],
		     uint64_t site, uint64_t replacement);
bool add_jump_label(struct boot_patches *patches, uint64_t site, uint64_t target, uint64_t key);
bool add_unknown_code(struct boot_patches *patches, uint64_t address, uint64_t size);

/* Also copies the sites of @text's bytes, if another text has those at another address. */
bool add_linked_text(struct boot_patches *patches, struct linked_text text);
void boot_patches_sort(struct boot_patches *patches);
void boot_patches_deinit(struct boot_patches *patches);

/* The @size bytes at @address before any patch, or NULL. */
const uint8_t *linked_bytes(const struct boot_patches *patches, uint64_t address, uint64_t size);

/* The first site that ends after @address, or the end of `sites`. */
const struct patch_site *site_from(const struct boot_patches *patches, uint64_t address);

static inline bool site_begins_before(const struct boot_patches *patches,
				      const struct patch_site *site, uint64_t end)
{
	return site && site < patches->sites.items + patches->sites.count && site->address < end;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `site` is a name to declare */
#define for_each_site(site, patches, start, end)                        \
	for (const struct patch_site *site = site_from(patches, start); \
	     site_begins_before(patches, site, end); site++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline enum condition_state site_state(const struct boot_patches *patches,
					      const struct patch_site *site)
{
	return site->condition == NO_INDEX ? CONDITION_UNKNOWN
					   : patches->conditions.items[site->condition].state;
}

/* Patch @bytes, which are of @address. Sites in an unknown state are patched if @assumes. */
void boot_patches_apply(const struct boot_patches *patches, bool assumes, uint64_t address,
			uint8_t *bytes, size_t size);

/* @word, a direct branch at @address, with another target. 0 if that is out of its reach. */
uint32_t a64_retarget(uint32_t word, uint64_t address, uint64_t target);
