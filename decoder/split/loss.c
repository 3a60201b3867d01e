#include "decoder/split/loss.h"

#include "decoder/input/frames.h"

static const struct {
	enum aux_flag flag;
	const char *name;
	enum auxflow_cause cause;
} flags[LOSS_FLAGS] = {
	{ AUX_TRUNCATED, "TRUNCATED", AUXFLOW_CAUSE_TRUNCATED },
	{ AUX_PARTIAL, "PARTIAL", AUXFLOW_CAUSE_PARTIAL },
	{ AUX_COLLISION, "COLLISION", AUXFLOW_CAUSE_COLLISION },
};

struct fragment loss_like(const struct fragment *like, enum auxflow_cause cause,
			  uint64_t file_offset, bool breaks)
{
	struct fragment loss = *like;

	loss.is_loss = true;
	loss.starts_sequence = breaks;
	loss.cause = cause;
	loss.origin = GAP_RECORDED;
	loss.file_offset = file_offset;
	loss.any_thread = breaks && !loss.one_thread;
	if (!breaks && !loss.one_thread)
		loss.tid = AUXFLOW_UNKNOWN;
	return loss;
}

struct losses flagged_losses(const struct driver *driver, const struct aux_record *record,
			     unsigned sides, const struct fragment *like)
{
	struct losses losses;

	/* Without bytes, both ends are one. */
	if (!record->size)
		sides &= ~(unsigned)LOSS_BEFORE;
	losses.count = 0;
	for (unsigned i = 0; i < LOSS_FLAGS; i++)
		if (record->flags & flags[i].flag && driver->loss[i] & sides)
			losses.items[losses.count++] = loss_like(
				like, flags[i].cause, record->file_offset, !(sides & LOSS_INSIDE));
	return losses;
}

const char *unexpected_flag(const struct driver *driver, const struct aux_record *record)
{
	for (unsigned i = LOSS_FLAGS; i--;)
		if (record->flags & flags[i].flag && driver->loss[i] & LOSS_UNEXPECTED)
			return flags[i].name;
	return NULL;
}

bool ends_inside_frame(const struct driver *driver, uint64_t size)
{
	return driver->has_frames && size % FRAME_SIZE;
}

/* Each flag is listed, but a stretch of missing bytes or records is one hole. */
static bool repeats(const struct fragment *earlier, const struct fragment *loss)
{
	return earlier->is_loss && loss->is_loss && !loss->is_dated &&
	       earlier->cause == loss->cause && loss->cause != AUXFLOW_CAUSE_TRUNCATED &&
	       loss->cause != AUXFLOW_CAUSE_PARTIAL && loss->cause != AUXFLOW_CAUSE_COLLISION;
}

void join_losses(struct track *track)
{
	struct fragment *last = track->fragments.items;

	for (size_t i = 1; i < track->fragments.count; i++) {
		const struct fragment *next = &track->fragments.items[i];

		if (!repeats(last, next)) {
			*++last = *next;
			continue;
		}
		last->starts_sequence |= next->starts_sequence;
		last->any_thread |= next->any_thread;
	}
	track->fragments.count = (size_t)(last + 1 - track->fragments.items);
}
