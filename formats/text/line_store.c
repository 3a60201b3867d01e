#include "formats/text/line_store.h"

#include "decoder/base/pages.h"

enum {
	FULL_BYTES = 64 << 20,
	/* Threads finish their spans on a full shelf. */
	SHELF_BYTES = 2 * FULL_BYTES,
	SMALL_SHELF_BYTES = 1 << 20, /* a small capture needs no huge page */
	LOT_BYTES = 16 << 10,
	MARGIN = 512, /* for copies that read too much */
	FIRST_INDEX_LOG = 12,
	INDEX_GROWTH_LOG = 2,
};

_Static_assert(sizeof(struct shelf) <= MARGIN, "it stands before the first margin");

static uint32_t allot(struct shelf *shelf, size_t size)
{
	size_t start = shelf->used;

	if (size > SHELF_BYTES - MARGIN - start)
		return 0;
	shelf->used += (size + 63) & ~(size_t)63;
	if (shelf->used > FULL_BYTES)
		atomic_store_explicit(&shelf->is_full, true, memory_order_relaxed);
	return (uint32_t)start;
}

static size_t slot_count(unsigned shift)
{
	return ((size_t)1 << (64 - shift)) + MAX_PROBES;
}

static void enter(struct shelf *shelf, struct text_index *index, uint32_t offset)
{
	const struct step_text *text = shelf_at(shelf, offset);
	_Atomic uint32_t *slot = first_slot(index, index->shift, &text->step, text->view_key);

	for (unsigned i = 1; i < MAX_PROBES && atomic_load_explicit(slot, memory_order_relaxed);
	     i++)
		slot++;
	atomic_store_explicit(slot, offset, memory_order_release);
}

/* Other threads go on with the old index meanwhile. Without room, that one stays. */
static void make_index(struct shelf *shelf, unsigned shift)
{
	enum {
		AHEAD = 32
	};
	struct text_index *old = atomic_load_explicit(&shelf->index, memory_order_relaxed), *index;
	uint32_t offset = allot(shelf, sizeof *index + slot_count(shift) * sizeof *index->slots);
	size_t count = old ? slot_count(old->shift) : 0;

	if (!offset)
		return;
	index = shelf_at(shelf, offset);
	index->shift = shift;
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(
			shelf_at(shelf, atomic_load_explicit(&old->slots[MIN(i + AHEAD, count - 1)],
							     memory_order_relaxed)));
		if ((offset = atomic_load_explicit(&old->slots[i], memory_order_acquire)))
			enter(shelf, index, offset);
	}
	atomic_store_explicit(&shelf->index, index, memory_order_release);
}

static struct shelf *create_shelf(void)
{
	struct shelf *shelf = pages_allocate(SHELF_BYTES, SMALL_SHELF_BYTES);

	if (shelf) {
		shelf->used = (size_t)2 * MARGIN;
		make_index(shelf, 64 - FIRST_INDEX_LOG);
	}
	return shelf;
}

static void leave_shelf(struct line_hand *hand)
{
	if (!hand->shelf || --hand->shelf->users)
		return;
	if (hand->shelf == hand->store->newest)
		hand->store->newest = NULL;
	pages_free(hand->shelf, SHELF_BYTES);
}

bool line_hand_renew(struct line_hand *hand)
{
	struct line_store *store = hand->store;

	pthread_mutex_lock(&store->lock);

	struct shelf *shelf =
		store->newest && !store->newest->is_full ? store->newest : create_shelf();

	if (shelf) {
		leave_shelf(hand);
		shelf->users++;
		store->newest = shelf;
		*hand = (struct line_hand){ .store = store, .shelf = shelf };
	}
	pthread_mutex_unlock(&store->lock);
	return shelf;
}

void line_hand_deinit(struct line_hand *hand)
{
	if (!hand->shelf)
		return;
	pthread_mutex_lock(&hand->store->lock);
	leave_shelf(hand);
	pthread_mutex_unlock(&hand->store->lock);
}

static NOINLINE bool refill(struct line_hand *hand, struct lot *lot, size_t size)
{
	struct shelf *shelf = hand->shelf;

	pthread_mutex_lock(&hand->store->lock);

	unsigned shift = shelf->index->shift;
	uint32_t start = allot(shelf, size);

	shelf->text_count += hand->uncounted_texts;
	hand->uncounted_texts = 0;
	/* At most a quarter full, so that nearly every search ends at its first slot. */
	if (shelf->text_count > slot_count(shift) / 4)
		make_index(shelf, shift - INDEX_GROWTH_LOG);
	hand->index = shelf->index;
	hand->shift = hand->index->shift;
	pthread_mutex_unlock(&hand->store->lock);
	if (start)
		*lot = (struct lot){ start, start + (uint32_t)size };
	return start;
}

uint32_t line_hand_take(struct line_hand *hand, struct lot *lot, size_t size)
{
	if (size > lot->end - lot->next && !refill(hand, lot, MAX(size, LOT_BYTES)))
		return 0;
	lot->next += (uint32_t)size;
	return lot->next - (uint32_t)size;
}

void line_hand_publish(struct line_hand *hand, uint32_t text)
{
	enter(hand->shelf, hand->index, text);
	hand->uncounted_texts++;
}
