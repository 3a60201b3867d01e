#include "decoder/run/summary.h"

#include "decoder/flow/advice.h"

_Static_assert(AUXFLOW_CAUSE_COUNT <= AUXFLOW_MOST_CAUSES &&
		       AUXFLOW_REPORT_COUNT <= AUXFLOW_MOST_REPORTS,
	       "the summary has room for all");

/* ---- The account of bytes ---- */

struct framed_bytes {
	uint64_t frames; /* that any stream's units cover */
	uint64_t data;   /* of the sources, as counted when they were unpacked */
	bool is_partial; /* a filter left some of that data unread */
};

/* False when out of memory. */
static bool add_planned_frames(const struct split *split, const plan *planned,
			       const struct track *track, struct framed_bytes *bytes)
{
	bool *covered = calloc(track->blocks.count, sizeof *covered);
	size_t unread = 0;

	if (!covered)
		return false;
	vec_foreach (stream, &split->streams)
		unread += stream->track == track ? track->blocks.count : 0;
	vec_foreach (lane, planned) {
		if (!lane->stream || lane->stream->track != track)
			continue;
		vec_foreach (unit, &lane->units) {
			memset(covered + unit->first, true, unit->end - unit->first);
			unread -= unit->end - unit->first;
		}
	}
	for (size_t i = 0; i < track->blocks.count; i++) {
		bytes->frames += covered[i] ? track->blocks.items[i].size : 0;
		bytes->data += track->summaries[i].data_size;
	}
	bytes->is_partial |= unread != 0;
	free(covered);
	return true;
}

/*
 * Frames also hold ids, flags and padding. These go with the data, in proportion. The scale comes
 * from the frames and not from the charges, so that a byte with no charge or two still shows.
 */
static void share_out_frames(uint64_t charged[CHARGE_COUNT], struct framed_bytes bytes)
{
	uint64_t data = 0, shared = 0;
	unsigned largest = CHARGE_FAST;

	for (unsigned i = 0; i < CHARGE_OTHER_UNIT; i++) {
		data += charged[i];
		largest = charged[i] > charged[largest] ? i : largest;
	}
	if (bytes.is_partial)
		bytes.data = data;
	assert(data == bytes.data);
	for (unsigned i = 0; bytes.data && i < CHARGE_OTHER_UNIT; i++)
		shared += charged[i] =
			(uint64_t)((unsigned __int128)charged[i] * bytes.frames / bytes.data);
	if (data == bytes.data)
		charged[largest] += bytes.frames - shared;
}

static bool account_for_bytes(struct auxflow_summary *summary, const struct totals *totals,
			      const struct split *split, const plan *planned)
{
	uint64_t charged[2][CHARGE_COUNT], accounted = 0;
	__typeof__(summary->trace_bytes) *bytes = &summary->trace_bytes;
	struct framed_bytes framed = { 0 };

	memcpy(charged, totals->charged, sizeof charged);
	vec_foreach (track, &split->tracks) {
		vec_foreach (fragment, &track->fragments)
			bytes->total += fragment->size;
		if (track->has_frames && !add_planned_frames(split, planned, track, &framed))
			return false;
	}
	share_out_frames(charged[true], framed);
	for (unsigned i = 0; i < CHARGE_OTHER_UNIT; i++)
		accounted += charged[false][i] += charged[true][i];
	/* Only a filter leaves bytes unread. */
	bytes->excluded = bytes->total - MIN(bytes->total, accounted);
	for (unsigned i = 0; i < AUXFLOW_CAUSE_COUNT; i++) {
		bytes->by_cause[i] = charged[false][i] + split->unreadable[i];
		bytes->total += split->unreadable[i];
		bytes->undecoded += bytes->by_cause[i];
	}
	bytes->fast = charged[false][CHARGE_FAST];
	bytes->library = charged[false][CHARGE_LIBRARY];
	bytes->no_instructions = charged[false][CHARGE_NO_INSTRUCTIONS];
	bytes->undecoded += bytes->excluded + bytes->no_instructions;
	bytes->repeated = split->repeated;
	return true;
}

/* ---- Threads and files ---- */

static bool list_threads(struct whole_summary *whole, const struct totals *totals,
			 const struct history *history)
{
	vec_foreach (total, &totals->threads) {
		const struct thread *known = history_thread(history, total->tid);
		struct auxflow_thread thread = {
			.pid = total->pid,
			.tid = total->tid,
			.comm = history_identity(history, total->tid, UINT64_MAX).comm,
			.instructions = total->instructions,
			.ends_in_gap = total->last.is_gap
		};

		if (known) {
			thread.preempted = known->preempted;
			thread.blocked = known->blocked;
			thread.ending =
				known->exited ? AUXFLOW_ENDING_EXITED : AUXFLOW_ENDING_RUNNING;
		}
		whole->summary.instructions += total->instructions;
		if ((total->instructions || total->tid != AUXFLOW_UNKNOWN) &&
		    !vec_push(&whole->threads, thread))
			return false;
	}
	return true;
}

static bool list_files(struct whole_summary *whole, const struct totals *totals,
		       const struct history *history)
{
	for (size_t i = 0; i < history->dso_count; i++) {
		if (history->dsos[i].is_unchecked &&
		    !vec_push(&whole->unchecked_files, file_of_dso(&history->dsos[i])))
			return false;
		if (!totals->gaps_by_file[i])
			continue;
		if (!vec_push(&whole->files, file_of_dso(&history->dsos[i])))
			return false;
		vec_last(&whole->files)->gaps = totals->gaps_by_file[i];
		if (history->dsos[i].is_unchecked)
			vec_last(&whole->files)->reason = NULL;
	}
	return true;
}

#define BY_TEXT(field) strcmp(a->field ?: "", b->field ?: "")

DEFINE_ORDER(compare_threads, struct auxflow_thread, BY(pid) ?: BY(tid) ?: -BY(instructions) ?: BY_TEXT(comm))
DEFINE_ORDER(compare_functions, struct auxflow_function, -BY(instructions) ?: BY_TEXT(file) ?: BY_TEXT(name))
DEFINE_ORDER(compare_files, struct auxflow_file, -BY(gaps) ?: BY_TEXT(name) ?: BY_TEXT(path) ?: BY(state))

void summary_show_lists(struct whole_summary *whole)
{
	struct auxflow_summary *summary = &whole->summary;

	vec_sort(&whole->threads, compare_threads);
	vec_sort(&whole->functions, compare_functions);
	vec_sort(&whole->files, compare_files);
	summary->threads = whole->threads.items;
	summary->thread_count = whole->threads.count;
	summary->functions = whole->functions.items;
	summary->function_count = whole->functions.count;
	summary->files = whole->files.items;
	summary->file_count = whole->files.count;
	summary->unchecked_files = whole->unchecked_files.items;
	summary->unchecked_file_count = whole->unchecked_files.count;
}

void summary_free_lists(struct whole_summary *whole)
{
	vec_free(&whole->threads);
	vec_free(&whole->files);
	vec_free(&whole->unchecked_files);
	vec_free(&whole->functions);
}

struct auxflow_summary *summary_create(const struct pipeline *pipeline, const struct counts *counts,
				       const struct split *split, const plan *planned)
{
	struct whole_summary *whole = calloc(1, sizeof *whole);
	struct auxflow_summary *summary = (struct auxflow_summary *)whole;
	const struct history *history = pipeline->setup->flow.history;
	const struct totals *totals = &pipeline->totals;

	if (!whole || !list_threads(whole, totals, history) ||
	    !list_files(whole, totals, history) ||
	    (counts && !list_functions(history, counts, &whole->functions)) ||
	    !account_for_bytes(summary, totals, split, planned))
		return summary_if(summary, false);
	summary->trace = trace_name(history->capture->pmu, split->formats);
	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		summary->advice[cause] = advice_for(history->capture, cause);
	summary->time_in_ticks = split_counts_ticks(split);
	summary->first_time = totals->first_time;
	summary->last_time = totals->last_time;
	summary->cycles = totals->cycles;
	summary->timed_instructions = totals->timed_instructions;
	memcpy(summary->gaps, totals->gaps, sizeof totals->gaps);
	memcpy(summary->reports, totals->reports, sizeof totals->reports);
	summary->aux_flags.truncated = split->flagged[__builtin_ctz(AUX_TRUNCATED)];
	summary->aux_flags.overwrite = split->flagged[__builtin_ctz(AUX_OVERWRITE)];
	summary->aux_flags.partial = split->flagged[__builtin_ctz(AUX_PARTIAL)];
	summary->aux_flags.collision = split->flagged[__builtin_ctz(AUX_COLLISION)];
	summary_show_lists(whole);
	return summary;
}

struct auxflow_summary *summary_create_empty(void)
{
	struct whole_summary *whole = calloc(1, sizeof *whole);

	if (whole)
		whole->summary.trace = "";
	return (struct auxflow_summary *)whole;
}

void summary_destroy(struct auxflow_summary *summary)
{
	if (summary)
		summary_free_lists((struct whole_summary *)summary);
	free(summary);
}

struct auxflow_summary *summary_if(struct auxflow_summary *summary, bool went_well)
{
	if (went_well)
		return summary;
	summary_destroy(summary);
	return NULL;
}
