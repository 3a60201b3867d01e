#include "hardware/frames.h"

enum {
	NULL_ID = 0,
	NO_ID_YET = 0xff,
	FLAG_BYTE = FRAME_SIZE - 1,
	MAX_BURST = 96,
	FSYNC = 0x7fffffff,
};

struct tagged_byte {
	uint8_t id, value;
};

/* Takes bursts from the inputs in random order. */
struct funnel {
	struct frame_input *inputs;
	size_t count, current, burst;
	struct tagged_byte next; /* padding, once the inputs are used up */
};

static struct tagged_byte funnel_take(struct funnel *funnel)
{
	struct tagged_byte taken = funnel->next;
	if (!funnel->count) {
		funnel->next = (struct tagged_byte){ NULL_ID, 0 };
		return taken;
	}
	if (!funnel->burst) {
		funnel->current = random_below(funnel->count);
		funnel->burst = 1 + random_below(MAX_BURST);
	}
	struct frame_input *input = &funnel->inputs[funnel->current];
	funnel->next = (struct tagged_byte){ input->id, *input->data++ };
	funnel->burst--;
	if (!--input->size) {
		*input = funnel->inputs[--funnel->count];
		funnel->burst = 0;
	}
	return taken;
}

/* Only even bytes can change the id. Each has a flag, whose meaning depends on its kind. */
static void fill_frame(uint8_t *frame, struct funnel *funnel, uint8_t *id)
{
	unsigned flags = 0;
	for (unsigned at = 0; at < FLAG_BYTE; at += 2) {
		bool has_odd_byte = at + 1 < FLAG_BYTE;
		if (funnel->next.id != *id) {
			*id = funnel->next.id;
			frame[at] = (uint8_t)(*id << 1 | 1);
		} else {
			uint8_t value = funnel_take(funnel).value;
			if (has_odd_byte && funnel->next.id != *id) {
				/* The new id goes first, flagged to take effect a byte later. */
				*id = funnel->next.id;
				frame[at] = (uint8_t)(*id << 1 | 1);
				frame[at + 1] = value;
				flags |= 1U << at / 2;
				continue;
			}
			frame[at] = value & 0xfe;
			flags |= (value & 1U) << at / 2;
		}
		if (has_odd_byte)
			frame[at + 1] = funnel_take(funnel).value;
	}
	frame[FLAG_BYTE] = (uint8_t)flags;
}

void put_frames(struct bytes *out, struct frame_input *inputs, size_t count)
{
	struct funnel funnel = { .inputs = inputs, .count = count };
	uint8_t id = NO_ID_YET;
	funnel_take(&funnel);
	while (funnel.next.id != NULL_ID)
		fill_frame(bytes_extend(out, FRAME_SIZE), &funnel, &id);
}

void put_barrier(struct bytes *out)
{
	for (int i = 0; i < FRAME_SIZE / 4; i++)
		put_u32(out, FSYNC);
	for (int i = 0; i < FRAME_SIZE; i++)
		put_u8(out, random_below(0x80) << 1);
}
