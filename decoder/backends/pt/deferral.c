/*
 * After missing code, the next TIP tells where the flow is. But on a CPU that defers TIPs, some of
 * the bits before it may belong after it, and there is no telling how many. The capture does not
 * say which kind of CPU it is from, so look at how its first trace behaves.
 */
#include "decoder/backends/pt/decoder.h"

enum {
	PROBED_STREAMS = 4
};

/* In the worker's `backend_memory`. */
enum {
	DEFERRAL_UNKNOWN,
	DEFERRAL_SEEN,
	DEFERRAL_NOT_SEEN
};

/* The Atoms, and the hybrid CPUs that have such cores: any of their rings may be from one. */
static bool has_deferring_cores(const struct pt_setup *setup)
{
	static const uint8_t models[] = { 0x5c, 0x5f, 0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6,
					  0xbe, 0xdd, 0x8a, 0x97, 0x9a, 0xaa, 0xac, 0xb5,
					  0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc };

	return setup->family == 6 && memchr(models, setup->model, sizeof models);
}

/*
 * Evidence that needs no code. A CPU that does not defer ends the TNT packet at each TIP, so few of
 * those are full; one that defers waits until it is. A long one seldom fills either way, so to be
 * safe it counts as full. Returns how many more are full than not.
 */
static int64_t full_before_tips(const struct track *track, uint32_t block)
{
	uint8_t bytes[BLOCK_SIZE + WINDOW_PADDING] = { 0 };
	const uint8_t *end = bytes + track->blocks.items[block].size;
	struct pt_reader reader = { 0 };
	struct intel_packet last = { .type = PT_PAD };
	int64_t balance = 0;

	if (!block_read(track, block, bytes, NULL))
		return 0; /* decoding the block reports that */
	for (const uint8_t *at = pt_find_psb(bytes, end); at && at < end; at += last.size) {
		struct intel_packet packet = pt_read_packet(&reader, at, end);

		if (packet.type == PT_TIP && last.type == PT_TNT)
			balance += last.size > 1 || last.count == SHORT_TNT_BITS ? 1 : -1;
		last = packet;
	}
	return balance;
}

static bool probe(const struct unit_decoder *asker)
{
	struct unit_setup setup = *asker->setup;
	struct batch batch = { 0 };
	uint64_t deferred = 0, contradictions = 0;
	int64_t full = 0;

	setup.flow.detail = DETAIL_NONE;
	setup.engine = AUXFLOW_ENGINE_FAST;
	setup.edges = setup.edges == EDGES_SURVEYED ? EDGES_SURVEYED : EDGES_UNUSED;

	for (size_t i = 0; i < MIN(setup.stream_count, PROBED_STREAMS); i++) {
		const struct stream *stream = &setup.streams[i];
		uint32_t end = 0;

		for (size_t bytes = 0; end < stream->track->blocks.count &&
				       bytes < (size_t)PROBED_BLOCKS * BLOCK_SIZE;
		     end++) {
			bytes += stream->track->blocks.items[end].size;
			full += full_before_tips(stream->track, end);
		}

		struct unit_decoder *unit =
			unit_create(&setup, &pt_backend, stream, (struct unit_range){ 0, end });

		worker_check(asker->worker, unit);
		while (unit && unit->state != UNIT_DONE && !asker->worker->out_of_memory) {
			batch_clear(&batch);
			unit_decode(unit, asker->worker, &batch);
		}
		if (unit) {
			deferred += ((struct pt_decoder *)unit->backend_state)->deferred_tips +
				    unit->builder.walker.deferred_targets;
			contradictions +=
				((struct pt_decoder *)unit->backend_state)->contradictions;
		}
		unit_destroy(unit);
	}
	batch_deinit(&batch);
	/* Wrong code also leaves bits over, but soon contradicts itself. */
	return full > 0 || deferred > contradictions / 2;
}

bool pt_defers_tips(struct pt_decoder *decoder)
{
	struct worker *worker = decoder->unit->worker;

	if (worker->backend_memory == DEFERRAL_UNKNOWN) {
		worker->backend_memory =
			DEFERRAL_SEEN; /* the probe must not learn from unsound resumes */
		if (!has_deferring_cores(&decoder->clock.capture->pt) && !probe(decoder->unit))
			worker->backend_memory = DEFERRAL_NOT_SEEN;
	}
	return worker->backend_memory == DEFERRAL_SEEN;
}
