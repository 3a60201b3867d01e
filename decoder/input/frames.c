#include "decoder/input/frames.h"

#include "decoder/base/bytes.h"

/* Bit 0 of each even byte: set in an id byte, and kept in byte 15 for a data byte. */
#define EVEN_BITS UINT64_C(0x0001000100010001)
#define HALF_BARRIER UINT64_C(0x7fffffff7fffffff)

/* Four bits to the even bytes of a word, and back. One multiplication moves all four. */
static uint64_t spread(unsigned nibble)
{
	return nibble * UINT64_C(0x0000200040008001) & EVEN_BITS;
}

static unsigned gather(uint64_t word)
{
	return (unsigned)((word & EVEN_BITS) * UINT64_C(0x0001000200040008) >> 48) & 15;
}

static bool is_barrier(uint64_t low, uint64_t high)
{
	return low == HALF_BARRIER && high == HALF_BARRIER;
}

struct piece_chains {
	uint16_t last[ID_COUNT];
	size_t start, unused;
	uint8_t id;
};

ALWAYS_INLINE void end_piece(struct unpacked *unpacked, struct piece_chains *chains, size_t end)
{
	uint8_t id = chains->id;

	if (end <= chains->start)
		return;

	uint16_t index = ++unpacked->piece_count;

	unpacked->pieces[index] =
		(struct frame_piece){ (uint16_t)chains->start, (uint16_t)end, 0, id };
	if (id_set_has(&unpacked->ids, id))
		unpacked->pieces[chains->last[id]].next = index;
	else
		unpacked->first_piece[id] = index;
	chains->last[id] = index;
	if (unlikely(!id_has_data(id)))
		chains->unused += end - chains->start;
	id_set_add(&unpacked->ids, id);
}

void frames_unpack(struct unpacked *unpacked, const uint8_t *frames, size_t size, uint8_t id)
{
	struct piece_chains chains = { .id = id };
	size_t at = 0, out = 0;

	unpacked->ids = (struct id_set){ 0 };
	unpacked->piece_count = 0;
	unpacked->at_barrier = false;
	for (; at + FRAME_SIZE <= size; at += FRAME_SIZE, out += FRAME_DATA) {
		uint64_t low = load64(frames + at), high = load64(frames + at + 8);
		unsigned flags = (unsigned)(high >> 56);
		uint64_t restored_low = low | spread(flags & 15),
			 restored_high = high | spread(flags >> 4);

		memcpy(unpacked->data + out, &restored_low, 8);
		memcpy(unpacked->data + out + 8, &restored_high, 8);
		if (!((low | high) & EVEN_BITS))
			continue;
		if (unlikely(is_barrier(low, high))) {
			unpacked->at_barrier = true;
			break;
		}
		for (unsigned changes = gather(low) | gather(high) << 4; changes;
		     changes &= changes - 1) {
			size_t pair = (size_t)__builtin_ctz(changes), change = out + 2 * pair;
			/* Its flag says that the next byte is still the old id's. */
			size_t delayed = flags >> pair & 1 & (pair < 7);

			unpacked->data[change] = frames[at + 2 * pair + 1];
			end_piece(unpacked, &chains, change + delayed);
			chains.start = change + 1 + delayed;
			chains.unused++;
			chains.id = frames[at + 2 * pair] >> 1;
		}
	}
	end_piece(unpacked, &chains, out);
	unpacked->data_size = (uint32_t)(out - chains.unused);
	unpacked->size = (uint32_t)(unpacked->at_barrier ? at + FRAME_SIZE : size);
	unpacked->last_id = unpacked->at_barrier ? ID_NOT_YET_KNOWN : chains.id;
}

int frames_last_id(const uint8_t *frames, size_t size)
{
	for (size_t count = size / FRAME_SIZE; count--;) {
		const uint8_t *frame = frames + count * FRAME_SIZE;
		unsigned changes = gather(load64(frame)) | gather(load64(frame + 8)) << 4;

		/* A barrier's last id byte reads as ID_NOT_YET_KNOWN, which is right. */
		if (changes)
			return frame[2 * (size_t)(31 - __builtin_clz(changes))] >> 1;
	}
	return -1;
}

static struct id_set ids_in(const struct unpacked *unpacked, const struct id_set *ids)
{
	return (struct id_set){ { ids->words[0] & unpacked->ids.words[0],
				  ids->words[1] & unpacked->ids.words[1] } };
}

size_t unpacked_copy(const struct unpacked *unpacked, const struct id_set *ids, uint8_t *out)
{
	enum {
		CHUNK = 32
	};
	const struct frame_piece *pieces = unpacked->pieces;
	struct id_set present = ids_in(unpacked, ids);
	size_t size = 0;

	for_each_id (id, &present) {
		for (unsigned i = unpacked->first_piece[id]; i; i = pieces[i].next) {
			size_t start = pieces[i].start, length = pieces[i].end - start;

			for (size_t done = 0; done < length; done += CHUNK)
				memcpy(out + size + done, unpacked->data + start + done, CHUNK);
			size += length;
		}
	}
	return size;
}

static size_t frame_offset_of_data(size_t index)
{
	return index / FRAME_DATA * FRAME_SIZE + index % FRAME_DATA;
}

size_t unpacked_offset(const struct unpacked *unpacked, const struct id_set *ids, size_t index)
{
	const struct frame_piece *pieces = unpacked->pieces;
	struct id_set present = ids_in(unpacked, ids);
	size_t last = 0;

	for_each_id (id, &present) {
		for (unsigned i = unpacked->first_piece[id]; i; i = pieces[i].next) {
			if (index < (size_t)pieces[i].end - pieces[i].start)
				return frame_offset_of_data(pieces[i].start + index);
			index -= (size_t)pieces[i].end - pieces[i].start;
			last = pieces[i].end - 1U;
		}
	}
	return frame_offset_of_data(last);
}
