#include "decoder/backends/coresight/stretches.h"

#include "decoder/backends/coresight/packet.h"
#include "decoder/code/runtime/patch_solver.h"
#include "decoder/input/window.h"

#include <errno.h>

enum {
	CONFIG_RETURN_STACK = 1 << 12
};

struct scanner {
	struct patch_solver *solver;
	struct etm_reader reader;
	bool is_synced, has_info;
	struct stretch open; /* its start is 0 while the place is not known */
};

static bool end_stretch(struct scanner *scanner, enum stretch_end ending, uint64_t end,
			uint64_t next)
{
	const struct etm_setup *setup = scanner->reader.setup;
	struct stretch *stretch = &scanner->open;

	stretch->ending = (uint16_t)ending;
	stretch->end = end;
	stretch->isa = setup->idr2 >> 31 ? ISA_A64_TRACED_WAITS : ISA_A64;
	stretch->has_return_stack = (setup->configr & CONFIG_RETURN_STACK) != 0;

	bool added = !stretch->count || patch_solver_add(scanner->solver, stretch);

	*stretch =
		(struct stretch){ .start = scanner->has_info && next >> 63 && next % 4 == 0 ? next
											    : 0 };
	return added;
}

static bool add_atoms(struct scanner *scanner, const struct etm_packet *packet)
{
	struct stretch *stretch = &scanner->open;

	if (stretch->count + packet->atom_count > MOST_STRETCH_ATOMS)
		return end_stretch(scanner, STRETCH_OPEN, 0, 0);
	for (unsigned i = 0; stretch->start && i < packet->atom_count; i++, stretch->count++)
		stretch->atoms[stretch->count / 64] |= (uint64_t)(packet->atoms >> i & 1)
						       << stretch->count % 64;
	return true;
}

static bool take_packet(struct scanner *scanner, const struct etm_packet *packet)
{
	switch (packet->type) {
	case ETM_ATOMS:
		return add_atoms(scanner, packet);
	case ETM_ADDRESS:
		return end_stretch(scanner, STRETCH_AT_TARGET, packet->address, packet->address);
	case ETM_EXCEPTION:
		return end_stretch(scanner,
				   packet->address_is_target ? STRETCH_AT_TARGET
							     : STRETCH_AT_EXCEPTION,
				   packet->address, 0);
	case ETM_PADDING:
	case ETM_TIMESTAMP:
	case ETM_CONTEXT:
	case ETM_CYCLES:
	case ETM_EXCEPTION_RETURN:
	case ETM_EVENT:
	case ETM_MARKER:
		return true;
	case ETM_BAD:
	case ETM_CUT:
		scanner->is_synced = scanner->has_info = false;
		scanner->open = (struct stretch){ 0 };
		return true;
	default:
		scanner->has_info = packet->type == ETM_INFO ||
				    (scanner->has_info && packet->type != ETM_OVERFLOW);
		return end_stretch(scanner, STRETCH_OPEN, 0, 0);
	}
}

static bool scan_sequence(struct scanner *scanner, struct window *window)
{
	for (;;) {
		while (window->at >= window->limit && window_advance(window, false))
			continue;
		if (window->at >= window->limit)
			return end_stretch(scanner, STRETCH_OPEN, 0, 0);
		if (!scanner->is_synced) {
			const uint8_t *sync = etm_find_sync(
				window->at, MIN(window->limit + ETM_SYNC_SIZE, window->end));

			scanner->is_synced = sync;
			window_seek(window, sync ?: window->limit);
			continue;
		}

		struct etm_packet packet =
			etm_read_packet(&scanner->reader, window->at, window->end);

		window_skip(window, packet.size);
		if (!take_packet(scanner, &packet))
			return false;
	}
}

/* Gives an errno value, or 0. */
static int scan_stream(struct patch_solver *solver, const struct stream *stream,
		       struct frame_cache *frames)
{
	struct window window;
	bool scanned;

	window_init(&window, stream, frames, 0, (uint32_t)stream->track->blocks.count);
	do
		scanned = scan_sequence(
			&(struct scanner){ .solver = solver, .reader.setup = stream->etm },
			&window);
	while (scanned && window_next_sequence(&window) != SEQUENCE_NONE);

	int cause = scanned ? window.error : ENOMEM;

	window_deinit(&window);
	return cause;
}

bool settle_boot_patches(struct boot_patches *patches, const struct split *split,
			 const struct capture *capture, struct auxflow_error *error)
{
	if (!patches->conditions.count)
		return true;

	struct patch_solver solver = { .patches = patches };
	struct frame_cache *frames = frame_cache_create();
	int cause = frames ? 0 : ENOMEM;

	/* Atoms that may yet be cancelled prove nothing. */
	vec_foreach (stream, &split->streams)
		if (!cause && stream->kind == STREAM_ETM4 && !stream->etm->idr8 &&
		    stream->track->blocks.count)
			cause = scan_stream(&solver, stream, frames);
	patch_solver_finish(&solver);
	frame_cache_destroy(frames);
	return !cause || fail_reading_trace(error, capture, cause);
}
