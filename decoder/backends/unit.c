#include "decoder/backends/unit.h"

#include "decoder/backends/account.h"
#include "decoder/backends/withdrawal.h"
#include "decoder/walk/fast_path.h"

enum {
	/* A window takes far fewer than 2^18 lookups, so no count of hits can wrap. */
	WINDOWS_BETWEEN_SETTLING = 1 << 14,
	/* Trace is older than the AUX record that names it, give or take this. */
	CLOCK_SKEW_NANOSECONDS = 100000,
	PROBE_BYTES = 64,
};

struct unit_decoder *unit_create(const struct unit_setup *setup, const struct backend *backend,
				 const struct stream *stream, struct unit_range range)
{
	struct unit_decoder *unit = calloc(1, sizeof *unit + backend->state_size);
	const struct track *track = stream->track;
	const struct block *first = &track->blocks.items[range.first];
	uint64_t order = setup->flow.order == ORDER_BY_BYTES ? block_order(track, range.first) : 0;

	assert(range.first < range.end && range.first < track->blocks.count);
	if (!unit)
		return NULL;
	unit->setup = setup;
	unit->backend = backend;
	unit->range = range;
	unit->ready_blocks = UINT32_MAX;
	unit->fragment_index = first->fragment;
	unit->fragment = &track->fragments.items[first->fragment];
	unit->state =
		!first->offset && unit->fragment->starts_sequence ? UNIT_DECODING : UNIT_SEEKING;
	unit->account.charge = unit->account.code_gap = CHARGE_OTHER_UNIT;
	window_init(&unit->window, stream, setup->frames, range.first, range.end);
	unit->lost_before = track_cause_before(track, unit->window.next);
	builder_init(&unit->builder, &setup->flow, stream->cpu,
		     stream_has_flow(stream) ? order : ORDER_AT_END);
	return unit;
}

void unit_destroy(struct unit_decoder *unit)
{
	if (!unit)
		return;
	if (unit->backend->deinit)
		unit->backend->deinit(unit);
	window_deinit(&unit->window);
	vec_free(&unit->withdrawals.list);
	free(unit);
}

bool unit_failed(const struct unit_decoder *unit, struct auxflow_error *error)
{
	struct worker *worker = unit->worker;

	if (worker->out_of_memory)
		return !fail_memory(error);
	if (worker->writer.full)
		return !graph_fail_full(worker->graph, error);
	return unit->window.error &&
	       !fail_reading_trace(error, unit->setup->flow.capture, unit->window.error);
}

/* ---- Open tracks ---- */

void unit_allow(struct unit_decoder *unit, uint32_t ready_blocks)
{
	unit->fragment = &unit->window.stream->track->fragments.items[unit->fragment_index];
	unit->ready_blocks = ready_blocks;
	if (ready_blocks == UINT32_MAX)
		window_close(&unit->window);
}

void unit_drop_loaded(struct unit_decoder *unit, struct track *track)
{
	/* The window's parts name the oldest block that is still needed, to locate a gap. */
	uint32_t blocks = unit->window.parts.items[0].part.block;
	uint32_t fragments = MIN(track->blocks.items[blocks].fragment, unit->fragment_index);

	vec_drop_first(&track->blocks, blocks);
	vec_drop_first(&track->fragments, fragments);
	vec_foreach (block, &track->blocks)
		block->fragment -= fragments;
	window_renumber(&unit->window, blocks);
	unit->fragment_index -= fragments;
}

/* ---- Ownership ---- */

void unit_see_sync(struct unit_decoder *unit, uint64_t position, bool can_claim)
{
	window_keep_sync(&unit->window, position);
	if (!unit_owns_bytes(unit))
		unit->state = position >= unit->window.unit_end ? UNIT_DONE
			      : can_claim                       ? UNIT_SYNCING
								: UNIT_SEEKING;
}

bool unit_claim(struct unit_decoder *unit, uint64_t position)
{
	assert(unit->state != UNIT_DONE);
	if (position >= unit->window.unit_end) {
		unit->state = UNIT_DONE;
		unit_close_last_charge(unit);
		return false;
	}
	unit->claimed_at = position;
	unit->state = unit->setup->pauses_at_sync ? UNIT_AT_SYNC : UNIT_DECODING;
	if (unit->account.charge == CHARGE_LIBRARY)
		unit_charge(unit, CHARGE_LIBRARY);
	else
		unit_resume(unit);
	return true;
}

/* ---- Order ---- */

struct stream_position unit_locate(const struct unit_decoder *unit)
{
	uint64_t offset;
	uint32_t block = window_locate(&unit->window, unit_position(unit), &offset);

	return (struct stream_position){ block, (uint32_t)offset };
}

void unit_update_order(struct unit_decoder *unit)
{
	if (unit->setup->flow.order != ORDER_BY_BYTES)
		return;

	struct stream_position position = unit_locate(unit);

	builder_set_order(&unit->builder, block_order(unit->window.stream->track, position.block) +
						  position.offset);
}

/* ---- Fragments and sequences ---- */

static void show_notes(struct unit_decoder *unit, const struct fragment *fragment)
{
	const struct stream *stream = unit->window.stream;
	const struct note *notes = unit->setup->notes;

	for (uint32_t i = fragment->first_note; notes && i < fragment->end_note; i++) {
		const struct track_note *note = &stream->track->notes.items[i];

		if (note->stream == stream)
			builder_note(&unit->builder, notes, note->index);
	}
}

static void limit_order(struct unit_decoder *unit)
{
	uint64_t until = MIN(unit->fragment->until, UINT64_MAX - CLOCK_SKEW_NANOSECONDS);

	if (unit->setup->flow.common_clock)
		builder_limit_order(&unit->builder, until + CLOCK_SKEW_NANOSECONDS);
}

static void enter_fragment(struct unit_decoder *unit, const struct fragment *fragment)
{
	const struct stream *stream = unit->window.stream;

	/* A loss that breaks no sequence, or a note, must not overtake the flow before it. */
	if (!fragment->starts_sequence &&
	    (fragment->is_loss || fragment->first_note < fragment->end_note))
		unit->backend->catch_up(unit);
	unit->fragment = fragment;
	unit->fragment_index = (uint32_t)(fragment - stream->track->fragments.items);
	limit_order(unit);
	if (!unit_owns_bytes(unit) || !stream_has_flow(stream))
		return;
	show_notes(unit, fragment);
	builder_set_order(&unit->builder, unit->setup->flow.order == ORDER_BY_TURNS
						  ? fragment->from
						  : fragment->order);
	if (fragment->is_loss)
		unit_pass_loss(unit, fragment);
}

bool unit_advance(struct unit_decoder *unit)
{
	struct window *window = &unit->window;
	struct worker *worker = unit->worker;

	if (window->at < window->limit)
		return true;
	for (const struct fragment *fragment;
	     (fragment = window_advance(window, unit->state == UNIT_SEEKING));)
		enter_fragment(unit, fragment);
	if (++worker->windows_since_settling % WINDOWS_BETWEEN_SETTLING == 0)
		worker_settle(worker);
	return window->at < window->limit;
}

static void next_sequence(struct unit_decoder *unit)
{
	unit->backend->end_sequence(unit);
	walker_leave(&unit->builder.walker);
	unit_close_last_charge(unit);

	enum sequence_start start = window_next_sequence(&unit->window);

	unit->state = start == SEQUENCE_NONE ? UNIT_DONE : UNIT_DECODING;
	if (unit->state == UNIT_DONE)
		return;
	unit_resume(unit);
	builder_end_span(&unit->builder);
	unit->thread.slices.first = NULL;
	unit->backend->start_sequence(unit);
	unit->lost_before = track_cause_before(unit->window.stream->track, unit->window.next);
	if (start == SEQUENCE_AT_BARRIER && stream_has_flow(unit->window.stream))
		unit_gap(unit, unit->lost_before, GAP_IMPLIED);
}

/* ---- Batches ---- */

static void start_batch(struct unit_decoder *unit, struct worker *worker, struct batch *batch)
{
	bool is_first = !unit->worker;

	unit->worker = worker;
	if (unit->state == UNIT_AT_SYNC)
		unit->state = UNIT_DECODING;
	builder_start_batch(&unit->builder, worker, batch);
	if (is_first) {
		unit_resume(unit);
		limit_order(unit);
		unit->backend->start_sequence(unit);
	} else if (unit->setup->flow.detail != DETAIL_COUNTS) {
		unit_update_order(unit);
	}
}

static bool has_more(struct unit_decoder *unit)
{
	return unit->window.at < unit->window.limit ||
	       (unit->backend->has_backlog && unit->backend->has_backlog(unit)) ||
	       unit_advance(unit);
}

bool unit_decode(struct unit_decoder *unit, struct worker *worker, struct batch *batch)
{
	struct span_builder *builder = &unit->builder;

	assert(unit->state != UNIT_DONE && (!builder->batch || builder->batch == batch));
	if (!builder->batch)
		start_batch(unit, worker, batch);
	while (unit->state < UNIT_AT_SYNC && !worker->out_of_memory &&
	       !builder_batch_is_full(builder) && !withdrawals_are_needed(unit)) {
		if (unit->window.next.block >= unit->ready_blocks)
			return false;
		if (has_more(unit)) {
			if (unlikely(unit->withdrawals.list.count))
				withdrawals_approach(unit);
			unit->backend->decode(unit);
		} else {
			next_sequence(unit);
		}
		if (builder_span_is_long(builder))
			builder_end_span(builder);
	}
	builder_end_batch(builder, unit->state == UNIT_DONE);
	return true;
}

const struct fragment *unit_probe(struct unit_decoder *unit, struct worker *worker,
				  struct batch *batch)
{
	struct window *window = &unit->window;
	const struct fragment *start = NULL;

	start_batch(unit, worker, batch);
	while (unit->state != UNIT_DONE && !worker->out_of_memory) {
		if (unit_owns_bytes(unit) && !start)
			start = unit->fragment;
		if (start && (unit->builder.now.time || !unit->setup->flow.has_time))
			break;
		if (has_more(unit)) {
			window_limit(window, PROBE_BYTES);
			unit->backend->decode(unit);
		} else {
			next_sequence(unit);
		}
		batch_clear(batch);
	}
	return start;
}

/* ---- Inner loops ---- */

static bool can_record(struct span_builder *builder)
{
	/* Without a stack a byte of trace makes two groups at most, so that loop needs no check. */
	enum {
		MOST_PATHS = 4 * SPAN_BYTES
	};

	return builder->walker.cursor.bit_count <= MAX_DECISIONS &&
	       !builder_batch_is_full(builder) &&
	       vec_reserve(builder->walker.recording.steps, MOST_PATHS);
}

enum walk_result unit_inner_loop(struct unit_decoder *unit, size_t margin, inner_loop *count,
				 inner_loop *record)
{
	const struct window *window = &unit->window;
	const uint8_t *limit = MIN(window->limit, window->end - margin);
	struct span_builder *builder = &unit->builder;
	enum walk_result result = WALK_OK;

	if (unlikely(unit->withdrawals.is_near))
		return WALK_OK;
	if (unit->worker->executions)
		return builder->walker.cursor.bit_count <= MAX_DECISIONS
			       ? count(unit->backend_state, limit)
			       : WALK_OK;
	for (const uint8_t *end = window->at; unit->worker->memo && !result && window->at >= end &&
					      end < limit && can_record(builder);) {
		end = window->at + MIN(limit - window->at, SPAN_BYTES);
		result = record(unit->backend_state, end);
		builder_end_span(builder);
	}
	return result;
}
