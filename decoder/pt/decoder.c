#include "decoder/pt/decoder.h"

#include "decoder/pt/cr3_filter.h"
#include "decoder/pt/errata.h"
#include "decoder/pt/libipt_engine.h"

static void forget_calls(struct pt_decoder *decoder, enum auxflow_cause cause)
{
	pt_walker(decoder)->cursor.depth = 0;
	decoder->stack_lost_to = cause;
}

static void lose_flow(struct pt_decoder *decoder, enum auxflow_cause cause, enum pt_state state)
{
	decoder->state = state;
	decoder->expectation = EXPECT_BRANCH;
	decoder->gap_since_psb = decoder->bits_were_dropped = true;
	forget_calls(decoder, cause);
}

bool pt_check_walk(struct pt_decoder *decoder, enum walk_result result)
{
	if (result == WALK_OK)
		return true;
	decoder->contradictions += result == WALK_CONTRADICTION || result == WALK_NEEDS_TARGET;
	lose_flow(decoder, segment_walk_failed(decoder->segment, result, decoder->stack_lost_to),
		  PT_LOST);
	return false;
}

bool pt_catch_up(struct pt_decoder *decoder, bool tip_may_follow)
{
	if (decoder->state != PT_FOLLOWING)
		return false;

	enum walk_result result = walker_flush(pt_walker(decoder));

	return (result == WALK_NEEDS_TARGET && tip_may_follow) || pt_check_walk(decoder, result);
}

static void give_up(struct pt_decoder *decoder, enum auxflow_cause cause, enum gap_origin origin,
		    enum pt_state state)
{
	if (pt_catch_up(decoder, true))
		pt_time_passed(decoder);
	segment_gap(decoder->segment, cause, origin);
	lose_flow(decoder, cause, state);
}

/* Something came that libipt knows more about. */
static void hand_over(struct pt_decoder *decoder)
{
	pt_catch_up(decoder, true);
	/* After a gap, libipt would not get as far as this. */
	if (decoder->gap_since_psb || !libipt_take_over(decoder))
		give_up(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, PT_SEEKING);
}

static void tell_event(struct pt_decoder *decoder, uint64_t ip, enum auxflow_kind kind)
{
	tracker_event(&decoder->segment->tracker, ip, kind);
	decoder->events_since_psb++;
}

static void follow_from(struct pt_decoder *decoder, uint64_t ip)
{
	struct segment *segment = decoder->segment;

	decoder->expectation = EXPECT_BRANCH;
	if (decoder->in_guest || !decoder->clock.capture->pt.branches) {
		give_up(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, PT_LOST);
		return;
	}
	if (decoder->state != PT_FOLLOWING) {
		segment_resume(segment);
		pt_start_cycles(decoder);
	}
	decoder->state = PT_FOLLOWING;
	walker_set_isa(pt_walker(decoder), decoder->next_isa);
	walker_arrive(pt_walker(decoder), ip);
	if (decoder->next_isa == ISA_X86_16)
		hand_over(decoder);
}

/* ---- Sync points ---- */

struct intel_packet pt_peek_psb(const struct window *window, const uint8_t *at)
{
	const uint8_t *horizon = window_horizon(window, at);
	struct pt_reader reader = { 0 };

	while (at < horizon) {
		struct intel_packet packet = pt_read_packet(&reader, at, window->end);

		if (packet.type <= PT_CUT || packet.type == PT_OVF)
			break;
		if (packet.type == PT_PSBEND || (packet.type == PT_FUP && packet.has_ip))
			return packet;
		at += packet.size;
	}
	return (struct intel_packet){ .type = PT_BAD };
}

/* The PSB ahead states where the flow is. All since the last packet ran straight to there. */
static void run_to_psb(struct pt_decoder *decoder)
{
	const struct window *window = &decoder->segment->window;

	if (!pt_catch_up(decoder, false))
		return;

	struct intel_packet stated = pt_peek_psb(window, window->at);

	if (stated.type == PT_PSBEND)
		give_up(decoder, AUXFLOW_CAUSE_CUT_SHORT, GAP_DECODED, PT_OFF);
	else if (stated.type == PT_FUP && decoder->expectation == EXPECT_EVENT_TARGET)
		walker_arrive(pt_walker(decoder), stated.value);
	else if (stated.type == PT_FUP)
		pt_check_walk(decoder, walker_run_until(pt_walker(decoder), stated.value,
							AUXFLOW_KIND_NONE));
}

/* Nothing carries over a PSB, so that it does not matter which of them start a unit. */
static void start_psb(struct pt_decoder *decoder)
{
	struct segment *segment = decoder->segment;
	uint64_t position = segment_position(segment);

	run_to_psb(decoder);
	pt_report_cycles(decoder);
	walker_leave(pt_walker(decoder));
	tracker_end_span(&segment->tracker);
	if (!segment_claim(segment, position))
		return;
	segment_resume(segment);
	segment->window.keep = decoder->psb_position = position;
	decoder->instructions_at_psb = pt_walker(decoder)->cursor.instructions;
	decoder->clock = (struct pt_clock){ .capture = decoder->clock.capture };
	decoder->state = PT_OFF;
	decoder->expectation = EXPECT_BRANCH;
	decoder->next_isa = ISA_X86_64;
	decoder->in_psb = true;
	decoder->psb_has_ip = decoder->in_guest = decoder->gap_since_psb = false;
	decoder->events_since_psb = 0;
	decoder->reports = (struct pt_reports){ 0 };
	decoder->max_deferred_bits = SHORT_TNT_BITS;
	forget_calls(decoder, AUXFLOW_CAUSE_WRONG_CODE);
}

static void mark_clock_ratio(struct pt_decoder *decoder, uint64_t ip)
{
	if (decoder->clock.ratio && !decoder->in_psb)
		tracker_mark(&decoder->segment->tracker, MARK_CLOCK_RATIO, ip,
			     decoder->clock.ratio);
}

static void mark_psb(struct pt_decoder *decoder, uint64_t ip)
{
	const struct window *window = &decoder->segment->window;
	uint64_t offset;
	uint32_t block = window_locate(window, decoder->psb_position, &offset);

	tracker_mark(&decoder->segment->tracker, MARK_SYNC, ip,
		     block_ring_offset(window->stream->track, block, offset));
	mark_clock_ratio(decoder, ip);
}

static void end_psb(struct pt_decoder *decoder)
{
	struct tracker *tracker = &decoder->segment->tracker;
	uint64_t ip = decoder->psb_has_ip ? decoder->psb_ip : 0;

	decoder->in_psb = false;
	if (decoder->psb_has_ip || tracker->setup->takes_marks)
		pt_choose_thread(decoder, decoder->segment->window.at);
	if (tracker->setup->takes_marks)
		mark_psb(decoder, ip);
	if (decoder->segment->setup->engine == AUXFLOW_ENGINE_LIBRARY)
		hand_over(decoder);
	else if (decoder->psb_has_ip)
		follow_from(decoder, decoder->psb_ip);
}

static void seek_psb(struct pt_decoder *decoder)
{
	struct window *window = &decoder->segment->window;
	const uint8_t *found =
		pt_find_psb(window->at, MIN(window->limit + (size_t)2 * PSB_SIZE, window->end));
	const uint8_t *until = found && found < window->limit ? found : window->limit;
	segment_skip(decoder->segment, until);
	if (until == found)
		decoder->state = PT_OFF;
}

static void handle_bad_packet(struct pt_decoder *decoder, const uint8_t *at)
{
	struct window *window = &decoder->segment->window;
	uint64_t position = window_position(window, at);

	window->at = at;
	give_up(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, PT_SEEKING);
	decoder->in_psb = false;
	/* A packet that was misread may have swallowed the start of a PSB. */
	window->at -= MIN(position - (decoder->psb_position + 1), PSB_SIZE);
}

/* ---- Control flow ---- */

static void handle_tnt(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct cursor *cursor = &pt_walker(decoder)->cursor;

	decoder->expectation = EXPECT_BRANCH;
	if (packet->size > 1)
		decoder->max_deferred_bits = LONG_TNT_BITS;
	if (cursor->bit_count + packet->count > 63)
		pt_catch_up(decoder, false);
	if (decoder->state == PT_FOLLOWING)
		cursor_add_bits(cursor, packet->value, packet->count);
	else if (decoder->state == PT_OFF)
		give_up(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, PT_LOST);
	decoder->bits_were_dropped = true;
}

static void handle_tip(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct walker *walker = pt_walker(decoder);

	if (decoder->state == PT_FOLLOWING && decoder->expectation != EXPECT_EVENT_TARGET &&
	    pt_check_walk(decoder, walker_run_to_branch(walker)))
		pt_check_walk(decoder, pt_check_deferred(decoder, walker->cursor.bit_count));
	if (decoder->state == PT_OFF || !packet->has_ip) {
		give_up(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, PT_LOST);
		return;
	}
	if (decoder->state == PT_LOST) {
		if (decoder->bits_were_dropped && pt_defers_tips(decoder))
			return;
		pt_choose_thread(decoder, decoder->segment->window.at);
	}
	follow_from(decoder, packet->value);
}

static void handle_fup(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct walker *walker = pt_walker(decoder);
	enum auxflow_kind kind = decoder->aborting ? AUXFLOW_KIND_ABORT : AUXFLOW_KIND_INTERRUPT;
	bool is_status = decoder->expectation == EXPECT_STATUS_FUP;

	decoder->aborting = false;
	decoder->expectation = EXPECT_BRANCH;
	if (is_status || !packet->has_ip || decoder->state == PT_OFF)
		return;
	if (decoder->state == PT_FOLLOWING && pt_fup_may_be_stray(decoder, packet->value)) {
		hand_over(decoder);
	} else if (pt_catch_up(decoder, false) &&
		   pt_check_walk(decoder,
				 walker_run_until(walker, packet->value, AUXFLOW_KIND_NONE))) {
		tell_event(decoder, packet->value, kind);
		decoder->expectation = EXPECT_EVENT_TARGET;
	} else if (decoder->after_overflow) {
		pt_choose_thread(decoder, decoder->segment->window.at);
		follow_from(decoder, packet->value);
	} else {
		decoder->bits_were_dropped = false; /* an event flushes them, so its TIP is sound */
	}
}

static void handle_enable(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct segment *segment = decoder->segment;
	struct cursor *cursor = &pt_walker(decoder)->cursor;
	/* Many CPUs put a FUP in a PSB+ just before tracing comes on (BDM70). */
	bool has_moved = cursor->bit_count || cursor->instructions != decoder->instructions_at_psb;

	if ((decoder->state == PT_FOLLOWING && has_moved) || !packet->has_ip)
		give_up(decoder, AUXFLOW_CAUSE_CUT_SHORT, GAP_DECODED, PT_LOST);
	if (!packet->has_ip)
		return;
	walker_leave(pt_walker(decoder));
	pt_choose_thread(decoder, segment->window.at);
	if (!decoder->in_guest && decoder->clock.capture->pt.branches)
		tell_event(decoder, 0, AUXFLOW_KIND_BEGIN);
	follow_from(decoder, packet->value);
}

static enum walk_result run_to_exit(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct walker *walker = pt_walker(decoder);

	if (packet->has_ip)
		return walker_run_out(walker, packet->value);

	uint64_t cr3_exit = pt_cr3_exit(decoder);

	if (cr3_exit)
		return walker_run_until(walker, cr3_exit, AUXFLOW_KIND_NONE);

	enum walk_result result = walker_run_to_branch(walker);

	if (result != WALK_OK || decoder->clock.capture->pt.address_filters)
		return result;
	/* With no filter, only a change of privilege ends tracing: a near branch cannot. */
	const struct node *branch = &walker->bench->tally.hand.graph->nodes[walker->cursor.place];

	return branch->control == CONTROL_INDIRECT_JUMP ? WALK_OK : WALK_CONTRADICTION;
}

static void handle_disable(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct walker *walker = pt_walker(decoder);

	if (decoder->expectation != EXPECT_EVENT_TARGET && pt_catch_up(decoder, false)) {
		if (!packet->has_ip && pt_exit_is_unknown(decoder))
			give_up(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, PT_LOST);
		else
			pt_check_walk(decoder, run_to_exit(decoder, packet));
	}
	if (decoder->state == PT_FOLLOWING) {
		pt_time_passed(decoder);
		if (packet->has_ip)
			walker_arrive(walker, packet->value);
	}
	pt_report_cycles(decoder);
	walker_leave(walker);
	segment_resume(decoder->segment);
	decoder->state = PT_OFF;
	decoder->expectation = EXPECT_BRANCH;
}

static void handle_overflow(struct pt_decoder *decoder)
{
	decoder->in_psb = false;
	give_up(decoder, AUXFLOW_CAUSE_OVERFLOW, GAP_RECORDED, PT_LOST);
	decoder->after_overflow = !pt_has_erratum(decoder, STRAY_FUP_AFTER_OVERFLOW);
}

static void handle_transaction(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	if (decoder->in_psb || decoder->state == PT_OFF)
		return;
	decoder->aborting = packet->value & TSX_ABORT;
	/* An overflow can lack a FUP of its own (SKD010), and then this one says where flow
	 * resumes. */
	if (!decoder->aborting && !decoder->after_overflow)
		decoder->expectation = EXPECT_STATUS_FUP;
	else if (decoder->aborting && pt_has_erratum(decoder, WRONG_TARGET_BEFORE_ABORT))
		hand_over(decoder);
}

static void handle_status(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	static const enum isa modes[] = { ISA_X86_16, ISA_X86_64, ISA_X86_32, ISA_X86_64 };
	bool announces_fup = packet->has_ip;

	if (packet->type == PT_MODE_EXEC) {
		decoder->next_isa = modes[packet->value & 3];
		announces_fup = true; /* if a FUP comes next, it only says where the mode changed */
	} else if (packet->type == PT_PIP) {
		decoder->in_guest = packet->value & 1;
		if (!decoder->in_psb && decoder->expectation == EXPECT_BRANCH)
			pt_note_cr3_write(decoder);
	}
	if (announces_fup && !decoder->in_psb && decoder->expectation == EXPECT_BRANCH)
		decoder->expectation = EXPECT_STATUS_FUP;
	if (decoder->in_guest && decoder->expectation == EXPECT_BRANCH && !decoder->in_psb)
		decoder->expectation =
			EXPECT_STATUS_FUP; /* keeps the next TIP from the inner loop */
}

static void handle_flow(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	switch (packet->type) {
	case PT_TNT:
		handle_tnt(decoder, packet);
		break;
	case PT_TIP:
		handle_tip(decoder, packet);
		break;
	case PT_FUP:
		handle_fup(decoder, packet);
		break;
	case PT_PGE:
		handle_enable(decoder, packet);
		break;
	case PT_PGD:
		handle_disable(decoder, packet);
		break;
	case PT_OVF:
		handle_overflow(decoder);
		return;
	case PT_MODE_TSX:
		handle_transaction(decoder, packet);
		return;
	default:
		handle_status(decoder, packet);
		return;
	}
	decoder->after_overflow = false;
}

static void handle_time(struct pt_decoder *decoder)
{
	if (decoder->state != PT_OFF) {
		pt_catch_up(decoder, true);
		pt_time_passed(decoder);
	}
	pt_schedule_deadline(decoder);
}

static void next_packet(struct pt_decoder *decoder)
{
	struct segment *segment = decoder->segment;
	struct window *window = &segment->window;
	const uint8_t *at = window->at;
	struct intel_packet packet = pt_read_packet(&decoder->reader, at, window->end);
	bool is_branch = packet.type >= PT_TNT && packet.type <= PT_PGD;

	if (packet.type == PT_PSB)
		start_psb(decoder);
	else if (packet.type == PT_CUT)
		give_up(decoder, segment_cut_cause(segment), GAP_IMPLIED, PT_SEEKING);
	if (segment->done)
		return;
	window->at += packet.size;
	pt_report_packet(decoder, &packet);

	if (packet.type == PT_BAD || (decoder->in_psb && is_branch)) {
		handle_bad_packet(decoder, at);
	} else if (pt_clock_update(&decoder->clock, &packet, segment->fragment->reference)) {
		handle_time(decoder);
		if (packet.type == PT_CBR)
			mark_clock_ratio(decoder, 0);
	} else if (decoder->in_psb && packet.type == PT_FUP) {
		decoder->psb_has_ip = packet.has_ip;
		decoder->psb_ip = packet.value;
	} else if (decoder->in_psb && packet.type == PT_PSBEND) {
		end_psb(decoder);
	} else {
		handle_flow(decoder, &packet);
	}
}

/* ---- The backend ---- */

static void start_run(struct segment *segment)
{
	struct pt_decoder *decoder = (struct pt_decoder *)segment->state;
	const struct capture *capture = segment->setup->flow.capture;

	decoder->segment = segment;
	decoder->clock = (struct pt_clock){ .capture = capture };
	decoder->state = PT_SEEKING;
	decoder->in_psb = decoder->after_overflow = decoder->aborting = false;
	decoder->deadline = UINT64_MAX;
	segment->tracker.walker.rules = capture->pt.return_compression ? GROUP_USES_STACK : 0;
}

static void decode(struct segment *segment)
{
	struct pt_decoder *decoder = (struct pt_decoder *)segment->state;
	const struct window *window = &segment->window;

	if (decoder->library) {
		libipt_decode(decoder);
	} else if (decoder->state == PT_SEEKING) {
		seek_psb(decoder);
	} else {
		if (decoder->state == PT_FOLLOWING && decoder->expectation == EXPECT_BRANCH &&
		    !decoder->reader.block_item_size && !decoder->reports.waiting.type)
			pt_inner_loop(decoder);
		if (window->at < window->limit)
			next_packet(decoder);
	}
}

static void tell_proven_flow(struct segment *segment)
{
	struct pt_decoder *decoder = (struct pt_decoder *)segment->state;

	if (!decoder->library && pt_catch_up(decoder, true))
		pt_time_passed(decoder);
}

static void deinit(struct segment *segment)
{
	libipt_destroy(((struct pt_decoder *)segment->state)->library);
}

const struct backend pt_backend = { .state_size = sizeof(struct pt_decoder),
				    .start_run = start_run,
				    .decode = decode,
				    .catch_up = tell_proven_flow,
				    .end_run = tell_proven_flow,
				    .deinit = deinit };
