/* The PT packets that tell more than the flow. All their values are invented. */
#include <inttypes.h>

#include "encode/options.h"
#include "encode/truth.h"
#include "hardware/pt.h"
#include "perf/abi.h"

enum report_opcode {
	PTW_4 = 0x1202,
	CFE = 0x1302,
	PWRE = 0x2202,
	PTW_8 = 0x3202,
	BEP = 0x3302,
	EVD = 0x5302,
	EXSTOP = 0x6202,
	BBP = 0x6302,
	PWRX = 0xa202,
	MWAIT = 0xc202,
	FUP_FOLLOWS = 0x8000,
};

enum {
	TSX_COMMIT = 0x20,
	TSX_INSIDE = 0x21,
	TSX_ABORT = 0x22,
	WOKEN_BY_INTERRUPT = 1 << 8,
	EVENT_INTERRUPT = 1,
	VECTOR_PAGE_FAULT = 14,
	VECTOR_TIMER = 236,
	DATA_FAULT_ADDRESS = 0,
};

enum pebs_block {
	BLOCK_REGISTERS = 1,
	BLOCK_BASIC = 4,
	BLOCK_MEMORY = 5,
};

static uint64_t thread_instructions(const struct pt *pt)
{
	return pt->base.ran_elsewhere + pt->base.stream.executed;
}

static uint64_t random_data_address(void)
{
	return BIT(46) + 8 * random_below(BIT(20));
}

static void put_ptwrite(struct pt *pt, const struct block *block)
{
	bool has_fup = options.ptwrite == PTWRITE_WITH_FUP;
	unsigned size = block->end == END_PTWRITE_8 ? 8 : 4;
	uint64_t value = thread_instructions(pt) * 0x9e3779b97f4a7c15 >> (64 - 8 * size);
	put_u16(output(pt), (size == 8 ? PTW_8 : PTW_4) | (has_fup ? FUP_FOLLOWS : 0));
	put_integer(output(pt), value, size);
	if (has_fup)
		pt_put_ip(pt, FUP, block_last_address(block));
	truth_report(pt->tid, thread_instructions(pt), "ptwrite %" PRIx64 " %" PRIx64 " %u",
		     block_last_address(block), value, size);
}

static void put_transaction_mode(struct pt *pt, unsigned payload)
{
	put_u8(output(pt), MODE);
	put_u8(output(pt), payload);
	pt->in_transaction = payload == TSX_INSIDE;
}

void pt_put_transaction_state(struct pt *pt)
{
	if (pt->in_transaction)
		put_transaction_mode(pt, TSX_INSIDE);
}

void pt_put_instruction(struct pt *pt, const struct block *block, uint64_t ip, uint64_t time)
{
	if (block->end < END_XBEGIN && !options.ptwrite)
		return;
	pt_make_way(pt, time);
	if (block->end < END_XBEGIN) {
		put_ptwrite(pt, block);
	} else if (block->end == END_XABORT) {
		put_transaction_mode(pt, TSX_ABORT);
		pt_put_ip(pt, FUP, block->next_address);
		pt_put_tip(pt, ip, time);
		truth_report(pt->tid, thread_instructions(pt), "abort %" PRIx64,
			     block->next_address);
	} else {
		bool begins = block->end == END_XBEGIN;
		put_transaction_mode(pt, begins ? TSX_INSIDE : TSX_COMMIT);
		pt_put_ip(pt, FUP, block_last_address(block));
		truth_report(pt->tid, thread_instructions(pt) - 1, "%s %" PRIx64,
			     begins ? "tsx_begin" : "tsx_commit", block_last_address(block));
	}
}

void pt_put_sleep(struct pt *pt, uint64_t ip)
{
	uint64_t state = 1 + random_below(6), sub_state = random_below(2),
		 at = thread_instructions(pt);
	uint64_t hints = (state - 1) << 4 | sub_state;
	if (ip) {
		put_u16(output(pt), MWAIT);
		put_u64(output(pt), BIT(32) | hints);
		truth_report(pt->tid, at, "mwait %" PRIx64 " %" PRIx64, ip, hints);
	}
	put_u16(output(pt), PWRE);
	put_u16(output(pt), hints << 8);
	put_u16(output(pt), EXSTOP | (ip ? FUP_FOLLOWS : 0));
	if (ip)
		pt_put_ip(pt, FUP, ip);
	put_u16(output(pt), PWRX);
	put_integer(output(pt), WOKEN_BY_INTERRUPT | (state - 1) << 4 | (state - 1), 5);
	truth_report(pt->tid, at, "sleep %" PRIx64 " %" PRIu64 " %" PRIu64, ip, state, sub_state);
	truth_report(pt->tid, at, "stop %" PRIx64, ip);
	truth_report(pt->tid, at, "wake 0 %" PRIu64, state);
}

static void put_block(struct pt *pt, enum pebs_block type, const uint64_t *items, size_t count)
{
	put_u16(output(pt), BBP);
	put_u8(output(pt), type);
	for (size_t i = 0; i < count; i++) {
		put_u8(output(pt), i << 3 | 4);
		put_u64(output(pt), items[i]);
	}
}

/* The sample is of the instruction at @sampled, and is written just before that at @ip. */
static void put_pebs(struct pt *pt, uint64_t sampled, uint64_t ip, uint64_t time)
{
	uint64_t data = random_data_address(), latency = 4 + random_below(300);
	uint64_t rax = random_below(UINT64_MAX);
	const uint64_t basic[] = { sampled, BIT(PEBS_COUNTER), time };
	const uint64_t memory[] = { data, 0, latency, 0 };
	const uint64_t registers[18] = { 0x246, ip, rax, [5] = thread_instructions(pt) };
	put_block(pt, BLOCK_BASIC, basic, COUNT_OF(basic));
	put_block(pt, BLOCK_MEMORY, memory, COUNT_OF(memory));
	put_block(pt, BLOCK_REGISTERS, registers, COUNT_OF(registers));
	put_u16(output(pt), BEP | FUP_FOLLOWS);
	pt_put_ip(pt, FUP, ip);
	truth_report(pt->tid, thread_instructions(pt),
		     "pebs %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIx64, sampled, data, latency,
		     rax);
}

/* If it is, also sets the next time. */
static bool is_due(const struct pt *pt, uint64_t *next, uint64_t period)
{
	if (!period || pt->base.stream.executed < *next)
		return false;
	*next = pt->base.stream.executed + random_around(period);
	return true;
}

void pt_put_periodic(struct pt *pt, const struct block *block, uint64_t ip, uint64_t time)
{
	if (pt->in_transaction)
		return;
	if (is_due(pt, &pt->next_pebs, options.pebs)) {
		pt_make_way(pt, time);
		put_pebs(pt, block_last_address(block), ip, time);
	}
	if (is_due(pt, &pt->next_sleep, options.power)) {
		pt_make_way(pt, time);
		pt_put_sleep(pt, ip);
	}
}

void pt_put_interrupt_event(struct pt *pt, uint64_t ip)
{
	unsigned vector = random_one_in(2) ? VECTOR_PAGE_FAULT : VECTOR_TIMER;
	if (vector == VECTOR_PAGE_FAULT) {
		uint64_t address = random_data_address();
		put_u16(output(pt), EVD);
		put_u8(output(pt), DATA_FAULT_ADDRESS);
		put_u64(output(pt), address);
		truth_report(pt->tid, thread_instructions(pt), "fault_address %" PRIx64 " %" PRIx64,
			     ip, address);
	}
	put_u16(output(pt), CFE);
	put_u8(output(pt), EVENT_INTERRUPT);
	put_u8(output(pt), vector);
	truth_report(pt->tid, thread_instructions(pt), "interrupt %" PRIx64 " %u", ip, vector);
}

void pt_report_stop(struct pt *pt)
{
	truth_report(pt->tid, thread_instructions(pt), "trace_stop 0");
}
