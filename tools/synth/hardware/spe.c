/* The SPE encoder. It samples one branch in SPE_PERIOD, with an invented latency. */
#include <inttypes.h>

#include "encode/options.h"
#include "encode/truth.h"
#include "hardware/clock.h"
#include "hardware/encoder.h"

enum header {
	END = 0x01,
	OPERATION_MEMORY = 0x49,
	OPERATION_BRANCH = 0x4a,
	EVENTS_16 = 0x52,
	CONTEXT = 0x64,
	TIMESTAMP = 0x71,
	TOTAL_LATENCY = 0x98,
	INSTRUCTION = 0xb0,
	TARGET = 0xb1,
	DATA = 0xb2,
};

enum {
	SPE_PERIOD = 16,
	EVENT_RETIRED = 1 << 1,
	EVENT_NOT_TAKEN = 1 << 6,
	EVENT_MISPREDICTED = 1 << 7,
	MEMORY_EVENTS = 0x73c, /* accesses and misses of caches and the TLB, and remote accesses */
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

static void put_record(struct spe *spe, uint64_t ip, enum header operation, unsigned subclass,
		       uint64_t events, uint64_t address, uint64_t time)
{
	struct encoder *encoder = &spe->base;
	bool is_branch = operation == OPERATION_BRANCH;
	uint64_t latency = 1 + time % 64;
	put_packet(encoder, INSTRUCTION, ip | BIT(NON_SECURE_BIT));
	put_packet(encoder, CONTEXT, spe->tid);
	put_packet(encoder, operation, subclass);
	put_packet(encoder, EVENTS_16, EVENT_RETIRED | events);
	put_packet(encoder, TOTAL_LATENCY, latency);
	/* The top byte of a data address is its tag. */
	put_packet(encoder, is_branch ? TARGET : DATA, address | BIT(NON_SECURE_BIT));
	if (options.timestamps)
		put_packet(encoder, TIMESTAMP, time);
	else
		put_u8(&encoder->stream.pending, END);
	truth_report(spe->tid, encoder->ran_elsewhere + encoder->stream.executed,
		     "%s %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64,
		     is_branch  ? "branch"
		     : subclass ? "store"
				: "load",
		     ip, address, latency, ticks_to_ns(time));
}

static void spe_branch(struct encoder *encoder, const struct block *block, uint64_t ip,
		       uint64_t time)
{
	struct spe *spe = (struct spe *)encoder;
	bool is_conditional = block->end == END_CONDITIONAL;
	uint64_t phase = ++spe->branches % SPE_PERIOD;
	if (!phase) {
		uint64_t events = is_conditional && ip == block->next_address ? EVENT_NOT_TAKEN : 0;
		if (options.loads && random_one_in(4))
			events |= EVENT_MISPREDICTED;
		put_record(spe, block_last_address(block), OPERATION_BRANCH, is_conditional, events,
			   ip, time);
	} else if (options.loads && phase == SPE_PERIOD / 2) {
		bool stores = random_one_in(2);
		uint64_t events = random_below(BIT(16)) & MEMORY_EVENTS;
		put_record(spe, block->address, OPERATION_MEMORY, stores, events,
			   BIT(40) + 8 * random_below(BIT(20)), time);
	}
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
