#include "formats/write/lines/line_store.h"

#include "decoder/base/pages.h"

enum {
	FULL_BYTES = 64 << 20,
	/* Threads finish their spans on a full arena. */
	ARENA_BYTES = 2 * FULL_BYTES,
	SMALL_ARENA_BYTES = 1 << 20, /* a small capture needs no huge page */
	CHUNK_BYTES = 16 << 10,
	MARGIN = 512, /* for copies that read too much */
	FIRST_INDEX_LOG = 12,
	INDEX_GROWTH_LOG = 2,
};

_Static_assert(sizeof(struct line_arena) <= MARGIN, "it stands before the first margin");

static uint32_t allot(struct line_arena *arena, size_t size)
{
	size_t start = arena->used;

	if (size > ARENA_BYTES - MARGIN - start)
		return 0;
	arena->used += (size + 63) & ~(size_t)63;
	if (arena->used > FULL_BYTES)
		atomic_store_explicit(&arena->is_full, true, memory_order_relaxed);
	return (uint32_t)start;
}

static size_t slot_count(unsigned shift)
{
	return ((size_t)1 << (64 - shift)) + MAX_PROBES;
}

static void enter(struct line_arena *arena, struct text_index *index, uint32_t offset)
{
	const struct step_text *text = arena_at(arena, offset);
	_Atomic uint32_t *slot = first_slot(index, index->shift, &text->step, text->view_key);

	for (unsigned i = 1; i < MAX_PROBES && atomic_load_explicit(slot, memory_order_relaxed);
	     i++)
		slot++;
	atomic_store_explicit(slot, offset, memory_order_release);
}

/* Other threads go on with the old index meanwhile. Without room, that one stays. */
static void make_index(struct line_arena *arena, unsigned shift)
{
	enum {
		AHEAD = 32
	};
	struct text_index *old = atomic_load_explicit(&arena->index, memory_order_relaxed), *index;
	uint32_t offset = allot(arena, sizeof *index + slot_count(shift) * sizeof *index->slots);
	size_t count = old ? slot_count(old->shift) : 0;

	if (!offset)
		return;
	index = arena_at(arena, offset);
	index->shift = shift;
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(
			arena_at(arena, atomic_load_explicit(&old->slots[MIN(i + AHEAD, count - 1)],
							     memory_order_relaxed)));
		if ((offset = atomic_load_explicit(&old->slots[i], memory_order_acquire)))
			enter(arena, index, offset);
	}
	atomic_store_explicit(&arena->index, index, memory_order_release);
}

static struct line_arena *create_arena(void)
{
	struct line_arena *arena = pages_allocate(ARENA_BYTES, SMALL_ARENA_BYTES);

	if (arena) {
		arena->used = (size_t)2 * MARGIN;
		make_index(arena, 64 - FIRST_INDEX_LOG);
	}
	return arena;
}

static void leave_arena(struct line_access *access)
{
	if (!access->arena || --access->arena->users)
		return;
	if (access->arena == access->store->newest)
		access->store->newest = NULL;
	pages_free(access->arena, ARENA_BYTES);
}

bool line_access_renew(struct line_access *access)
{
	struct line_store *store = access->store;

	pthread_mutex_lock(&store->lock);

	struct line_arena *arena =
		store->newest && !store->newest->is_full ? store->newest : create_arena();

	if (arena) {
		leave_arena(access);
		arena->users++;
		store->newest = arena;
		*access = (struct line_access){ .store = store, .arena = arena };
	}
	pthread_mutex_unlock(&store->lock);
	return arena;
}

void line_access_deinit(struct line_access *access)
{
	if (!access->arena)
		return;
	pthread_mutex_lock(&access->store->lock);
	leave_arena(access);
	pthread_mutex_unlock(&access->store->lock);
}

static NOINLINE bool refill(struct line_access *access, struct line_chunk *chunk, size_t size)
{
	struct line_arena *arena = access->arena;

	pthread_mutex_lock(&access->store->lock);

	unsigned shift = arena->index->shift;
	uint32_t start = allot(arena, size);

	arena->text_count += access->uncounted_texts;
	access->uncounted_texts = 0;
	/* At most a quarter full, so that nearly every search ends at its first slot. */
	if (arena->text_count > slot_count(shift) / 4)
		make_index(arena, shift - INDEX_GROWTH_LOG);
	access->index = arena->index;
	access->shift = access->index->shift;
	pthread_mutex_unlock(&access->store->lock);
	if (start)
		*chunk = (struct line_chunk){ start, start + (uint32_t)size };
	return start;
}

uint32_t line_access_take(struct line_access *access, struct line_chunk *chunk, size_t size)
{
	if (size > chunk->end - chunk->next && !refill(access, chunk, MAX(size, CHUNK_BYTES)))
		return 0;
	chunk->next += (uint32_t)size;
	return chunk->next - (uint32_t)size;
}

void line_access_publish(struct line_access *access, uint32_t text)
{
	enter(access->arena, access->index, text);
	access->uncounted_texts++;
}
