/*
 * The ETMv3.5 and PTM packet encoder. ETMv3 has an atom for each instruction, and PTM one for each
 * branch. The run does not say which other instructions failed their condition, so all pass.
 */
#include "encode/options.h"
#include "hardware/encoder.h"

enum header {
	ASYNC_END = 0x80,
	ISYNC = 0x08,
	TIMESTAMP = 0x42,
	WAYPOINT_UPDATE = 0x72,
	ATOMS = 0x80,
	ETM3_ATOMS_THEN_N = 0xc0,
};

enum {
	ASYNC_ZEROS = 5,
	ISYNC_NON_SECURE = 0x09,
	ISYNC_TRACE_ON = 0x20,
	EXCEPTION_SVC = 10,
	EXCEPTION_IRQ = 14,
	MORE_BYTES = 0x80,
	EXCEPTION_FOLLOWS = 0x40,
	LONGEST_ADDRESS = 5,
	ETM3_MAX_ATOMS = 15,
	PTM_MAX_ATOMS = 5,
	TIMESTAMP_PERIOD = 4096, /* ticks */
};

#define VECTORS UINT64_C(0xffff0000)

struct etm3 {
	struct encoder base;
	uint32_t tid;
	uint64_t last_address;
	enum mode last_mode;
	uint64_t next_timestamp_at;
	uint64_t traced; /* instructions, with those of the atoms that are held */

	unsigned atoms, atom_count; /* PTM: the newest is bit 0; 1 is N */
};

static struct bytes *output(struct etm3 *etm)
{
	return &etm->base.stream.pending;
}

static void flush_atoms(struct etm3 *etm)
{
	if (!etm->atom_count)
		return;
	/* A marker bit stands above the atoms, but for a single one. */
	put_u8(output(etm),
	       ATOMS | ((unsigned)(etm->atom_count > 1) << etm->atom_count | etm->atoms) << 1);
	stream_mark_proof(&etm->base.stream, etm->traced);
	etm->atoms = etm->atom_count = 0;
}

static void add_ptm_atom(struct etm3 *etm, bool taken)
{
	etm->atoms = etm->atoms << 1 | !taken;
	etm->traced = etm->base.stream.executed;
	if (++etm->atom_count == PTM_MAX_ATOMS)
		flush_atoms(etm);
}

/* For all that has run since the last ones. */
static void put_etm3_atoms(struct etm3 *etm, bool last_passed)
{
	while (etm->traced < etm->base.stream.executed) {
		uint64_t left = etm->base.stream.executed - etm->traced - !last_passed;
		uint64_t count = MIN(left, ETM3_MAX_ATOMS);
		bool fails = !last_passed && count == left;
		put_u8(output(etm), (fails ? ETM3_ATOMS_THEN_N : ATOMS) | count << 2);
		etm->traced += count + fails;
		stream_mark_proof(&etm->base.stream, etm->traced);
	}
}

/* Only the long form can change the instruction set or announce an @exception, which may be 0. */
static void put_address(struct etm3 *etm, uint64_t address, enum mode mode, unsigned exception)
{
	unsigned shift = mode == MODE_16 ? 1 : 2, size = 1;
	uint64_t changed = (address ^ etm->last_address) >> shift;
	/* The last byte of a short PTM address has one bit fewer. */
	unsigned spare = options.protocol == PROTOCOL_PTM;
	while (size < LONGEST_ADDRESS && (exception || mode != etm->last_mode ||
					  changed >> (7 * size - 1 - (size > 1 ? spare : 0))))
		size++;

	uint64_t bits = address >> shift << 1 | 1;
	etm->base.stream.last_address = stream_position(&etm->base.stream);
	for (unsigned i = 1; i < size; i++, bits >>= 7)
		put_u8(output(etm), bits | MORE_BYTES);
	if (size == LONGEST_ADDRESS)
		put_u8(output(etm), bits | 0x20U >> shift | (exception ? EXCEPTION_FOLLOWS : 0));
	else
		put_u8(output(etm), bits & (size > 1 ? 0x7fU >> spare : 0x7f));
	if (exception)
		put_u8(output(etm), exception << 1 | 1);
	etm->last_address = address;
	etm->last_mode = mode;
}

static void put_timestamp(struct etm3 *etm, uint64_t time)
{
	if (options.no_timing)
		return;
	flush_atoms(etm);
	put_u8(output(etm), TIMESTAMP);
	for (unsigned i = 0; i < 8; i++)
		put_u8(output(etm), time >> 7 * i | MORE_BYTES);
	put_u8(output(etm), time >> 56);
	etm->next_timestamp_at = time + TIMESTAMP_PERIOD;
}

static void put_async(struct etm3 *etm)
{
	flush_atoms(etm);
	stream_mark_sync(&etm->base.stream);
	put_fill(output(etm), 0, ASYNC_ZEROS);
	put_u8(output(etm), ASYNC_END);
}

static void put_isync(struct etm3 *etm, uint64_t ip, unsigned reason)
{
	size_t id_size = options.context_ids == CONTEXT_NONE ? 0 : 4;
	uint64_t address = ip | (etm->base.mode == MODE_16);
	put_u8(output(etm), ISYNC);
	if (options.protocol == PROTOCOL_PTM) {
		put_u32(output(etm), address);
		put_u8(output(etm), ISYNC_NON_SECURE | reason);
		put_integer(output(etm), etm->tid, id_size);
	} else {
		put_integer(output(etm), etm->tid, id_size);
		put_u8(output(etm), ISYNC_NON_SECURE | reason);
		put_u32(output(etm), address);
	}
	etm->last_address = ip;
	etm->last_mode = etm->base.mode;
}

static void etm3_branch(struct encoder *encoder, const struct block *block, uint64_t ip,
			uint64_t time)
{
	struct etm3 *etm = (struct etm3 *)encoder;
	struct stream *stream = &encoder->stream;
	bool taken = atom_is_taken(block, ip);
	/* ETMv3 states every change of instruction set, also that of a direct BLX. */
	bool has_address = (taken && ends_indirectly(block)) ||
			   (options.protocol == PROTOCOL_ETM3 && encoder->mode != block->mode);
	if (options.protocol == PROTOCOL_ETM3)
		put_etm3_atoms(etm, taken);
	else if (!has_address)
		add_ptm_atom(etm, taken);
	if (has_address) {
		flush_atoms(etm);
		put_address(etm, ip, encoder->mode, 0);
		etm->traced = stream->executed;
		stream_mark_proof(stream, etm->traced);
	}
	if (stream_position(stream) - stream->last_sync >= options.sync_period) {
		put_async(etm);
		put_isync(etm, ip, 0);
	}
	if (time >= etm->next_timestamp_at)
		put_timestamp(etm, time);
}

static void etm3_enter_user(struct encoder *encoder, uint32_t tid, uint64_t ip, uint64_t time)
{
	struct etm3 *etm = (struct etm3 *)encoder;
	if (encoder->restarted)
		put_async(etm);
	encoder->restarted = false;
	etm->tid = tid;
	put_isync(etm, ip, ISYNC_TRACE_ON);
	put_timestamp(etm, time);
}

static void etm3_leave_user(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			    uint64_t time)
{
	struct etm3 *etm = (struct etm3 *)encoder;
	bool is_call = entry == ENTRY_SYSCALL;
	(void)ip;
	flush_atoms(etm);
	if (options.protocol == PROTOCOL_ETM3) {
		put_etm3_atoms(etm, true);
	} else if (etm->traced < encoder->stream.executed) {
		put_u8(output(etm), WAYPOINT_UPDATE);
		put_address(etm, encoder->last_executed, encoder->mode, 0);
		etm->traced = encoder->stream.executed;
		stream_mark_proof(&encoder->stream, etm->traced);
	}
	put_address(etm, VECTORS + (is_call ? 0x08 : 0x18), MODE_32,
		    is_call ? EXCEPTION_SVC : EXCEPTION_IRQ);
	put_timestamp(etm, time);
}

struct encoder *etm3_encoder_create(void)
{
	struct etm3 *etm = allocate(1, sizeof(*etm));
	etm->base.enter_user = etm3_enter_user;
	etm->base.branch = etm3_branch;
	etm->base.leave_user = etm3_leave_user;
	return &etm->base;
}
