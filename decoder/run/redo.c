#include "decoder/run/redo.h"

static struct unit_decoder *start(const struct unit_setup *setup, const struct task *task)
{
	return start_unit(setup, task->lane->plan->stream,
			  task->lane->plan->units.items[task->unit]);
}

/* A @sign of -1 takes it back. */
static void charge(struct totals *totals, const struct task *task, uint64_t sign)
{
	for (size_t i = 0; i < CHARGE_COUNT; i++)
		totals->charged[task->lane->plan->stream->track->has_frames][i] +=
			sign * task->queued->batch.charged[i];
}

/* Decode up to @count batches, each into the task's. Takes @decoder, and gives NULL for an error.
 */
static struct unit_decoder *run(struct unit_decoder *decoder, struct worker *worker,
				struct totals *totals, const struct task *task, size_t count,
				uint64_t sign, struct auxflow_error *error)
{
	if (!decoder) {
		fail_memory(error);
		return NULL;
	}
	for (; count && decoder->state != UNIT_DONE && !withdrawals_are_needed(decoder); count--) {
		batch_clear(&task->queued->batch);
		unit_decode(decoder, worker, &task->queued->batch);
		charge(totals, task, sign);
		if (unit_failed(decoder, error)) {
			unit_destroy(decoder);
			return NULL;
		}
	}
	return decoder;
}

/* Decoding is repeatable, so doing it again finds all that it has added so far. */
static bool undo(struct decoding *decoding, const struct task *task, struct auxflow_error *error)
{
	const struct pipeline *pipeline = decoding->pipeline;
	struct worker *worker = decoding->worker;

	if (worker->executions &&
	    !(worker = decoding->undone =
		      decoding->undone ?: worker_for(&pipeline->setup->flow, pipeline->count_use)))
		return fail_memory(error);

	struct unit_decoder *decoder = start(pipeline->setup, task);

	if (decoder)
		withdrawals_watch(decoder);
	decoder = run(decoder, worker, decoding->totals, task, SIZE_MAX, (uint64_t)-1, error);
	unit_destroy(decoder);
	return decoder;
}

static struct unit_decoder *redo(struct decoding *decoding, const struct task *task,
				 struct auxflow_error *error)
{
	struct unit_setup seeking = *decoding->pipeline->setup;

	seeking.flow.detail = DETAIL_NONE;

	struct unit_decoder *seeker = start(&seeking, task);

	if (seeker)
		withdrawals_seek(seeker);
	seeker = run(seeker, decoding->worker, decoding->totals, task, SIZE_MAX, 0, error);
	if (!seeker)
		return NULL;

	struct unit_decoder *decoder = start(decoding->pipeline->setup, task);

	if (decoder)
		withdrawals_take(decoder, seeker);
	unit_destroy(seeker);
	return run(decoder, decoding->worker, decoding->totals, task, task->final_batches + 1, 1,
		   error);
}

bool decode_task(struct decoding *decoding, struct task *task, struct auxflow_error *error)
{
	struct unit_decoder **decoder = &task->lane->units[task->unit].decoder;

	if (!*decoder && (*decoder = start(decoding->pipeline->setup, task)))
		withdrawals_watch(*decoder);
	*decoder = run(*decoder, decoding->worker, decoding->totals, task, 1, 1, error);
	if (*decoder && withdrawals_are_needed(*decoder)) {
		unit_destroy(*decoder);
		task->is_redone = true;
		*decoder = undo(decoding, task, error) ? redo(decoding, task, error) : NULL;
	}
	if (!*decoder)
		return false;
	task->queued->end_position = unit_position(*decoder);
	task->settled = withdrawals_settled(*decoder);
	if ((*decoder)->state == UNIT_DONE) {
		unit_destroy(*decoder);
		*decoder = NULL;
	}
	return true;
}
