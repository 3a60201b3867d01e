#include "decoder/backends/coresight/speculation.h"

/* Real depths are in the hundreds. */
enum {
	MAX_WAITING = 1 << 16
};

/* How many P0 elements, the ones that are committed or cancelled, the packet holds. */
static unsigned p0_count(const struct etm_packet *packet, const struct etm_setup *setup)
{
	switch (packet->type) {
	case ETM_ATOMS:
		return packet->atom_count;
	case ETM_EXCEPTION:
	case ETM_RESET:
	case ETM_SOURCE:
	case ETM_Q:
		return 1;
	case ETM_EXCEPTION_RETURN:
		return setup->m_profile;
	case ETM_TRANSACTION_START:
		return !(setup->idr0 >> 30 & 1);
	default:
		return 0;
	}
}

void speculation_clear(struct speculation *speculation)
{
	speculation->queue.count = speculation->first = 0;
	speculation->depth = speculation->unseen = speculation->commits = 0;
}

static void remove_at(struct speculation *speculation, size_t index)
{
	struct element *items = speculation->queue.items;

	memmove(items + index, items + index + 1,
		(--speculation->queue.count - index) * sizeof *items);
}

static bool cancel(struct speculation *speculation, const struct etm_setup *setup, uint64_t count)
{
	if (count > speculation->depth)
		return false;
	speculation->depth -= count;
	for (size_t i = speculation->queue.count; count && i-- > speculation->first;) {
		struct etm_packet *packet = &speculation->queue.items[i].packet;
		unsigned held = p0_count(packet, setup);

		if (held > count) {
			packet->atom_count -= (uint8_t)count;
			packet->atoms &= (uint32_t)low_bits(packet->atom_count);
			return true;
		}
		count -= held;
		if (packet->type != ETM_TIMESTAMP && packet->type != ETM_INFO)
			remove_at(speculation, i);
	}
	speculation->unseen -= MIN(count, speculation->unseen);
	return true;
}

/* The newest atom went the other way, so an address after it was never reached. */
static bool mispredict(struct speculation *speculation, bool *reached_far)
{
	bool passed_address = false;
	size_t passed = 0;

	for (size_t i = speculation->queue.count; i-- > speculation->first; passed++) {
		struct etm_packet *packet = &speculation->queue.items[i].packet;

		if (packet->type == ETM_ATOMS) {
			packet->atoms ^= 1U << (packet->atom_count - 1);
			*reached_far = passed_address && passed > 1;
			return true;
		}
		passed_address |= packet->has_address;
		if (packet->type == ETM_ADDRESS)
			remove_at(speculation, i);
	}
	*reached_far = passed_address;
	return speculation->unseen;
}

enum speculation_result speculation_add(struct speculation *speculation,
					const struct etm_setup *setup, struct element element)
{
	struct etm_packet packet = element.packet;
	bool reached_far = false;

	if (speculation->first > speculation->queue.count / 2) {
		vec_drop_first(&speculation->queue, speculation->first);
		speculation->first = 0;
	}
	if (packet.type == ETM_INFO && !speculation->depth)
		speculation->depth = speculation->unseen = packet.value;
	if (packet.atom_count)
		element.packet.type = ETM_ATOMS;

	unsigned held = p0_count(&element.packet, setup);

	if ((held || (element.packet.type < ETM_CYCLES && element.packet.type != ETM_PADDING)) &&
	    !vec_push(&speculation->queue, element))
		return SPECULATION_NO_MEMORY;
	speculation->depth += held;

	if (!cancel(speculation, setup, packet.cancels) ||
	    (packet.mispredicts && !mispredict(speculation, &reached_far)) ||
	    packet.commits > speculation->depth || speculation->queue.count > MAX_WAITING)
		return SPECULATION_INCONSISTENT;

	/* What lies deeper than the source can speculate is committed without a word. */
	uint64_t commits =
		MAX(packet.commits, speculation->depth - MIN(speculation->depth, setup->idr8));
	uint64_t unseen = MIN(commits, speculation->unseen);

	speculation->depth -= commits;
	speculation->unseen -= unseen;
	speculation->commits = commits - unseen;
	return reached_far ? SPECULATION_REACHED_FAR : SPECULATION_OK;
}

bool speculation_take(struct speculation *speculation, const struct etm_setup *setup,
		      struct element *element)
{
	if (speculation->first == speculation->queue.count)
		return false;

	struct etm_packet *oldest = &speculation->queue.items[speculation->first].packet;
	unsigned held = p0_count(oldest, setup);

	/* Others wait only behind something that may yet be cancelled or mispredicted. */
	if (!speculation->commits && (held || speculation->unseen))
		return false;
	*element = speculation->queue.items[speculation->first];
	if (held <= speculation->commits) {
		speculation->commits -= held;
		speculation->first++;
		return true;
	}
	element->packet.atom_count = (uint8_t)speculation->commits;
	element->packet.atoms &= (uint32_t)low_bits(element->packet.atom_count);
	oldest->atom_count -= element->packet.atom_count;
	oldest->atoms >>= element->packet.atom_count;
	speculation->commits = 0;
	return true;
}
