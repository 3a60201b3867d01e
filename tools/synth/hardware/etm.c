/* The ETMv4 and ETE packet encoder. */
#include "encode/options.h"
#include "hardware/encoder.h"

#include <string.h>

enum header {
	EXTENSION = 0x00,
	TRACE_INFO = 0x01,
	TIMESTAMP = 0x02,
	TRACE_ON = 0x04,
	EXCEPTION = 0x06,
	CYCLES_SHORT = 0x10,
	ADDRESS_32_WITH_CONTEXT = 0x82,
	ADDRESS_WITH_CONTEXT = 0x85,
	ADDRESS_MATCH = 0x90,
	ADDRESS_SHORT = 0x95,
	ADDRESS_32 = 0x9a,
	ADDRESS_64 = 0x9d,
	ATOM_RUN_THEN_E = 0xc0,
	ATOM_RUN_THEN_N = 0xe0,
};

enum {
	EXTENSION_OVERFLOW = 0x05,
	EXTENSION_ASYNC_END = 0x80,
	ASYNC_ZEROS = 11,
	EXCEPTION_CALL = 2,
	EXCEPTION_IRQ = 14,
	CONTEXT_EL1 = 0x01,
	CONTEXT_AARCH64 = 0x10,
	CONTEXT_NON_SECURE = 0x20,
	CONTEXT_HAS_VMID = 0x40,
	CONTEXT_HAS_CID = 0x80,
};

enum {
	HISTORY_SIZE = 3,
	RETURN_STACK_SIZE = 8,
	CYCLE_THRESHOLD = 64,
	MAX_HELD_ATOMS = 48,
	MIN_ATOM_RUN = 3,
	MAX_ATOM_RUN = 23,
};

struct etm {
	struct encoder base;
	uint32_t tid;
	uint64_t history[HISTORY_SIZE];
	uint64_t timestamp, next_timestamp_at;
	bool timestamp_known;
	uint64_t returns[RETURN_STACK_SIZE]; /* the newest is first; 0 is none */
	uint64_t next_cycles_at;

	uint64_t atoms; /* the oldest is bit 0; 1 is E */
	unsigned atom_count;
	uint64_t proved_by_atom[MAX_HELD_ATOMS];
};

static struct bytes *output(struct etm *etm)
{
	return &etm->base.stream.pending;
}

/* Writes one packet for the oldest of @count atoms, and returns how many it holds. */
static unsigned put_atom_packet(struct bytes *out, uint64_t atoms, unsigned count)
{
	static const struct {
		uint8_t count, atoms, header;
	} patterns[] = {
		{ 5, 0x00, 0xd5 }, { 5, 0x0a, 0xd6 }, { 5, 0x15, 0xd7 }, { 5, 0x1e, 0xf5 },
		{ 4, 0x0e, 0xdc }, { 4, 0x00, 0xdd }, { 4, 0x0a, 0xde }, { 4, 0x05, 0xdf },
	};
	static const uint8_t literal_headers[] = { [1] = 0xf6, [2] = 0xd8, [3] = 0xf8 };

	unsigned run = (unsigned)__builtin_ctzll(~atoms | BIT(MAX_ATOM_RUN) | BIT(count - 1));
	if (run >= MIN_ATOM_RUN) {
		put_u8(out,
		       (atoms & BIT(run) ? ATOM_RUN_THEN_E : ATOM_RUN_THEN_N) + run - MIN_ATOM_RUN);
		return run + 1;
	}
	for (size_t i = 0; count > 3 && i < COUNT_OF(patterns); i++) {
		unsigned length = patterns[i].count;
		if (length <= count && (atoms & (BIT(length) - 1)) == patterns[i].atoms) {
			put_u8(out, patterns[i].header);
			return length;
		}
	}
	count = MIN(count, 3);
	put_u8(out, literal_headers[count] | (atoms & (BIT(count) - 1)));
	return count;
}

static void flush_atoms(struct etm *etm)
{
	for (unsigned done = 0; done < etm->atom_count;) {
		done += put_atom_packet(output(etm), etm->atoms >> done, etm->atom_count - done);
		stream_mark_proof(&etm->base.stream, etm->proved_by_atom[done - 1]);
	}
	etm->atoms = etm->atom_count = 0;
}

static void add_atom(struct etm *etm, bool taken)
{
	etm->atoms |= (uint64_t)taken << etm->atom_count;
	etm->proved_by_atom[etm->atom_count] = etm->base.stream.executed;
	if (++etm->atom_count == MAX_HELD_ATOMS)
		flush_atoms(etm);
}

/* 1 for T32. Its addresses have this as bit 0 in the history, and their own headers. */
static unsigned thumb_bit(const struct etm *etm)
{
	return etm->base.mode == MODE_16;
}

static void begin_address_packet(struct etm *etm, enum header header)
{
	etm->base.stream.last_address = stream_position(&etm->base.stream);
	put_u8(output(etm), header + thumb_bit(etm));
}

static void put_long_address(struct etm *etm, enum header header, uint64_t address, size_t size)
{
	begin_address_packet(etm, header);
	put_u8(output(etm), address >> (2 - thumb_bit(etm)) & 0x7f);
	put_u8(output(etm), thumb_bit(etm) ? address >> 8 : address >> 9 & 0x7f);
	put_integer(output(etm), address >> 16, size - 2);
}

static void remember_address(struct etm *etm, uint64_t address)
{
	for (size_t i = HISTORY_SIZE - 1; i; i--)
		etm->history[i] = etm->history[i - 1];
	etm->history[0] = address;
}

static void put_address(struct etm *etm, uint64_t address)
{
	unsigned match = 0, second_byte = 9 - thumb_bit(etm); /* the bit at which it starts */
	address |= thumb_bit(etm);
	while (match < HISTORY_SIZE && etm->history[match] != address)
		match++;
	uint64_t changed = address ^ etm->history[0];

	if (match < HISTORY_SIZE) {
		put_u8(output(etm), ADDRESS_MATCH + match);
	} else if (changed >> 32) {
		put_long_address(etm, ADDRESS_64, address, 8);
	} else if (changed >> (second_byte + 8)) {
		put_long_address(etm, ADDRESS_32, address, 4);
	} else {
		begin_address_packet(etm, ADDRESS_SHORT);
		put_u8(output(etm),
		       (address >> (second_byte - 7) & 0x7f) | (changed >> second_byte ? 0x80 : 0));
		if (changed >> second_byte)
			put_u8(output(etm), address >> second_byte);
	}
	remember_address(etm, address);
}

static void put_address_with_context(struct etm *etm, uint64_t address)
{
	static const uint8_t id_field[] = {
		[CONTEXT_IN_CID] = CONTEXT_HAS_CID,
		[CONTEXT_IN_VMID] = CONTEXT_HAS_VMID,
		[CONTEXT_NONE] = 0,
	};
	bool is_aarch64 = etm->base.mode == MODE_64;
	put_long_address(etm, is_aarch64 ? ADDRESS_WITH_CONTEXT : ADDRESS_32_WITH_CONTEXT, address,
			 is_aarch64 ? 8 : 4);
	remember_address(etm, address | thumb_bit(etm));
	put_u8(output(etm), CONTEXT_NON_SECURE | (is_aarch64 ? CONTEXT_AARCH64 : 0) |
				    id_field[options.context_ids] |
				    (address >> 63 ? CONTEXT_EL1 : 0));
	if (options.context_ids != CONTEXT_NONE)
		put_u32(output(etm), etm->tid);
}

static void put_timestamp(struct etm *etm, uint64_t time)
{
	if (options.no_timing)
		return;
	/* Without ts_source, the counter has a rate and an origin that perf does not know. */
	uint64_t value = options.ts_source == 1 ? time : time / 3 + BIT(50);
	uint64_t changed = etm->timestamp_known ? value ^ etm->timestamp : UINT64_MAX;
	etm->timestamp = value;
	etm->timestamp_known = true;
	etm->next_timestamp_at = time + options.timestamp_period;

	flush_atoms(etm);
	put_u8(output(etm), TIMESTAMP);
	unsigned size = 0;
	for (; size < 8 && changed >> 7; size++, value >>= 7, changed >>= 7)
		put_u8(output(etm), value | 0x80);
	put_u8(output(etm), size == 8 ? value : value & 0x7f);
}

static bool sync_is_due(const struct etm *etm)
{
	const struct stream *stream = &etm->base.stream;
	return stream_position(stream) - stream->last_sync >= options.sync_period;
}

static void put_sync(struct etm *etm)
{
	flush_atoms(etm);
	stream_mark_sync(&etm->base.stream);
	put_fill(output(etm), EXTENSION, ASYNC_ZEROS);
	put_u8(output(etm), EXTENSION_ASYNC_END);
	put_u8(output(etm), TRACE_INFO);
	put_u8(output(etm), options.cycle_counts ? 9 : 1); /* the fields that follow */
	put_u8(output(etm), options.cycle_counts);
	if (options.cycle_counts)
		put_u8(output(etm), CYCLE_THRESHOLD);
	memset(etm->returns, 0, sizeof(etm->returns));
	for (size_t i = 0; i < HISTORY_SIZE; i++)
		etm->history[i] = 0;
	etm->timestamp_known = false;
}

/* True if the return stack had the target, so that no address is traced. */
static bool predict_return(struct etm *etm, const struct block *block, uint64_t ip)
{
	const size_t rest = sizeof(etm->returns) - sizeof(*etm->returns);
	if (!options.return_stack || options.branch_broadcast)
		return false;
	if (block->end == END_CALL || block->end == END_INDIRECT_CALL) {
		memmove(etm->returns + 1, etm->returns, rest);
		etm->returns[0] = block->next_address;
	}
	/* In 32-bit code, BX LR and others that return are plain indirect jumps. */
	bool may_return = block->end == END_RETURN ||
			  (block->mode != MODE_64 && block->end == END_INDIRECT_JUMP);
	if (!may_return || etm->returns[0] != ip)
		return false;
	memmove(etm->returns, etm->returns + 1, rest);
	etm->returns[RETURN_STACK_SIZE - 1] = 0;
	return true;
}

static void put_cycles(struct etm *etm, uint64_t time)
{
	if (!options.cycle_counts || time < etm->next_cycles_at)
		return;
	flush_atoms(etm);
	put_u8(output(etm), CYCLES_SHORT | MIN(time - etm->next_cycles_at, 3));
	etm->next_cycles_at = time + CYCLE_THRESHOLD;
}

static void etm_branch(struct encoder *encoder, const struct block *block, uint64_t ip,
		       uint64_t time)
{
	struct etm *etm = (struct etm *)encoder;
	bool taken = atom_is_taken(block, ip);
	bool indirect = taken && ends_indirectly(block);
	bool predicted = taken && predict_return(etm, block, ip);
	add_atom(etm, taken);

	if (sync_is_due(etm) && (indirect || !options.sync_at_indirect)) {
		/* For an indirect branch, the address after the sync is also its target. */
		put_sync(etm);
		put_address_with_context(etm, ip);
		put_timestamp(etm, time);
		return;
	}
	if (indirect ? !predicted : options.branch_broadcast && taken && block->end != END_ISB) {
		flush_atoms(etm);
		put_address(etm, ip);
	}
	put_cycles(etm, time);
	if (time >= etm->next_timestamp_at)
		put_timestamp(etm, time);
}

static void etm_enter_user(struct encoder *encoder, uint32_t tid, uint64_t ip, uint64_t time)
{
	struct etm *etm = (struct etm *)encoder;
	if (encoder->restarted)
		put_sync(etm);
	encoder->restarted = false;
	etm->tid = tid;
	memset(etm->returns, 0, sizeof(etm->returns));
	put_u8(output(etm), TRACE_ON);
	put_address_with_context(etm, ip);
	put_timestamp(etm, time);
}

static void etm_leave_user(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			   uint64_t time)
{
	struct etm *etm = (struct etm *)encoder;
	uint64_t type = entry == ENTRY_SYSCALL ? EXCEPTION_CALL : EXCEPTION_IRQ;
	flush_atoms(etm);
	put_u8(output(etm), EXCEPTION);
	put_u8(output(etm), type << 1 | 1);
	put_address(etm, ip);
	stream_mark_proof(&encoder->stream, encoder->stream.executed);
	put_timestamp(etm, time);
}

static void etm_enter_kernel(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			     uint64_t vector, uint64_t time)
{
	etm_leave_user(encoder, entry, ip, time);
	put_address_with_context((struct etm *)encoder, vector);
}

static void etm_change_thread(struct encoder *encoder, uint32_t tid, uint64_t ip)
{
	struct etm *etm = (struct etm *)encoder;
	flush_atoms(etm);
	etm->tid = tid;
	put_address_with_context(etm, ip);
}

static void etm_overflow(struct encoder *encoder, struct loss *loss, uint64_t ip, uint64_t time)
{
	struct etm *etm = (struct etm *)encoder;
	flush_atoms(etm);
	put_u8(output(etm), EXTENSION);
	put_u8(output(etm), EXTENSION_OVERFLOW);
	stream_mark_skip(&encoder->stream, loss);
	encoder->restarted = true;
	etm_enter_user(encoder, etm->tid, ip, time);
}

struct encoder *etm_encoder_create(void)
{
	struct etm *etm = allocate(1, sizeof(*etm));
	etm->base.enter_user = etm_enter_user;
	etm->base.branch = etm_branch;
	etm->base.leave_user = etm_leave_user;
	etm->base.enter_kernel = etm_enter_kernel;
	etm->base.change_thread = etm_change_thread;
	etm->base.overflow = etm_overflow;
	return &etm->base;
}
