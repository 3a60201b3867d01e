/* What each PT packet means for the walk through the code. */
#include "decoder/backends/pt/cr3_filter.h"
#include "decoder/backends/pt/decoder.h"
#include "decoder/backends/pt/errata.h"
#include "decoder/backends/pt/libipt_engine.h"

void pt_forget_calls(struct pt_decoder *decoder, enum auxflow_cause cause)
{
	walker_forget_calls(pt_walker(decoder));
	decoder->stack_lost_to = cause;
}

static void lose_flow(struct pt_decoder *decoder, enum auxflow_cause cause, enum pt_state state)
{
	decoder->state = state;
	decoder->expectation = EXPECT_BRANCH;
	decoder->gap_since_psb = decoder->bits_were_dropped = true;
	pt_forget_calls(decoder, cause);
}

bool pt_check_walk(struct pt_decoder *decoder, enum walk_result result)
{
	if (result == WALK_OK)
		return true;
	decoder->contradictions += result == WALK_CONTRADICTION || result == WALK_NEEDS_TARGET;
	lose_flow(decoder, unit_walk_failed(decoder->unit, result, decoder->stack_lost_to),
		  PT_LOST);
	return false;
}

bool pt_run_until(struct pt_decoder *decoder, uint64_t ip)
{
	struct walker *walker = pt_walker(decoder);
	struct walk_cursor start = walker->cursor;
	enum walk_result result = walker_run_until(walker, ip, AUXFLOW_KIND_NONE);

	/* The flow got to @ip, which is not on the way to the missing code: so all that way ran. */
	if (result == WALK_UNREADABLE) {
		uint64_t missing = walker_address(walker);

		walker_rewind(walker, start);
		walker_run_until(walker, missing, AUXFLOW_KIND_NONE);
	}
	return pt_check_walk(decoder, result);
}

bool pt_catch_up(struct pt_decoder *decoder, bool tip_may_follow)
{
	if (decoder->state != PT_FOLLOWING)
		return false;

	enum walk_result result = walker_flush(pt_walker(decoder));

	return (result == WALK_NEEDS_TARGET && tip_may_follow) || pt_check_walk(decoder, result);
}

void pt_give_up(struct pt_decoder *decoder, enum auxflow_cause cause, enum gap_origin origin,
		enum pt_state state)
{
	if (pt_catch_up(decoder, true))
		pt_time_passed(decoder);
	unit_gap(decoder->unit, cause, origin);
	lose_flow(decoder, cause, state);
}

void pt_hand_over(struct pt_decoder *decoder)
{
	pt_catch_up(decoder, true);
	/* After a gap, libipt would not get as far as this. */
	if (decoder->gap_since_psb || !libipt_take_over(decoder))
		pt_give_up(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, PT_SEEKING);
}

static void tell_event(struct pt_decoder *decoder, uint64_t ip, enum auxflow_kind kind)
{
	builder_event(&decoder->unit->builder, ip, kind);
	decoder->events_since_psb++;
}

void pt_follow_from(struct pt_decoder *decoder, uint64_t ip)
{
	struct unit_decoder *unit = decoder->unit;

	decoder->expectation = EXPECT_BRANCH;
	if (decoder->in_guest || !decoder->clock.capture->pt.branches) {
		pt_give_up(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, PT_LOST);
		return;
	}
	if (unit_lacks_thread(unit)) {
		lose_flow(decoder, AUXFLOW_CAUSE_AMBIGUOUS_THREAD, PT_LOST);
		return;
	}
	withdrawals_note_address(unit, decoder->state != PT_FOLLOWING);
	if (decoder->state != PT_FOLLOWING) {
		unit_resume(unit);
		pt_start_cycles(decoder);
	}
	decoder->state = PT_FOLLOWING;
	walker_set_isa(pt_walker(decoder), decoder->next_isa);
	walker_arrive(pt_walker(decoder), ip);
	if (decoder->next_isa == ISA_X86_16)
		pt_hand_over(decoder);
}

void pt_reach(struct pt_decoder *decoder, uint64_t ip)
{
	if (!ip)
		return;
	if (pt_catch_up(decoder, true) && pt_knows_place(decoder))
		pt_run_until(decoder, ip);
	/* libipt, which 16-bit code needs, does not start after a gap. */
	if (decoder->state != PT_LOST || decoder->in_guest ||
	    !decoder->clock.capture->pt.branches || decoder->next_isa == ISA_X86_16)
		return;
	pt_choose_thread(decoder, ip);
	pt_follow_from(decoder, ip);
}

/* ---- Packets ---- */

static void handle_tnt(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	decoder->expectation = EXPECT_BRANCH;
	if (packet->size > 1)
		decoder->max_deferred_bits = LONG_TNT_BITS;
	if (!walker_has_room(pt_walker(decoder), packet->count))
		pt_catch_up(decoder, false);
	if (decoder->state == PT_FOLLOWING)
		walker_add_bits(pt_walker(decoder), packet->value, packet->count);
	else if (decoder->state == PT_OFF && decoder->unit->window.at == decoder->unit->window.end)
		/* A stray last byte is where the buffer was cut, as in lldb's tests. */
		pt_give_up(decoder, unit_cut_cause(decoder->unit), GAP_IMPLIED, PT_LOST);
	else if (decoder->state == PT_OFF)
		pt_give_up(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, PT_LOST);
	decoder->bits_were_dropped = true;
}

static void handle_tip(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct walker *walker = pt_walker(decoder);

	if (decoder->state == PT_FOLLOWING && decoder->expectation != EXPECT_EVENT_TARGET &&
	    pt_check_walk(decoder, walker_run_to_branch(walker)) && walker->cursor.bit_count) {
		decoder->deferred_tips++;
		if (walker->cursor.bit_count > decoder->max_deferred_bits)
			pt_check_walk(decoder, WALK_CONTRADICTION);
	}
	if (decoder->state == PT_OFF || !packet->has_ip) {
		pt_give_up(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, PT_LOST);
		return;
	}
	if (decoder->state == PT_LOST) {
		if (decoder->bits_were_dropped && pt_defers_tips(decoder))
			return;
		pt_choose_thread(decoder, packet->value);
	}
	pt_follow_from(decoder, packet->value);
}

static void handle_fup(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	enum auxflow_kind kind = decoder->aborting ? AUXFLOW_KIND_ABORT : AUXFLOW_KIND_INTERRUPT;
	bool is_status = decoder->expectation == EXPECT_STATUS_FUP;

	decoder->aborting = false;
	decoder->expectation = EXPECT_BRANCH;
	if (is_status || !packet->has_ip || decoder->state == PT_OFF)
		return;
	if (decoder->state == PT_FOLLOWING && pt_fup_may_be_stray(decoder, packet->value)) {
		pt_hand_over(decoder);
	} else if (pt_catch_up(decoder, false) && pt_run_until(decoder, packet->value)) {
		tell_event(decoder, packet->value, kind);
		decoder->expectation = EXPECT_EVENT_TARGET;
	} else if (decoder->after_overflow) {
		pt_choose_thread(decoder, packet->value);
		pt_follow_from(decoder, packet->value);
	} else {
		decoder->bits_were_dropped = false; /* an event flushes them, so its TIP is sound */
	}
}

bool pt_come_on(struct pt_decoder *decoder, uint64_t ip)
{
	struct unit_decoder *unit = decoder->unit;

	walker_leave(pt_walker(decoder));
	decoder->state = PT_OFF;
	pt_forget_thread(decoder);
	pt_choose_thread(decoder, ip);
	if (decoder->in_guest || !decoder->clock.capture->pt.branches || unit->thread.is_undecided)
		return false;
	unit_return(unit, ip, pt_latest_time(decoder));
	return true;
}

void pt_go_off(struct pt_decoder *decoder, enum edge_type type, uint64_t address)
{
	/* Under a filter, untraced code runs in between. 32-bit calls return to the vDSO. */
	if (decoder->clock.capture->pt.address_filters ||
	    (type == EDGE_SYSCALL && pt_walker(decoder)->isa != ISA_X86_64))
		type = EDGE_UNKNOWN;
	unit_exit(decoder->unit, type, type ? address : 0);
}

static void handle_enable(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	const struct walk_cursor *cursor = &pt_walker(decoder)->cursor;
	/* Many CPUs put a FUP in a PSB+ just before tracing comes on (BDM70). */
	bool has_moved = cursor->bit_count || cursor->instructions != decoder->instructions_at_psb;

	if ((decoder->state == PT_FOLLOWING && has_moved) || !packet->has_ip)
		pt_give_up(decoder, AUXFLOW_CAUSE_CUT_SHORT, GAP_DECODED, PT_LOST);
	if (!packet->has_ip)
		return;
	if (pt_come_on(decoder, packet->value))
		tell_event(decoder, 0, AUXFLOW_KIND_BEGIN);
	pt_follow_from(decoder, packet->value);
}

static enum walk_result leave_by_condition(struct pt_decoder *decoder, struct way_ahead way)
{
	uint64_t start = way.last_instruction + way.last->last_size - way.last->size;
	uint64_t next = start + way.last->size;

	return walker_run_out(
		pt_walker(decoder),
		pt_leaves_filter(decoder, start, next) &&
				!pt_leaves_filter(decoder, start,
						  start + (uint64_t)node_reach(way.last, true))
			? next
			: start + (uint64_t)node_reach(way.last, true));
}

static enum walk_result run_to_exit(struct pt_decoder *decoder, struct filter_exit exit)
{
	struct walker *walker = pt_walker(decoder);

	if (exit.has_target)
		return walker_run_out(walker, exit.target);

	uint64_t cr3_exit = pt_cr3_exit(decoder);

	if (cr3_exit)
		return walker_run_until(walker, cr3_exit, AUXFLOW_KIND_NONE);

	/* A conditional branch that leaves the filter's range has neither a bit nor an address. */
	if (decoder->clock.capture->pt.address_filters) {
		struct way_ahead way = pt_look_ahead(walker, NULL, 0);

		if (way.last->control == CONTROL_CONDITIONAL)
			return leave_by_condition(decoder, way);
	}

	enum walk_result result = walker_run_to_branch(walker);

	if (result != WALK_OK || decoder->clock.capture->pt.address_filters)
		return result;
	/* With no filter, only a change of privilege ends tracing: a near branch cannot. */
	const struct node *branch = &walker->worker->graph->nodes[walker->cursor.place];

	return branch->control == CONTROL_INDIRECT_JUMP ? WALK_OK : WALK_CONTRADICTION;
}

static void handle_disable(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	struct walker *walker = pt_walker(decoder);
	struct filter_exit exit = { .target = packet->value, .has_target = packet->has_ip };
	enum edge_type type = EDGE_UNKNOWN;
	uint64_t address = 0;

	if (decoder->expectation != EXPECT_EVENT_TARGET && pt_catch_up(decoder, false)) {
		if (!packet->has_ip)
			exit = pt_find_filter_exit(decoder);
		if (exit.is_unknown)
			pt_give_up(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, PT_LOST);
		else
			pt_check_walk(decoder, run_to_exit(decoder, exit));
	}
	if (decoder->state == PT_FOLLOWING) {
		if (decoder->expectation == EXPECT_EVENT_TARGET) {
			type = EDGE_TRAP;
			address = walker_address(walker);
		} else if (!exit.has_target && !decoder->clock.capture->pt.address_filters &&
			   !decoder->clock.capture->traces_kernel) {
			const struct node *branch =
				&walker->worker->graph->nodes[walker->cursor.place];

			type = branch->kind == AUXFLOW_KIND_SYSCALL ? EDGE_SYSCALL : EDGE_UNKNOWN;
			address = walker_address(walker) + branch->size;
		}
		pt_time_passed(decoder);
		if (exit.has_target)
			walker_arrive(walker, exit.target);
	}
	pt_report_cycles(decoder);
	pt_go_off(decoder, type, address);
	walker_leave(walker);
	unit_resume(decoder->unit);
	decoder->state = PT_OFF;
	decoder->expectation = EXPECT_BRANCH;
}

static void handle_overflow(struct pt_decoder *decoder)
{
	decoder->in_psb = false;
	pt_give_up(decoder, AUXFLOW_CAUSE_OVERFLOW, GAP_RECORDED, PT_LOST);
	decoder->after_overflow = !pt_has_erratum(decoder, STRAY_FUP_AFTER_OVERFLOW);
}

static void handle_transaction(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	if (decoder->in_psb || decoder->state == PT_OFF)
		return;
	decoder->aborting = packet->value & TSX_ABORT;
	if (!decoder->aborting)
		decoder->expectation = EXPECT_STATUS_FUP;
	else if (pt_has_erratum(decoder, WRONG_TARGET_BEFORE_ABORT))
		pt_hand_over(decoder);
}

static void handle_status(struct pt_decoder *decoder, const struct intel_packet *packet)
{
	bool announces_fup = packet->has_ip;

	if (packet->type == PT_MODE_EXEC) {
		decoder->next_isa = pt_stated_isa(packet);
		announces_fup = true; /* if a FUP comes next, it only says where the mode changed */
		if (!decoder->in_psb && decoder->expectation == EXPECT_BRANCH)
			pt_reach(decoder, pt_peek_own_fup(decoder, packet));
	} else if (packet->type == PT_PIP) {
		decoder->in_guest = packet->value & 1;
		if (!decoder->in_psb && decoder->expectation == EXPECT_BRANCH)
			pt_note_cr3_write(decoder);
	}
	/* In a guest, this keeps the next TIP from the inner loop. */
	if ((announces_fup || decoder->in_guest) && !decoder->in_psb &&
	    decoder->expectation == EXPECT_BRANCH)
		decoder->expectation = EXPECT_STATUS_FUP;
}

void pt_handle_flow(struct pt_decoder *decoder, const struct intel_packet *packet)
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
