/* The BTS encoder. It sees the kernel return, but the way in only if it traces the kernel. */
#include "code/code.h"
#include "encode/options.h"
#include "hardware/encoder.h"

/* Without --code kernel. No capture has code for these. */
#define KERNEL_ENTRY UINT64_C(0xffffffff80e00000)
#define KERNEL_RETURN UINT64_C(0xffffffff81e00100)

static void put_record(struct encoder *encoder, uint64_t from, uint64_t to)
{
	stream_mark_sync(&encoder->stream);
	put_u64(&encoder->stream.pending, from);
	put_u64(&encoder->stream.pending, to);
	put_u64(&encoder->stream.pending, 0);
	stream_mark_proof(&encoder->stream, encoder->stream.executed);
}

static void bts_enter_user(struct encoder *encoder, uint32_t tid, uint64_t ip, uint64_t time)
{
	(void)tid, (void)time;
	put_record(encoder, kernel_handler_address() ?: KERNEL_RETURN, ip);
}

static void bts_branch(struct encoder *encoder, const struct block *block, uint64_t ip,
		       uint64_t time)
{
	(void)time;
	if (ip != block->next_address || (block->end > END_CONDITIONAL && block->end <= END_RETURN))
		put_record(encoder, block_last_address(block), ip);
}

static void bts_leave_user(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			   uint64_t time)
{
	uint64_t handler = kernel_handler_address();
	(void)time;
	if (options.with_kernel)
		put_record(encoder, entry == ENTRY_SYSCALL ? encoder->last_executed : ip,
			   handler ? handler - (entry == ENTRY_SYSCALL) : KERNEL_ENTRY);
}

struct encoder *bts_encoder_create(void)
{
	struct encoder *encoder = allocate(1, sizeof(*encoder));
	encoder->enter_user = bts_enter_user;
	encoder->branch = bts_branch;
	encoder->leave_user = bts_leave_user;
	return encoder;
}
