/*
 * The memory of the line caches. All threads of a pass share it, so each line is made once. They
 * write into chunks of their own and publish through the index, with no lock. The index may lose an
 * entry, which is then made again.
 */
#pragma once

#include "decoder/walk/step.h"

#include <pthread.h>
#include <stdatomic.h>

/* Offsets are from the start of the arena. */
struct step_text {
	struct step step;
	uint64_t view_key;
	uint32_t size; /* of the parts of all its lines */
	uint32_t line_count;
	/* Offsets of parts. Paths share their steps' lines, which keeps those in the cache. */
	uint32_t lines[];
};

struct text_index {
	unsigned shift;
	_Atomic uint32_t slots[]; /* offsets of texts, or 0 */
};

/* It only grows. When it is too full, threads move on to a new one, and the last frees it. */
struct line_arena {
	_Atomic(struct text_index *) index;
	atomic_bool is_full;
	char rest_of_cache_line[64]; /* the above are read all the time */
	/* Under the store's lock. */
	size_t used;
	size_t text_count;
	unsigned users;
};

/* It needs no deinit, once each access has had its own. */
struct line_store {
	pthread_mutex_t lock;
	struct line_arena *newest;
};

#define LINE_STORE_INITIALIZER                    \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

struct line_chunk {
	uint32_t next, end;
};

/* One thread's way into a store. */
struct line_access {
	struct line_store *store;
	struct line_arena *arena;
	struct text_index *index;
	unsigned shift; /* the index's */
	struct line_chunk texts, parts;
	size_t uncounted_texts;
};

/* Move to the newest arena. All offsets become void. These give false or 0 when out of memory. */
bool line_access_renew(struct line_access *access);
void line_access_deinit(struct line_access *access);

/* The offset of @size free bytes. Copies may read some vectors before and after them. */
uint32_t line_access_take(struct line_access *access, struct line_chunk *chunk, size_t size);
void line_access_publish(struct line_access *access, uint32_t text);

enum {
	MAX_PROBES = 8
};

/* Before each use. Offsets stay valid until the next call. */
ALWAYS_INLINE bool line_access_refresh(struct line_access *access)
{
	if (unlikely(atomic_load_explicit(&access->arena->is_full, memory_order_relaxed)) &&
	    !line_access_renew(access))
		return false;
	access->index = atomic_load_explicit(&access->arena->index, memory_order_acquire);
	access->shift = access->index->shift;
	return true;
}

ALWAYS_INLINE void *arena_at(struct line_arena *arena, size_t offset)
{
	return (char *)arena + offset;
}

/* Further probes follow it: the index has room for them past its last first choice. */
ALWAYS_INLINE _Atomic uint32_t *first_slot(struct text_index *index, unsigned shift,
					   const struct step *step, uint64_t view_key)
{
	return &index->slots[step_hash(step, view_key) >> shift];
}

ALWAYS_INLINE const struct step_text *line_access_find(const struct line_access *access,
						       const struct step *step, uint64_t view_key)
{
	_Atomic uint32_t *slot = first_slot(access->index, access->shift, step, view_key);
	for (unsigned i = 0; i < MAX_PROBES; i++) {
		uint32_t offset = atomic_load_explicit(slot + i, memory_order_acquire);
		const struct step_text *text = arena_at(access->arena, offset);

		if (unlikely(!offset))
			break;
		if (likely(!(steps_difference(&text->step, step) | (text->view_key ^ view_key))))
			return text;
	}
	return NULL;
}
