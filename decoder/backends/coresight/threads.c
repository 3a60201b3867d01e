/* On Arm, contexts name the thread, and timestamps follow the code that they date. */
#include "decoder/backends/coresight/decoder.h"

enum {
	CONFIG_CONTEXT_ID = 1 << 6,
	CONFIG_VMID = 1 << 7,
	CONFIG_VMID_IS_CONTEXT = 1 << 15
};
enum {
	ETM3_CONTEXT_ID_SIZE = 3 << 14
};

enum tid_field etm_tid_field(const struct etm_setup *setup)
{
	if (setup->protocol == PROTOCOL_ETM3 || setup->protocol == PROTOCOL_PTM)
		return setup->etmcr & ETM3_CONTEXT_ID_SIZE ? TID_IN_CONTEXT_ID : TID_IN_NEITHER;
	if (setup->configr & CONFIG_VMID &&
	    (setup->configr & CONFIG_VMID_IS_CONTEXT || !(setup->configr & CONFIG_CONTEXT_ID)))
		return TID_IN_VMID; /* the kernel runs at EL2 */
	return setup->configr & CONFIG_CONTEXT_ID ? TID_IN_CONTEXT_ID : TID_IN_NEITHER;
}

bool etm_packet_tid(const struct etm_setup *setup, const struct etm_packet *packet, int32_t *tid)
{
	enum tid_field field = etm_tid_field(setup);

	if (field == TID_IN_VMID && packet->has_vmid)
		*tid = (int32_t)packet->vmid;
	else if (field == TID_IN_CONTEXT_ID && packet->has_context_id)
		*tid = (int32_t)packet->context_id;
	else
		return false;
	return true;
}

void etm_set_time(struct etm_decoder *decoder, uint64_t timestamp)
{
	struct span_builder *builder = &decoder->unit->builder;

	if (!timestamp)
		return;
	decoder->time = etm_time(decoder->unit, timestamp);
	decoder->time_is_stale = false;
	if (decoder->following && decoder->time >= etm_deadline(decoder))
		etm_enter_thread(decoder, 0);
	builder_set_time(builder, decoder->time);
}

void etm_end_ticks(struct etm_decoder *decoder)
{
	if (etm_time(decoder->unit, decoder->reader.timestamp) != decoder->unit->builder.now.time)
		etm_catch_up(decoder);
	etm_set_time(decoder, decoder->reader.timestamp);
}

/* The next timestamp, if the thread still runs by then; else 0. */
static uint64_t next_timestamp(const struct etm_decoder *decoder)
{
	const struct window *window = &decoder->unit->window;
	const uint8_t *at = window->at, *horizon = window_horizon(window, at);
	struct etm_reader reader = decoder->reader;

	while (at < horizon) {
		struct etm_packet packet = etm_read_packet(&reader, at, window->end);
		int32_t tid;

		if (packet.type == ETM_TIMESTAMP)
			return packet.value;
		if (packet.type <= ETM_CUT || packet.type == ETM_TRACE_ON ||
		    packet.type == ETM_OVERFLOW ||
		    (etm_packet_tid(decoder->setup, &packet, &tid) && tid != decoder->tid))
			break;
		at += packet.size;
	}
	return 0;
}

/* A task in a PID namespace has no id in the trace or, on older kernels, one that no record has. */
static bool needs_switch_records(const struct etm_decoder *decoder, bool is_timely)
{
	const struct unit_decoder *unit = decoder->unit;

	if (decoder->tid == AUXFLOW_UNKNOWN)
		return !unit->fragment->one_thread;
	if (!is_timely || history_thread(unit->setup->flow.history, decoder->tid))
		return false;

	const struct slice *slice = unit_slices_at(unit, decoder->time).first;

	return slice && slice->begin <= decoder->time && slice->tid != AUXFLOW_UNKNOWN;
}

static void enter_slice(struct etm_decoder *decoder)
{
	struct unit_decoder *unit = decoder->unit;
	struct slice_range slices = unit->thread.slices;
	bool has_kernel = unit->setup->flow.capture->traces_kernel;

	if (!has_kernel || !slices.first || decoder->begins ||
	    decoder->time >= slices_handover(slices))
		slices = unit_slices_at(unit, decoder->time);
	unit_enter_slice(unit, slices, decoder->time, decoder->time);
	if (has_kernel && slices.first)
		unit_watch_for_switch(unit);
}

void etm_enter_thread(struct etm_decoder *decoder, uint64_t address)
{
	struct unit_decoder *unit = decoder->unit;
	struct span_builder *builder = &unit->builder;
	int32_t tid = decoder->tid == AUXFLOW_UNKNOWN ? unit->fragment->tid : decoder->tid;

	if (decoder->time_is_stale && builder->setup->has_time) {
		uint64_t timestamp = next_timestamp(decoder);

		if (timestamp)
			decoder->time = etm_time(unit, timestamp);
		decoder->time_is_stale = !timestamp;
	}

	bool is_timely = builder->setup->common_clock && !decoder->time_is_stale;

	builder_set_slice(builder, NULL);
	if (!needs_switch_records(decoder, is_timely) && is_timely)
		unit_set_thread_at(unit, tid, decoder->time, decoder->time);
	else if (!needs_switch_records(decoder, is_timely))
		unit_set_thread(unit, tid);
	else if (is_timely)
		enter_slice(decoder);
	else
		unit_find_thread(unit, address, builder->setup->common_clock ? decoder->time : 0,
				 UINT64_MAX);
	if (decoder->time)
		builder_set_time(builder, decoder->time);
}

void etm_reach_switch(struct unit_decoder *unit)
{
	struct etm_decoder *decoder = (struct etm_decoder *)unit->backend_state;

	if (unit_pass_switch(unit, etm_time(unit, next_timestamp(decoder)) ?: UINT64_MAX))
		unit_enter_slice(unit, unit->thread.slices, decoder->time, decoder->time);
}

uint64_t etm_latest_time(const struct etm_decoder *decoder)
{
	return decoder->unit->setup->flow.common_clock && !decoder->time_is_stale ? decoder->time
										  : UINT64_MAX;
}
