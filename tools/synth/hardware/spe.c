/* The SPE encoder. It samples one branch in SPE_PERIOD, with an invented latency. */
#include "hardware/encoder.h"

enum header {
	END = 0x01,
	OPERATION_BRANCH = 0x4a,
	EVENTS_16 = 0x52,
	CONTEXT = 0x64,
	TOTAL_LATENCY = 0x98,
	INSTRUCTION = 0xb0,
	TARGET = 0xb1,
};

enum {
	SPE_PERIOD = 16,
	EVENT_RETIRED = 1 << 1,
	EVENT_NOT_TAKEN = 1 << 6,
	NON_SECURE_BIT = 63,
};

struct spe {
	struct encoder base;
	uint32_t tid;
	uint64_t branches;
};

static void put_packet(struct encoder *encoder, enum header header, uint64_t value)
{
	put_u8(&encoder->stream.pending, header);
	put_integer(&encoder->stream.pending, value, BIT(header >> 4 & 3));
}

static void spe_enter_user(struct encoder *encoder, uint32_t tid, uint64_t ip, uint64_t time)
{
	(void)ip, (void)time;
	((struct spe *)encoder)->tid = tid;
}

static void spe_branch(struct encoder *encoder, const struct block *block, uint64_t ip,
		       uint64_t time)
{
	struct spe *spe = (struct spe *)encoder;
	bool is_conditional = block->end == END_CONDITIONAL;
	if (++spe->branches % SPE_PERIOD)
		return;

	put_packet(encoder, INSTRUCTION, block_last_address(block) | BIT(NON_SECURE_BIT));
	put_packet(encoder, CONTEXT, spe->tid);
	put_packet(encoder, OPERATION_BRANCH, is_conditional);
	put_packet(encoder, EVENTS_16,
		   EVENT_RETIRED |
			   (is_conditional && ip == block->next_address ? EVENT_NOT_TAKEN : 0));
	put_packet(encoder, TOTAL_LATENCY, 1 + time % 64);
	put_packet(encoder, TARGET, ip | BIT(NON_SECURE_BIT));
	put_u8(&encoder->stream.pending, END);
}

static void spe_leave_user(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			   uint64_t time)
{
	(void)encoder, (void)entry, (void)ip, (void)time;
}

struct encoder *spe_encoder_create(void)
{
	struct spe *spe = allocate(1, sizeof(*spe));
	spe->base.enter_user = spe_enter_user;
	spe->base.branch = spe_branch;
	spe->base.leave_user = spe_leave_user;
	return &spe->base;
}
