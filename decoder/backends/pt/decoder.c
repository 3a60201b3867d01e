#include "decoder/backends/pt/decoder.h"

#include "decoder/backends/pt/cr3_filter.h"
#include "decoder/backends/pt/errata.h"
#include "decoder/backends/pt/libipt_engine.h"

/* ---- Sync points ---- */

/* Every change of mode has a packet, so the two can differ only if one of them is damaged. */
static bool is_in_other_mode(struct pt_decoder *decoder, const struct psb_statement *stated)
{
	return stated->has_isa && stated->isa != pt_walker(decoder)->isa &&
	       stated->isa != decoder->next_isa;
}

/* The PSB ahead states where the flow is. All since the last packet ran straight to there. */
static void run_to_psb(struct pt_decoder *decoder, struct psb_statement stated)
{
	if (!pt_catch_up(decoder, false))
		return;

	if (!stated.has_ip && stated.is_whole)
		pt_give_up(decoder, AUXFLOW_CAUSE_CUT_SHORT, GAP_DECODED, PT_OFF);
	else if (stated.has_ip && decoder->expectation == EXPECT_EVENT_TARGET)
		walker_arrive(pt_walker(decoder), stated.ip);
	else if (is_in_other_mode(decoder, &stated))
		pt_give_up(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, PT_OFF);
	else if (stated.has_ip)
		pt_run_until(decoder, stated.ip);
}

/* A guest has its own TSC, and in the middle of a switch the time does not tell the thread. */
static bool needs_earlier_trace(struct pt_decoder *decoder, struct psb_statement stated)
{
	struct unit_decoder *unit = decoder->unit;

	return !unit->window.stream->track->is_open &&
	       (stated.in_guest ||
		(stated.has_ip && decoder->clock.capture->traces_kernel &&
		 unit_is_switching(unit, pt_psb_time(decoder, unit->window.at))));
}

/* Nothing carries over a PSB that may start a unit, so that it does not matter which of them do. */
static void start_psb(struct pt_decoder *decoder)
{
	struct unit_decoder *unit = decoder->unit;
	uint64_t position = unit_position(unit);
	struct psb_statement stated = pt_peek_psb(&unit->window, unit->window.at);
	bool carries_over = needs_earlier_trace(decoder, stated);

	run_to_psb(decoder, stated);
	pt_report_cycles(decoder);
	walker_leave(pt_walker(decoder));
	builder_end_span(&unit->builder);
	if (!carries_over && !unit_claim(unit, position))
		return;
	unit_resume(unit);
	unit_see_sync(unit, position, !carries_over);
	if (!carries_over)
		unit->thread.slices.first = NULL;
	if (!stated.in_guest)
		decoder->clock = (struct pt_clock){ .capture = decoder->clock.capture };
	decoder->next_psb_time = 0;
	decoder->instructions_at_psb = pt_walker(decoder)->cursor.instructions;
	decoder->state = unit_owns_bytes(unit) ? PT_OFF : PT_SEEKING;
	decoder->expectation = EXPECT_BRANCH;
	decoder->next_isa = ISA_X86_64;
	decoder->in_psb = true;
	decoder->in_guest = stated.in_guest;
	decoder->psb_has_ip = decoder->gap_since_psb = false;
	decoder->events_since_psb = 0;
	decoder->reports = (struct pt_reports){ 0 };
	decoder->max_deferred_bits = SHORT_TNT_BITS;
	pt_forget_calls(decoder, AUXFLOW_CAUSE_WRONG_CODE);
}

static void mark_clock_ratio(struct pt_decoder *decoder, uint64_t ip)
{
	if (decoder->clock.ratio && !decoder->in_psb)
		builder_mark(&decoder->unit->builder, MARK_CLOCK_RATIO, ip, decoder->clock.ratio);
}

static void mark_psb(struct pt_decoder *decoder, uint64_t ip)
{
	const struct window *window = &decoder->unit->window;
	uint64_t offset;
	uint32_t block = window_locate(window, decoder->unit->window.sync, &offset);

	builder_mark(&decoder->unit->builder, MARK_SYNC, ip,
		     block_ring_offset(window->stream->track, block, offset));
	mark_clock_ratio(decoder, ip);
}

static void end_psb(struct pt_decoder *decoder)
{
	struct span_builder *builder = &decoder->unit->builder;
	uint64_t ip = decoder->psb_has_ip ? decoder->psb_ip : 0;

	decoder->in_psb = false;
	if (decoder->psb_has_ip || builder->setup->marks)
		pt_choose_thread(decoder, ip);
	if (builder->setup->marks)
		mark_psb(decoder, ip);
	if (decoder->unit->setup->engine == AUXFLOW_ENGINE_LIBRARY &&
	    !(ip && decoder->unit->thread.is_undecided))
		pt_hand_over(decoder);
	else if (decoder->psb_has_ip)
		pt_follow_from(decoder, decoder->psb_ip);
}

static void seek_psb(struct pt_decoder *decoder)
{
	struct window *window = &decoder->unit->window;
	const uint8_t *found =
		pt_find_psb(window->at, MIN(window->limit + (size_t)2 * PSB_SIZE, window->end));
	const uint8_t *until = found && found < window->limit ? found : window->limit;
	unit_skip(decoder->unit, until, 0);
	if (until == found)
		decoder->state = PT_OFF;
}

static void handle_bad_packet(struct pt_decoder *decoder, const uint8_t *at)
{
	struct window *window = &decoder->unit->window;

	window_seek(window, at);
	pt_give_up(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, PT_SEEKING);
	decoder->in_psb = false;
	/* A packet that was misread may have swallowed the start of a PSB. */
	window_step_back(window, PSB_SIZE);
}

/* ---- Packets ---- */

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
	struct unit_decoder *unit = decoder->unit;
	struct window *window = &unit->window;
	const uint8_t *at = window->at;
	struct intel_packet packet = pt_read_packet(&decoder->reader, at, window->end);
	bool is_branch = packet.type >= PT_TNT && packet.type <= PT_PGD;

	if (packet.type == PT_PSB)
		start_psb(decoder);
	else if (packet.type == PT_CUT)
		pt_give_up(decoder, unit_cut_cause(unit), GAP_IMPLIED, PT_SEEKING);
	if (unit->state == UNIT_DONE)
		return;
	window_skip(window, packet.size);
	pt_report_packet(decoder, &packet);

	if (packet.type == PT_BAD || (decoder->in_psb && is_branch)) {
		handle_bad_packet(decoder, at);
	} else if (decoder->in_guest && (packet.type == PT_TSC || packet.type == PT_TMA)) {
		return;
	} else if (pt_clock_update(&decoder->clock, &packet, unit->fragment->reference)) {
		handle_time(decoder);
		if (packet.type == PT_CBR)
			mark_clock_ratio(decoder, 0);
	} else if (decoder->in_psb && packet.type == PT_FUP) {
		decoder->psb_has_ip = packet.has_ip;
		decoder->psb_ip = packet.value;
	} else if (decoder->in_psb && packet.type == PT_PSBEND) {
		end_psb(decoder);
	} else {
		pt_handle_flow(decoder, &packet);
	}
}

/* ---- The backend ---- */

static void start_sequence(struct unit_decoder *unit)
{
	struct pt_decoder *decoder = (struct pt_decoder *)unit->backend_state;
	const struct capture *capture = unit->setup->flow.capture;

	decoder->unit = unit;
	decoder->clock = (struct pt_clock){ .capture = capture };
	decoder->state = PT_SEEKING;
	decoder->in_psb = decoder->after_overflow = decoder->aborting = false;
	decoder->deadline = UINT64_MAX;
	decoder->next_psb_time = 0;
	decoder->reader.overflow_can_cut_cyc = pt_has_erratum(decoder, OVERFLOW_INSIDE_CYC);
	if (capture->traces_kernel)
		unit_watch_for_switch(unit);
	walker_use_return_stack(pt_walker(decoder), capture->pt.return_compression);
}

static void decode(struct unit_decoder *unit)
{
	struct pt_decoder *decoder = (struct pt_decoder *)unit->backend_state;
	const struct window *window = &unit->window;

	if (decoder->library) {
		libipt_decode(decoder);
	} else if (decoder->state == PT_SEEKING) {
		seek_psb(decoder);
	} else {
		if (decoder->state == PT_FOLLOWING && decoder->expectation == EXPECT_BRANCH &&
		    !decoder->reader.block_item_size)
			pt_inner_loop(decoder);
		if (window->at < window->limit)
			next_packet(decoder);
	}
}

static void tell_proven_flow(struct unit_decoder *unit)
{
	struct pt_decoder *decoder = (struct pt_decoder *)unit->backend_state;

	if (!decoder->library && pt_catch_up(decoder, true))
		pt_time_passed(decoder);
}

static void end_sequence(struct unit_decoder *unit)
{
	struct pt_decoder *decoder = (struct pt_decoder *)unit->backend_state;

	tell_proven_flow(unit);
	if (!decoder->library)
		pt_run_cr3_writes(decoder);
}

static void deinit(struct unit_decoder *unit)
{
	libipt_destroy(((struct pt_decoder *)unit->backend_state)->library);
}

static bool has_backlog(const struct unit_decoder *unit)
{
	return ((const struct pt_decoder *)unit->backend_state)->library;
}

static void read_head(struct unit_decoder *unit)
{
	pt_defers_tips((struct pt_decoder *)unit->backend_state);
}

const struct backend pt_backend = { .state_size = sizeof(struct pt_decoder),
				    .start_sequence = start_sequence,
				    .decode = decode,
				    .catch_up = tell_proven_flow,
				    .end_sequence = end_sequence,
				    .deinit = deinit,
				    .reach_switch = pt_reach_switch,
				    .has_backlog = has_backlog,
				    .find_library_sync = pt_find_psb,
				    .read_head = read_head,
				    .head_size = (size_t)(PROBED_BLOCKS + 2) * BLOCK_SIZE };
