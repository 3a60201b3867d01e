/* The Intel PT packet encoder. */
#include "hardware/pt.h"

#include "code/filter.h"
#include "encode/options.h"
#include "hardware/clock.h"

enum ip_form {
	IP_UPDATE_16 = 1 << 5,
	IP_UPDATE_32 = 2 << 5,
	IP_SIGN_EXTEND_48 = 3 << 5,
};

enum {
	SHORT_TNT_BITS = 6,
	LONG_TNT_BITS = 47,
	FIRST_BYTE_OF_LONG_CYC = 0x0f,
	MTC_TICKS = TICKS_PER_CRYSTAL_TICK << PT_MTC_PERIOD,
	/* A CPU that is away for longer has slept: it sent no MTC, and restates the time. */
	SLEEP_TICKS = 16 * MTC_TICKS,
};

#define NO_LAST_IP BIT(63) /* no address is near it */

static void put_cyc(struct pt *pt, uint64_t time)
{
	if (!options.cyc || time <= pt->last_cyc)
		return;
	uint64_t cycles = time - pt->last_cyc;
	pt->last_cyc = time;
	put_u8(output(pt), cycles << 3 | (cycles >> 5 ? 4 : 0) | 3);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put_u8(output(pt), cycles << 1 | (cycles >> 7 ? 1 : 0));
}

static void put_cyc_if_due(struct pt *pt, uint64_t time)
{
	if (options.cyc == CYC_DENSE || time >= pt->last_cyc + BIT(PT_CYC_THRESHOLD - 1))
		put_cyc(pt, time);
}

void pt_put_ip(struct pt *pt, enum opcode opcode, uint64_t ip)
{
	uint64_t changed = ip ^ pt->last_ip;
	size_t size = changed >> 32 ? 6 : changed >> 16 ? 4 : 2;
	enum ip_form form = size == 6 ? IP_SIGN_EXTEND_48 : size == 4 ? IP_UPDATE_32 : IP_UPDATE_16;
	put_u8(output(pt), (unsigned)opcode | form);
	put_integer(output(pt), ip, size);
	pt->last_ip = ip;
}

static void put_tnt(struct pt *pt)
{
	uint64_t bits = BIT(pt->tnt_count) | pt->tnt;
	put_cyc_if_due(pt, pt->tnt_time);
	if (pt->tnt_count <= SHORT_TNT_BITS) {
		put_u8(output(pt), bits << 1);
	} else {
		put_u16(output(pt), LONG_TNT);
		put_integer(output(pt), bits, 6);
	}
	pt->tnt = pt->tnt_count = 0;
}

static void mark_all_proved(struct pt *pt)
{
	pt->proved = pt->base.stream.executed;
	stream_mark_proof(&pt->base.stream, pt->proved);
}

/* The packet just written proves the flow as far as the first TIP that is still held. */
static void mark_proof_before_tip(struct pt *pt, unsigned tip)
{
	stream_mark_proof(&pt->base.stream,
			  tip < pt->tip_count ? pt->tips[tip].proved_before : pt->proved);
}

static void flush_branches(struct pt *pt)
{
	if (pt->tnt_count) {
		put_tnt(pt);
		mark_proof_before_tip(pt, 0);
	}
	/* perf allows nothing between a TNT and its deferred TIPs, not even a CYC. */
	for (unsigned i = 0; i < pt->tip_count; i++) {
		pt_put_ip(pt, TIP, pt->tips[i].ip);
		mark_proof_before_tip(pt, i + 1);
	}
	pt->tip_count = 0;
}

static void add_tnt_bit(struct pt *pt, bool taken, uint64_t time)
{
	if (!pt->tnt_count)
		pt->tnt_time = time;
	pt->tnt = pt->tnt << 1 | taken;
	pt->proved = pt->base.stream.executed;
	if (++pt->tnt_count == pt->tnt_capacity)
		flush_branches(pt);
}

void pt_make_way(struct pt *pt, uint64_t time)
{
	flush_branches(pt);
	put_cyc_if_due(pt, time);
}

static void put_mode(struct pt *pt)
{
	static const uint8_t payloads[] = { [MODE_64] = 1, [MODE_32] = 2, [MODE_16] = 0 };
	put_u8(output(pt), MODE);
	put_u8(output(pt), payloads[pt->base.mode]);
	pt->stated_mode = pt->base.mode;
	pt->mode_is_stated = true;
}

static void put_mode_if_new(struct pt *pt)
{
	if (!pt->mode_is_stated || pt->base.mode != pt->stated_mode)
		put_mode(pt);
}

static void put_paging(struct pt *pt)
{
	if (pt->in_guest) {
		put_u16(output(pt), VMCS);
		put_integer(output(pt), 0x1234, 5);
	}
	put_u16(output(pt), PIP);
	put_integer(output(pt), (uint64_t)pt->tid << 8 | pt->in_guest, 6);
}

void pt_put_tip(struct pt *pt, uint64_t ip, uint64_t time)
{
	pt_make_way(pt, time);
	put_mode_if_new(pt);
	pt_put_ip(pt, TIP, ip);
	mark_all_proved(pt);
}

static void add_indirect_branch(struct pt *pt, uint64_t ip, uint64_t time)
{
	if (!options.deferred_tips || !pt->tnt_count || pt->tip_count == MAX_DEFERRED_TIPS ||
	    pt->base.mode != pt->stated_mode) {
		pt_put_tip(pt, ip, time);
		return;
	}
	pt->tips[pt->tip_count++] = (struct deferred_tip){ ip, pt->proved };
	pt->proved = pt->base.stream.executed;
}

static void put_mtcs_until(struct pt *pt, uint64_t time)
{
	for (; pt->next_mtc <= time; pt->next_mtc += MTC_TICKS) {
		flush_branches(pt);
		put_cyc(pt, pt->next_mtc);
		put_u8(output(pt), MTC);
		put_u8(output(pt), pt->next_mtc / MTC_TICKS);
	}
}

static void put_full_time(struct pt *pt, uint64_t time)
{
	if (options.no_timing)
		return;
	put_u8(output(pt), TSC);
	put_integer(output(pt), time, 7);
	pt->last_cyc = time;
	if (options.no_mtc)
		return;
	put_u16(output(pt), TMA);
	put_u16(output(pt), time / TICKS_PER_CRYSTAL_TICK);
	put_u8(output(pt), 0);
	put_u16(output(pt), time % TICKS_PER_CRYSTAL_TICK);
	pt->next_mtc = (time / MTC_TICKS + 1) * MTC_TICKS;
}

static bool psb_is_due(const struct pt *pt)
{
	return stream_position(&pt->base.stream) - pt->base.stream.last_sync >= options.sync_period;
}

/* @ip is 0 while tracing is off. */
static void put_psb(struct pt *pt, uint64_t ip, uint64_t time)
{
	flush_branches(pt);
	stream_mark_sync(&pt->base.stream);
	for (int i = 0; i < 8; i++)
		put_u16(output(pt), PSB_PART);
	/* perf 6.1 can misread an IP that is compressed against the 0 that a PSB leaves. */
	pt->last_ip = options.short_psb_ip ? 0 : NO_LAST_IP;
	pt->return_depth = 0;
	pt->mode_is_stated = false;

	put_cyc(pt, time);
	put_full_time(pt, time);
	put_u16(output(pt), CBR);
	put_u16(output(pt), CLOCK_BUS_RATIO);
	if (pt->in_guest)
		put_paging(pt);
	if (ip) {
		pt_put_transaction_state(pt);
		put_mode(pt);
		pt_put_ip(pt, FUP, ip);
	}
	put_u16(output(pt), PSBEND);
	mark_all_proved(pt);
}

static void push_return(struct pt *pt, uint64_t address)
{
	pt->returns[pt->return_top++ % RETURN_STACK_SIZE] = address;
	pt->return_depth = MIN(pt->return_depth + 1, RETURN_STACK_SIZE);
}

/* Every return pops, also one that goes elsewhere and so cannot be compressed. */
static bool pop_return_matches(struct pt *pt, uint64_t address)
{
	if (!pt->return_depth)
		return false;
	pt->return_depth--;
	return pt->returns[--pt->return_top % RETURN_STACK_SIZE] == address;
}

static void add_return(struct pt *pt, uint64_t ip, uint64_t time)
{
	if (pop_return_matches(pt, ip) && !options.no_retcomp)
		add_tnt_bit(pt, true, time);
	else /* If this TIP were deferred, a later TNT bit would be taken for the return's. */
		pt_put_tip(pt, ip, time);
}

static void add_branch(struct pt *pt, const struct block *block, uint64_t ip, uint64_t time)
{
	switch (block->end) {
	case END_CONDITIONAL:
		add_tnt_bit(pt, ip != block->next_address, time);
		break;
	case END_CALL:
		/* A call to the next instruction only reads the IP. */
		if (ip != block->next_address)
			push_return(pt, block->next_address);
		break;
	case END_INDIRECT_CALL:
		push_return(pt, block->next_address);
		add_indirect_branch(pt, ip, time);
		break;
	case END_INDIRECT_JUMP:
		add_indirect_branch(pt, ip, time);
		break;
	case END_RETURN:
		add_return(pt, ip, time);
		break;
	case END_PTWRITE_4 ... END_XABORT:
		pt_put_instruction(pt, block, ip, time);
		break;
	default:
		break;
	}
}

/* ---- Filters ---- */

static bool is_traced(const struct pt *pt, uint64_t ip)
{
	return !pt->is_stopped && filter_traces(ip) && !filter_stops(ip);
}

/* No return is compressed whose call came before this. */
static void hide_what_follows(struct pt *pt)
{
	pt->base.stream.unusable = pt->base.exclusion;
	pt->return_depth = 0;
}

/* Call after a packet. */
static void stop_hiding(struct pt *pt)
{
	if (!pt->base.stream.unusable)
		return;
	mark_all_proved(pt);
	pt->base.stream.unusable = NULL;
	pt->return_depth = 0;
}

static void stop_if_told(struct pt *pt, uint64_t ip)
{
	if (pt->is_stopped || !filter_stops(ip))
		return;
	put_u16(output(pt), TRACE_STOP);
	pt_report_stop(pt);
	pt->is_stopped = true;
}

static void leave_range(struct pt *pt, const struct block *block, uint64_t ip, uint64_t time)
{
	pt_make_way(pt, time);
	if (options.erratum == ERRATUM_SKL014 && (block->end == END_JUMP || block->end == END_CALL))
		put_u8(output(pt), TIP_PGD);
	else
		pt_put_ip(pt, TIP_PGD, ip);
	mark_all_proved(pt);
	hide_what_follows(pt);
}

static void put_enable(struct pt *pt, uint64_t ip, uint64_t time)
{
	put_cyc(pt, time);
	put_mode_if_new(pt);
	pt_put_ip(pt, TIP_PGE, ip);
}

/* ---- The encoder ---- */

static void pt_branch(struct encoder *encoder, const struct block *block, uint64_t ip,
		      uint64_t time)
{
	struct pt *pt = (struct pt *)encoder;
	bool was_out = pt->is_filtered_out;
	if (pt->is_stopped)
		return;
	put_mtcs_until(pt, time);
	pt->is_filtered_out = encoder->exclusion && !is_traced(pt, ip);
	if (!was_out && !pt->is_filtered_out) {
		add_branch(pt, block, ip, time);
		if (options.power || options.pebs)
			pt_put_periodic(pt, block, ip, time);
	} else if (!was_out) {
		leave_range(pt, block, ip, time);
	} else if (!pt->is_filtered_out) {
		put_enable(pt, ip, time);
		stop_hiding(pt);
	}
	if (pt->is_filtered_out)
		stop_if_told(pt, ip);
	if (psb_is_due(pt) && !pt->is_stopped)
		put_psb(pt, pt->is_filtered_out ? 0 : ip, time);
}

static void pt_enter_user(struct encoder *encoder, uint32_t tid, uint64_t ip, uint64_t time)
{
	struct pt *pt = (struct pt *)encoder;
	bool was_off = encoder->restarted || time - pt->left_user_at > SLEEP_TICKS;
	pt->is_stopped &= !encoder->restarted;
	pt->is_filtered_out = !is_traced(pt, ip);
	if (pt->is_stopped) {
		hide_what_follows(pt);
		return;
	}
	if (was_off)
		pt->last_cyc = time;
	else
		put_mtcs_until(pt, time);

	if (encoder->restarted || psb_is_due(pt)) {
		put_psb(pt, options.erratum == ERRATUM_BDM70 && !pt->is_filtered_out ? ip : 0,
			time);
		put_mode(pt);
		/* Decoders differ on whether the stray FUP counts as the last IP. */
		if (options.erratum == ERRATUM_BDM70)
			pt->last_ip = NO_LAST_IP;
	} else if (was_off) {
		put_full_time(pt, time);
	}
	if (tid != pt->tid)
		pt->return_depth = 0;
	pt->tid = tid;
	encoder->restarted = false;
	pt->in_guest = options.guest && random_one_in(options.guest);
	if (pt->in_guest)
		put_paging(pt);
	if (pt->in_guest || pt->is_filtered_out)
		hide_what_follows(pt);
	if (pt->is_filtered_out)
		stop_if_told(pt, ip);
	else
		put_enable(pt, ip, time);
}

static void put_disable(struct pt *pt, enum kernel_entry entry, uint64_t ip, uint64_t time)
{
	flush_branches(pt);
	put_cyc(pt, time);
	if (entry == ENTRY_INTERRUPT && options.event_trace)
		pt_put_interrupt_event(pt, ip);
	if (entry == ENTRY_INTERRUPT)
		pt_put_ip(pt, FUP, ip);
	put_u8(output(pt), TIP_PGD);
	mark_all_proved(pt);
}

static void pt_leave_user(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			  uint64_t time)
{
	struct pt *pt = (struct pt *)encoder;
	if (!pt->is_stopped)
		put_mtcs_until(pt, time);
	if (pt->is_filtered_out)
		put_u8(output(pt), PAD); /* the account needs a byte to settle on */
	else
		put_disable(pt, entry, ip, time);
	if (pt->in_guest) {
		pt->in_guest = false;
		put_paging(pt);
	}
	stop_hiding(pt);
	if (options.power && !pt->is_stopped && random_one_in(4))
		pt_put_sleep(pt, 0);
	pt->left_user_at = time;
}

static void pt_enter_kernel(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			    uint64_t vector, uint64_t time)
{
	struct pt *pt = (struct pt *)encoder;
	put_mtcs_until(pt, time);
	if (entry == ENTRY_INTERRUPT) {
		pt_make_way(pt, time);
		pt_put_ip(pt, FUP, ip);
	}
	pt_put_tip(pt, vector, time);
}

static void pt_overflow(struct encoder *encoder, struct loss *loss, uint64_t ip, uint64_t time)
{
	struct pt *pt = (struct pt *)encoder;
	flush_branches(pt);
	if (options.erratum == ERRATUM_SKD007)
		put_u8(output(pt), FIRST_BYTE_OF_LONG_CYC);
	put_u16(output(pt), OVF);
	stream_mark_skip(&encoder->stream, loss);
	pt->proved = encoder->stream.executed;
	pt->last_ip = NO_LAST_IP;
	pt->return_depth = 0;
	put_mode_if_new(pt);
	pt_put_ip(pt, FUP, ip);
	put_mtcs_until(pt, time);
}

struct encoder *pt_encoder_create(void)
{
	struct pt *pt = allocate(1, sizeof(*pt));
	pt->base.enter_user = pt_enter_user;
	pt->base.branch = pt_branch;
	pt->base.leave_user = pt_leave_user;
	pt->base.enter_kernel = pt_enter_kernel;
	pt->base.overflow = pt_overflow;
	pt->next_mtc = UINT64_MAX;
	pt->tnt_capacity = options.long_tnt ? LONG_TNT_BITS : SHORT_TNT_BITS;
	if (options.cyc == CYC_DENSE)
		pt->tnt_capacity = 1;
	return &pt->base;
}
