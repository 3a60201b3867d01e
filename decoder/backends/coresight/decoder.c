#include "decoder/backends/coresight/decoder.h"

#include "decoder/backends/coresight/opencsd_engine.h"

enum {
	CONFIG_RETURN_STACK = 1 << 12
};

/* Commits can come long after a sync point, so such a stream is not cut into units there. */
static bool speculates(const struct etm_decoder *decoder)
{
	return decoder->setup->idr8;
}

/* ---- OpenCSD ---- */

static void enter_thread_for_library(struct unit_decoder *unit, int32_t tid)
{
	struct etm_decoder *decoder = (struct etm_decoder *)unit->backend_state;

	/* OpenCSD repeats the last id that it saw for a task that has none. */
	if (decoder->stated_tid == AUXFLOW_UNKNOWN || tid != AUXFLOW_UNKNOWN)
		decoder->tid = decoder->stated_tid == AUXFLOW_UNKNOWN ? AUXFLOW_UNKNOWN : tid;
	etm_enter_thread(decoder, 0);
}

static void take_back(struct etm_decoder *decoder)
{
	if (!decoder->library)
		return;
	opencsd_finish(decoder->library);
	opencsd_destroy(decoder->library);
	decoder->library = NULL;
}

static void lose_sync(struct etm_decoder *decoder, enum auxflow_cause cause, enum gap_origin origin,
		      enum etm_sync sync)
{
	take_back(decoder);
	etm_catch_up(decoder);
	unit_gap(decoder->unit, cause, origin);
	etm_stop_following(decoder, cause);
	speculation_clear(&decoder->speculation);
	decoder->sync = sync;
	decoder->has_info = decoder->has_context = false;
	decoder->time_is_stale = true;
}

/* OpenCSD 1.3 cannot take the last packet, so it gets none up to the next A-sync. */
static void keep_from_opencsd(struct etm_decoder *decoder)
{
	decoder->crashes_opencsd = true;
	if (decoder->library)
		lose_sync(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, SYNC_SEEKING);
}

/* OpenCSD reads again from the last A-sync, and reports from the packet at @position. */
static void hand_over(struct etm_decoder *decoder, uint64_t position)
{
	struct unit_decoder *unit = decoder->unit;
	const struct speculation *speculation = &decoder->speculation;
	const uint8_t *sync = window_byte(&unit->window, decoder->unit->window.sync);

	if (sync && !decoder->crashes_opencsd)
		decoder->library = opencsd_create(
			&(struct opencsd_client){ unit, enter_thread_for_library, true });
	if (!decoder->library) {
		lose_sync(decoder, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED, SYNC_SEEKING);
		return;
	}
	etm_catch_up(decoder);
	etm_enter_thread(decoder, 0);
	unit_charge(unit, CHARGE_LIBRARY);
	opencsd_report_from(decoder->library,
			    speculation->first < speculation->queue.count
				    ? speculation->queue.items[speculation->first].position
				    : position,
			    decoder->begins);
	opencsd_feed(decoder->library, decoder->unit->window.sync, sync,
		     position - decoder->unit->window.sync);
	decoder->following = decoder->begins = decoder->counts_cycles = false;
}

static void pass_to_library(struct etm_decoder *decoder, const struct etm_packet *packet,
			    uint64_t position)
{
	int32_t tid;

	/* OpenCSD tells of the context only later, at another time and maybe turn. */
	if (packet->type == ETM_ADDRESS && decoder->follows_trace_on && !speculates(decoder)) {
		opencsd_flush(decoder->library);
		decoder->tid = decoder->stated_tid;
		etm_enter_thread(decoder, packet->address);
		opencsd_drop_stale_code(decoder->library);
	}

	if (packet->type == ETM_ADDRESS)
		opencsd_note_address(decoder->library, position);
	else if (packet->type != ETM_ATOMS && packet->type != ETM_PADDING)
		opencsd_flush(decoder->library);
	/* Older versions take these for errors. */
	if (packet->type != ETM_PADDING && packet->type != ETM_INSTRUMENTATION)
		opencsd_feed(decoder->library, position,
			     window_byte(&decoder->unit->window, position), packet->size);
	if (packet->type == ETM_TIMESTAMP)
		etm_set_time(decoder, packet->value);
	if (packet->type == ETM_TRACE_ON || packet->type == ETM_INFO ||
	    (etm_packet_tid(decoder->setup, packet, &tid) && tid != decoder->tid))
		decoder->time_is_stale = true;
}

static bool needs_library(const struct etm_decoder *decoder, const struct etm_packet *packet)
{
	return decoder->unit->setup->engine == AUXFLOW_ENGINE_LIBRARY &&
	       (packet->has_address || packet->atom_count) && unit_owns_bytes(decoder->unit) &&
	       decoder->has_info && (decoder->has_context || packet->has_context);
}

/* ---- Sync points ---- */

static void seek_sync(struct etm_decoder *decoder)
{
	struct window *window = &decoder->unit->window;
	const uint8_t *found =
		etm_find_sync(window->at, MIN(window->limit + ETM_SYNC_SIZE - 1, window->end));

	unit_skip(decoder->unit, found ? found : window->limit, ETM_IGNORE);
	if (found)
		decoder->sync = SYNC_NEEDS_INFO;
}

static void see_sync(struct etm_decoder *decoder, uint64_t position)
{
	struct unit_decoder *unit = decoder->unit;

	decoder->sync = SYNC_NEEDS_INFO;
	decoder->crashes_opencsd = false;
	unit_see_sync(unit, position, !speculates(decoder));
}

static void pass_flow(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	struct unit_decoder *unit = decoder->unit;
	bool continues = decoder->unit->window.sync < unit->window.unit_end;

	decoder->sync = SYNC_DONE;
	if (speculates(decoder))
		return;
	if (decoder->library && continues) {
		opencsd_flush(decoder->library);
	} else if (decoder->library) {
		take_back(decoder);
		if (!decoder->saw_trace_on)
			walker_arrive(etm_walker(decoder), packet->address);
	} else {
		etm_finish_at(decoder, packet->address);
	}
	etm_report_cycles(decoder);
	unit_claim(unit, decoder->unit->window.sync);
}

static void track_sync(struct etm_decoder *decoder, const struct etm_packet *packet,
		       uint64_t position)
{
	if (packet->type == ETM_INFO)
		decoder->stated_tid = AUXFLOW_UNKNOWN;
	etm_packet_tid(decoder->setup, packet, &decoder->stated_tid);

	if (packet->type == ETM_SYNC) {
		see_sync(decoder, position);
	} else if (packet->type == ETM_INFO) {
		decoder->has_info = true;
		if (decoder->sync != SYNC_DONE)
			decoder->sync = SYNC_NEEDS_CONTEXT;
	}
	if (decoder->sync == SYNC_NEEDS_CONTEXT && packet->has_context)
		decoder->sync = SYNC_NEEDS_ADDRESS;
	if (decoder->sync == SYNC_NEEDS_ADDRESS && packet->type == ETM_ADDRESS)
		pass_flow(decoder, packet);
	decoder->follows_trace_on = decoder->saw_trace_on;
	if (packet->type == ETM_TRACE_ON || packet->type == ETM_ADDRESS)
		decoder->saw_trace_on = packet->type == ETM_TRACE_ON;
}

/* ---- Packets ---- */

static void speculate(struct etm_decoder *decoder, struct element element)
{
	struct speculation *speculation = &decoder->speculation;

	if (element.packet.type == ETM_DISCARD)
		speculation_clear(speculation);

	enum speculation_result result = speculation_add(speculation, decoder->setup, element);

	worker_check(decoder->unit->worker, result != SPECULATION_NO_MEMORY);
	if (result > SPECULATION_REACHED_FAR)
		lose_sync(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, SYNC_SEEKING);
	else if (result == SPECULATION_REACHED_FAR)
		keep_from_opencsd(decoder);
	/* Beside OpenCSD, which has its own queue, ours only checks what it is given. */
	while (speculation_take(speculation, decoder->setup, &element))
		if (!decoder->library)
			etm_apply(decoder, &element.packet);
}

static void handle_bad_packet(struct etm_decoder *decoder, uint64_t position)
{
	struct window *window = &decoder->unit->window;

	window_seek(window, window_byte(window, position));
	lose_sync(decoder, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED, SYNC_SEEKING);
	/* A packet that was misread may have swallowed the start of an A-sync. */
	window_step_back(window, ETM_SYNC_SIZE);
}

/*
 * OpenCSD 1.3 waits for the address of any exception but ETE's reset, and crashes if a commit
 * comes. It also walks towards the address of a tail-chained one, through code that never ran.
 */
static bool misleads_opencsd(const struct etm_decoder *decoder, const struct etm_packet *packet)
{
	if (packet->type == ETM_EXCEPTION)
		return etm_is_return_value(decoder, packet->address);
	return packet->type == ETM_RESET && !packet->has_address &&
	       (packet->value || decoder->setup->protocol != PROTOCOL_ETE);
}

static void next_packet(struct etm_decoder *decoder)
{
	struct unit_decoder *unit = decoder->unit;
	struct window *window = &unit->window;
	uint64_t position = unit_position(unit);
	struct etm_packet packet = etm_read_packet(&decoder->reader, window->at, window->end);

	if (packet.type == ETM_CANCEL && !speculates(decoder))
		packet = (struct etm_packet){ .type = ETM_BAD, .size = packet.size };
	track_sync(decoder, &packet, position);
	if (unit->state == UNIT_DONE)
		return;
	if (packet.type == ETM_CUT)
		lose_sync(decoder, unit_cut_cause(unit), GAP_IMPLIED, SYNC_SEEKING);
	else if (packet.type == ETM_OVERFLOW)
		lose_sync(decoder, AUXFLOW_CAUSE_OVERFLOW, GAP_RECORDED, SYNC_NEEDS_INFO);
	if (misleads_opencsd(decoder, &packet))
		keep_from_opencsd(decoder);
	window_skip(window, packet.size);
	if (packet.type == ETM_BAD)
		handle_bad_packet(decoder, position);
	else if (!decoder->library && needs_library(decoder, &packet))
		hand_over(decoder, position);

	if (decoder->sync == SYNC_SEEKING || packet.type == ETM_OVERFLOW)
		return;
	if (speculates(decoder))
		speculate(decoder, (struct element){ packet, position });
	if (decoder->library)
		pass_to_library(decoder, &packet, position);
	else if (!speculates(decoder))
		etm_apply(decoder, &packet);
}

/* ---- The backend ---- */

static void start_sequence(struct unit_decoder *unit)
{
	struct etm_decoder *decoder = (struct etm_decoder *)unit->backend_state;
	const struct etm_setup *setup = unit->window.stream->etm;

	speculation_clear(&decoder->speculation);
	*decoder = (struct etm_decoder){ .unit = unit,
					 .setup = setup,
					 .reader.setup = setup,
					 .speculation = decoder->speculation,
					 .stack_lost_to = AUXFLOW_CAUSE_WRONG_CODE,
					 .tid = AUXFLOW_UNKNOWN,
					 .stated_tid = AUXFLOW_UNKNOWN,
					 .time_is_stale = true };
	walker_use_return_stack(&unit->builder.walker, setup->configr & CONFIG_RETURN_STACK);
	walker_set_isa(&unit->builder.walker, etm_isa(setup, true));
}

/* The inner loops for A64 would take a T32 address that is repeated for an odd one. */
static bool may_repeat_thumb(struct etm_decoder *decoder)
{
	const uint64_t *history = decoder->reader.history;

	return (history[0] | history[1] | history[2]) & 1 &&
	       !isa_is_aarch32(etm_walker(decoder)->isa);
}

static void decode(struct unit_decoder *unit)
{
	struct etm_decoder *decoder = (struct etm_decoder *)unit->backend_state;

	if (decoder->sync == SYNC_SEEKING) {
		seek_sync(decoder);
		return;
	}
	if (decoder->following && decoder->sync != SYNC_NEEDS_ADDRESS &&
	    !decoder->expects_address && !decoder->stack_restarts && !decoder->has_pending_q &&
	    !speculates(decoder) && !may_repeat_thumb(decoder))
		etm_inner_loop(decoder);
	if (unit->window.at < unit->window.limit)
		next_packet(decoder);
}

static void catch_up(struct unit_decoder *unit)
{
	struct etm_decoder *decoder = (struct etm_decoder *)unit->backend_state;

	if (decoder->library)
		opencsd_flush(decoder->library);
	etm_catch_up(decoder);
}

static void end_sequence(struct unit_decoder *unit)
{
	struct etm_decoder *decoder = (struct etm_decoder *)unit->backend_state;

	take_back(decoder);
	etm_catch_up(decoder);
	etm_report_cycles(decoder);
}

static void deinit(struct unit_decoder *unit)
{
	struct etm_decoder *decoder = (struct etm_decoder *)unit->backend_state;

	opencsd_destroy(decoder->library);
	vec_free(&decoder->speculation.queue);
}

static const char *library_faults(const struct stream *stream)
{
	return stream->etm->protocol == PROTOCOL_ETE
		       ? ". OpenCSD before 1.8 is known to misread Q elements, commits in cycle "
			 "counts and the newest branch instructions"
		       : "";
}

const struct backend etm4_backend = { .state_size = sizeof(struct etm_decoder),
				      .start_sequence = start_sequence,
				      .decode = decode,
				      .catch_up = catch_up,
				      .end_sequence = end_sequence,
				      .deinit = deinit,
				      .reach_switch = etm_reach_switch,
				      .library_faults = library_faults };
