#include "encode/sink.h"

#include <stdlib.h>

#include "encode/report.h"
#include "hardware/frames.h"
#include "hardware/topology.h"

enum {
	TRBE_ALIGNMENT = 64,
	TRBE_FILLER = 0x70,
};

/* How many of a source's pending bytes an operation takes. */
typedef size_t portion_fn(const struct source *source);

static size_t all(const struct source *source)
{
	return source->encoder->stream.pending.size;
}

static size_t some(const struct source *source)
{
	size_t size = all(source) ? random_below(all(source)) : 0;
	return options.unit == TRACE_BTS ? size - size % BTS_RECORD_SIZE : size;
}

static size_t up_to_limit(const struct source *source)
{
	return source->limit;
}

static size_t into_last_address(const struct source *source)
{
	const struct stream *stream = &source->encoder->stream;
	return all(source) ? stream->last_address + 1 - stream->taken : 0;
}

/*
 * Takes a portion from each source. The bytes are copied to @out, unless that is NULL. They count
 * as lost to @cause, unless that is NULL.
 */
static void take(struct sink *sink, portion_fn *portion, struct bytes *out, const char *cause)
{
	size_t count = sink->sources.count, input_count = 0;
	size_t *sizes = allocate(count, sizeof(*sizes));
	struct frame_input *inputs = allocate(count, sizeof(*inputs));
	for (size_t i = 0; i < count; i++) {
		const struct source *source = sink->sources.items[i];
		const uint8_t *data = source->encoder->stream.pending.data;
		sizes[i] = portion(source);
		if (!out || !sizes[i])
			continue;
		if (sink->kind == TRACE_ETR)
			inputs[input_count++] =
				(struct frame_input){ cpu_trace_id(source->last.cpu), data,
						      sizes[i] };
		else
			put_data(out, data, sizes[i]);
	}
	if (input_count)
		put_frames(out, inputs, input_count);

	for (size_t i = 0; i < count; i++) {
		const struct source *source = sink->sources.items[i];
		if (all(source))
			stream_take(&source->encoder->stream, sizes[i],
				    cause ? report_loss(cause, &source->last) : NULL);
	}
	free(inputs);
	free(sizes);
}

static void keep(struct sink *sink, portion_fn *portion)
{
	bool unreadable = sink->fault->harm & UNREADABLE;
	take(sink, portion, &sink->fragment, unreadable ? sink->fault->name : NULL);
}

static void lose(struct sink *sink, portion_fn *portion)
{
	take(sink, portion, NULL, sink->fault->name);
}

static void emit_aux_for(const struct sink *sink, const struct moment *at, uint64_t size)
{
	const struct fault *fault = sink->fault;
	uint64_t offset = at->ring->head - size, flags = fault->aux_flags;
	if (sink->kind == TRACE_TRBE && !(fault->harm & NO_FORMAT))
		flags |= AUX_FORMAT_RAW;
	if (options.snapshot) {
		bool pt = sink->kind == TRACE_PT;
		flags |= AUX_OVERWRITE;
		offset = pt ? ring_wrapped_offset(at->ring->head) : at->ring->head;
		size = pt ? ring_size() : size;
	}
	emit_aux(at, offset, size, flags);
	report_aux_record(flags);
}

/* The filler belongs to no fragment. */
static void align_trbe_ring(struct ring *ring)
{
	size_t size = -ring->head % TRBE_ALIGNMENT;
	if (!ring->trace.size) {
		ring_skip_trace(ring, size);
		return;
	}
	put_fill(&ring->trace, TRBE_FILLER, size);
	ring->head += size;
}

/* Hands the fragment to the ring. Its first @hidden bytes will not reach the file. */
static void deliver(struct sink *sink, const struct moment *at, size_t hidden)
{
	unsigned harm = sink->fault->harm;
	size_t size = sink->fragment.size;
	if (harm & NO_PAYLOAD)
		hidden = size;
	if (options.ring)
		ring_wrap_unless_fits(at->ring, size);
	ring_skip_trace(at->ring, hidden);
	if (size > hidden)
		ring_add_trace(at->ring, sink->fragment.data + hidden, size - hidden);
	report.trace_bytes += size - hidden;

	if (harm & NO_RECORD) {
		emit_lost(at);
		report_loss(sink->fault->name, at);
	} else {
		emit_aux_for(sink, at, size);
	}
	if (sink->kind == TRACE_TRBE)
		align_trbe_ring(at->ring);
	if (harm & ADD_EMPTY_RECORD)
		emit_aux_for(sink, at, 0);

	sink->fragment.size = 0;
	sink->fault = NULL;
	sink->drained_at = at->time;
}

void sink_open(struct sink *sink, enum trace_kind kind)
{
	if (sink->fault)
		return;
	sink->kind = kind;
	sink->fault = fault_draw(kind);
	sink->phase = BEFORE_PAUSE;
	sink->capacity = random_around(options.fragment);
	if (sink->fault->harm & PAUSE_INSIDE)
		sink->capacity = howmany(sink->capacity, 3);
	vec_foreach (source, &sink->sources)
		(*source)->limit = options.aux_samples ? SIZE_MAX : sink->capacity;
}

size_t sink_pending(const struct sink *sink)
{
	size_t size = 0;
	vec_foreach (source, &sink->sources)
		size += all(*source);
	return size;
}

bool sink_can_cut(const struct sink *sink)
{
	return sink->kind == TRACE_PT && !options.snapshot && !sink->fault->aux_flags;
}

void sink_cut(struct sink *sink, const struct moment *at)
{
	keep(sink, options.split_packets ? up_to_limit : all);
	deliver(sink, at, 0);
	sink_open(sink, sink->kind);
}

bool sink_toggle_pause(struct sink *sink)
{
	if (!(sink->fault->harm & PAUSE_INSIDE) || sink->phase == AFTER_PAUSE)
		return false;
	if (sink->phase == BEFORE_PAUSE)
		keep(sink, all);
	else
		lose(sink, all);
	sink->phase++;
	return true;
}

/* Fills the fragment with the part that newer trace will overwrite before the next snapshot. */
static void take_overwritten(struct sink *sink, struct ring *ring)
{
	/* On PT only the bytes that follow reveal the hole, so some must be left. */
	ring->wraps = sink->kind != TRACE_PT && random_one_in(3);
	take(sink, ring->wraps ? all : some, &sink->fragment, "overwritten");
}

static void take_with_harm(struct sink *sink)
{
	unsigned harm = sink->fault->harm;
	if (harm & LOSE_MIDDLE)
		keep(sink, some);
	if (harm & (LOSE_START | LOSE_MIDDLE))
		lose(sink, some);
	if (harm & ADD_BARRIER)
		put_barrier(&sink->fragment);

	if (harm & LOSE_END)
		keep(sink, some);
	else if (harm & LOSE_PACKET_END)
		keep(sink, into_last_address);
	else if (!(harm & LOSE_ALL) && sink->phase != IN_PAUSE)
		keep(sink, all);
	lose(sink, all);
}

void sink_close(struct sink *sink, const struct moment *at)
{
	size_t hidden = 0;
	if (at->ring->wraps) {
		take_overwritten(sink, at->ring);
		hidden = sink->fragment.size;
	}
	/* The flag is a loss in its own right, even if the pause held no user code. */
	if ((sink->fault->harm & PAUSE_INSIDE) && sink->phase == BEFORE_PAUSE)
		report_loss(sink->fault->name, at);
	if (sink_pending(sink))
		take_with_harm(sink);
	deliver(sink, at, hidden);
}
