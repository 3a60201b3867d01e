#include "encode/driver.h"

#include "encode/report.h"
#include "hardware/topology.h"

static struct {
	struct source *sources;
	struct sink *sinks; /* as many, but an ETR leaves those of all but its first CPU unused */
	size_t count;
} driver;

static struct encoder *create_encoder(void)
{
	switch (options.unit) {
	case TRACE_PT:
		return pt_encoder_create();
	case TRACE_BTS:
		return bts_encoder_create();
	case TRACE_SPE:
		return spe_encoder_create();
	default:
		return options.protocol ? etm3_encoder_create() : etm_encoder_create();
	}
}

void driver_create(size_t ring_count)
{
	driver.count = ring_count;
	driver.sources = allocate(ring_count, sizeof(*driver.sources));
	driver.sinks = allocate(ring_count, sizeof(*driver.sinks));
	for (uint32_t i = 0; i < ring_count; i++) {
		struct source *source = &driver.sources[i];
		source->encoder = create_encoder();
		source->sink = &driver.sinks[options.per_thread ? i : cpu_sink_leader(i)];
		vec_push(&source->sink->sources, source);
		put_fill(&source->window, 0, options.aux_samples);
	}
}

struct source *driver_source(const struct ring *ring)
{
	return &driver.sources[ring->index];
}

void driver_start(struct source *source, const struct moment *at, bool new_event)
{
	if (source->running)
		return;
	/* A CPU-wide event belongs to no thread, so it is new only once. */
	if (options.switches == SWITCH_CPU_WIDE)
		new_event = !source->last.ring;
	if (new_event || options.trace != TRACE_PT)
		emit_itrace_start(at);
	if (new_event && (options.hw_id || options.pebs))
		emit_hw_id(at);
	if (!source->encoder->exclusion && (options.filter || options.stop || options.guest))
		source->encoder->exclusion = report_loss(options.guest ? "guest" : "filtered", at);
	source->last = *at;
	source->running = true;
	source->encoder->restarted = true;
	sink_open(source->sink, cpu_trace_kind(at->cpu));
}

/* The fragment goes to the ring of the source that stopped last. */
static void drain(struct sink *sink)
{
	const struct moment *latest = &sink->sources.items[0]->last;
	vec_foreach (source, &sink->sources) {
		(*source)->running = false;
		if ((*source)->last.time > latest->time)
			latest = &(*source)->last;
	}
	sink_close(sink, latest);
}

bool driver_cut(struct source *source, const struct moment *at)
{
	source->last = *at;
	while (source_is_full(source) && sink_can_cut(source->sink))
		sink_cut(source->sink, at);
	return !source_is_full(source);
}

bool driver_interrupt(struct source *source, const struct moment *at)
{
	if (source->sink->kind == TRACE_ETR)
		return false;
	source->last = *at;
	source->running = false;
	if (!sink_toggle_pause(source->sink))
		drain(source->sink);
	return true;
}

void driver_switch_out(struct source *source, const struct moment *at)
{
	struct sink *sink = source->sink;
	source->last = *at;
	source->running = options.switches == SWITCH_CPU_WIDE && !options.enters_kernel;
	if (options.aux_samples)
		return;
	bool stays_in_use = source->running || sink->sources.count > 1;
	bool is_full_etr = sink->kind == TRACE_ETR && sink_pending(sink) >= sink->capacity;
	if (!stays_in_use || is_full_etr)
		drain(sink);
}

const struct bytes *driver_sample_trace(struct source *source, const struct moment *at)
{
	struct stream *stream = &source->encoder->stream;
	size_t fresh = MIN(stream->pending.size, options.aux_samples);
	size_t overwritten = stream->pending.size - fresh;
	/* A decoder can join two samples only at a sync point that both hold. */
	if (stream_position(stream) - source->sampled_sync > options.aux_samples)
		stream_take(stream, overwritten, report_loss("overwritten", at));
	source->sampled_sync = stream->last_sync;

	bytes_drop_front(&source->window, fresh);
	put_data(&source->window, stream->pending.data, fresh);
	stream_take(stream, fresh, NULL);
	report.trace_bytes += fresh;
	report.payload_bytes += source->window.size;
	return &source->window;
}

void driver_finish(void)
{
	for (size_t i = 0; i < driver.count; i++) {
		struct source *source = &driver.sources[i];
		struct stream *stream = &source->encoder->stream;
		if (!stream->pending.size)
			continue;
		if (options.aux_samples)
			stream_take(stream, stream->pending.size,
				    report_loss("unsampled", &source->last));
		else
			drain(source->sink);
	}
}
