/* The backend for Arm SPE, whose records are samples and no flow. */
#include "decoder/backends/backends.h"
#include "decoder/backends/spe/packet.h"

enum {
	ADDRESS_BITS = 56,
	ADDRESS_INSTRUCTION = 0,
	ADDRESS_TARGET = 1,
	ADDRESS_DATA = 2,
	ADDRESS_PHYSICAL = 3,
	COUNTER_TOTAL = 0,
	COUNTER_ISSUE = 1,
	COUNTER_TRANSLATION = 2,
};

struct spe_record {
	struct trace_report sample; /* of type AUXFLOW_REPORT_NONE between records */
	uint64_t time;
	int32_t tid;
	bool has_tid;
	bool is_damaged; /* the rest of this record is passed over */
};

struct spe_decoder {
	struct spe_record record;
	const struct fragment *fragment; /* in which the thread was last set without a time */
	bool has_begun;                  /* this sequence */
};

static struct spe_record *record_of(struct unit_decoder *unit)
{
	return &((struct spe_decoder *)unit->backend_state)->record;
}

static void read_address(struct trace_report *sample, const struct spe_packet *packet)
{
	uint64_t address = (uint64_t)sign_extend(packet->value, ADDRESS_BITS);

	if (packet->index == ADDRESS_INSTRUCTION)
		sample->ip = address;
	else if (packet->index == ADDRESS_TARGET)
		sample->spe.target = address;
	else if (packet->index == ADDRESS_DATA)
		sample->data = address;
	else if (packet->index == ADDRESS_PHYSICAL)
		sample->spe.physical_address = packet->value & low_bits(ADDRESS_BITS);
}

static void read_counter(struct trace_report *sample, const struct spe_packet *packet)
{
	if (packet->index == COUNTER_TOTAL)
		sample->latency = (uint32_t)packet->value;
	else if (packet->index == COUNTER_ISSUE)
		sample->spe.issue_latency = (uint32_t)packet->value;
	else if (packet->index == COUNTER_TRANSLATION)
		sample->spe.translation_latency = (uint32_t)packet->value;
}

static void read_field(struct unit_decoder *unit, const struct spe_packet *packet)
{
	static const char *const operations[4][2] = {
		{ "other", "other" }, { "load", "store" }, { "branch", "branch" }, { NULL, NULL }
	};
	struct spe_record *record = record_of(unit);
	const struct flow_setup *setup = &unit->setup->flow;
	struct trace_report *sample = &record->sample;

	sample->type = AUXFLOW_REPORT_SPE;
	switch (packet->type) {
	case SPE_TIMESTAMP:
		record->time = setup->timestamps.valid
				       ? ticks_to_time(&setup->timestamps, packet->value)
				       : packet->value;
		break;
	case SPE_EVENTS:
		sample->value = packet->value;
		break;
	case SPE_SOURCE:
		sample->spe.source = packet->value;
		break;
	case SPE_CONTEXT:
		record->tid = (int32_t)packet->value;
		record->has_tid = true;
		break;
	case SPE_OPERATION:
		sample->spe.operation = operations[packet->index][packet->value & 1];
		break;
	case SPE_ADDRESS:
		read_address(sample, packet);
		break;
	case SPE_COUNTER:
		read_counter(sample, packet);
		break;
	default:
		break;
	}
}

static void tell_sample(struct unit_decoder *unit)
{
	struct spe_record *record = record_of(unit);
	struct spe_decoder *decoder = (struct spe_decoder *)unit->backend_state;
	struct span_builder *builder = &unit->builder;
	int32_t tid = record->has_tid ? record->tid : unit->fragment->tid;

	if (record->time && builder->setup->common_clock) {
		struct slice_range slices =
			history_slices(builder->setup->history, builder->context.cpu, record->time);

		/* In a PID namespace the packets have the host's id, which no record knows. */
		bool is_known = record->has_tid && history_thread(builder->setup->history, tid);

		if (!is_known && unit->fragment->one_thread)
			tid = unit->fragment->tid;
		else if (!is_known && slices.first < slices.end &&
			 slices.first->begin <= record->time &&
			 (!record->has_tid || slices.first->tid != AUXFLOW_UNKNOWN))
			tid = slices.first->tid;
		unit_set_thread_at(unit, tid, record->time, record->time);
		decoder->fragment = NULL;
	} else if (decoder->fragment != unit->fragment || tid != builder->context.tid) {
		unit_set_thread(unit, tid);
		decoder->fragment = unit->fragment;
	}
	if (record->time)
		builder_set_time(builder, record->time);
	record->sample.exact = true;
	builder_report(builder, &record->sample, true);
}

static void start_sequence(struct unit_decoder *unit)
{
	*(struct spe_decoder *)unit->backend_state = (struct spe_decoder){ 0 };
}

/* False at the end of a record. */
static bool next_packet(struct unit_decoder *unit)
{
	struct spe_record *record = record_of(unit);
	struct window *window = &unit->window;
	struct spe_packet packet = spe_read_packet(window->at, window->end);

	if (packet.type == SPE_BAD && !record->is_damaged) {
		unit_gap(unit, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED);
		record->is_damaged = true;
	}
	window_skip(window, packet.size);
	if (packet.type != SPE_PADDING)
		read_field(unit, &packet);
	if (packet.type != SPE_END && packet.type != SPE_TIMESTAMP)
		return true;
	if (record->is_damaged)
		unit_resume(unit);
	else if (record->sample.ip)
		tell_sample(unit);
	*record = (struct spe_record){ 0 };
	return false;
}

static bool is_overwritten_part(const struct fragment *part, const struct fragment *of)
{
	return part->is_loss && part->cause == AUXFLOW_CAUSE_OVERWRITTEN &&
	       part->until == of->until;
}

/*
 * A snapshot of a ring that has wrapped begins at any byte. That is a record's first for certain
 * only if an AUX record begins there too, and then no loss beside the fragment has the same date.
 */
static bool may_begin_inside_record(const struct unit_decoder *unit)
{
	const struct track *track = unit->window.stream->track;
	const struct fragment *fragment = unit->fragment;

	return !fragment->skip && ((fragment > track->fragments.items &&
				    is_overwritten_part(fragment - 1, fragment)) ||
				   (fragment < vec_last(&track->fragments) &&
				    is_overwritten_part(fragment + 1, fragment)));
}

static void decode(struct unit_decoder *unit)
{
	struct spe_decoder *decoder = (struct spe_decoder *)unit->backend_state;
	struct window *window = &unit->window;

	if (!decoder->has_begun)
		decoder->record.is_damaged = may_begin_inside_record(unit);
	decoder->has_begun = true;
	if (!unit_owns_bytes(unit))
		window_seek(window, window->limit);
	while (window->at < window->limit && next_packet(unit))
		continue;
}

static void end_sequence(struct unit_decoder *unit)
{
	const struct spe_record *record = record_of(unit);

	if (record->sample.type && !record->is_damaged)
		unit_gap(unit, unit_cut_cause(unit), GAP_IMPLIED);
}

const struct backend spe_backend = { .state_size = sizeof(struct spe_decoder),
				     .start_sequence = start_sequence,
				     .decode = decode,
				     .catch_up = unit_do_nothing,
				     .end_sequence = end_sequence };
