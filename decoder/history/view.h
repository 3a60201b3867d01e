/* The code that a thread can see at some time within a range of moments. */
#pragma once

#include "decoder/history/history.h"

struct epoch_range {
	const struct epoch *first;
	uint32_t count;
};

struct view {
	struct epoch_range user, kernel;
	struct poke_range pokes;
	struct supplied_code *supplied;
	const struct history *history;
	uint64_t key;        /* equal keys show the same code; never 0 */
	uint64_t shared_key; /* for caches: also equal in processes with the same maps */
	uint64_t expires;    /* the moment when the next epoch begins, or UINT64_MAX */
};

struct view view_of(const struct history *history, int32_t pid, int32_t cpu, uint64_t from,
		    uint64_t until);

/* What lies at an address. */
struct code_lookup {
	const struct mapping *mapping; /* NULL if nothing is mapped, or if it is ambiguous */
	const struct region *region;   /* NULL if the mapping's file is not here */
	bool ambiguous;
	bool only_here; /* other epochs of the view may hold other code elsewhere in the mapping */
	bool out_of_memory;
};

struct code_lookup view_lookup(const struct view *view, struct auxflow_code *store,
			       uint64_t address);

/* For an address at which nothing is mapped: whether lost records may be why. */
bool map_may_be_lost(const struct view *view, uint64_t address);

/* Copy up to @size bytes of code, stopping at the end of a mapping. Returns how many. */
size_t view_read(const struct view *view, struct auxflow_code *store, uint64_t address,
		 uint8_t *buffer, size_t size);

/* An address in a person's terms. Members that are not known are NULL. */
struct location {
	const struct dso *dso;
	const struct symbol *symbol;
	uint64_t same_until;   /* the link address at which `symbol` stops being the answer */
	uint64_t link_address; /* as objdump prints it; without ELF, the offset in the file */
};

struct location view_locate(const struct view *view, struct auxflow_code *store, uint64_t address);
/* The same for a byte of a file that was found. `dso` is left out. */
struct location locate_in_image(struct auxflow_code *store, struct image *image,
				uint64_t file_offset);
