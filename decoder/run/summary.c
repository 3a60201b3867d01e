#include "decoder/run/summary.h"

#include "decoder/run/function_counts.h"

_Static_assert(AUXFLOW_CAUSE_COUNT <= AUXFLOW_MOST_CAUSES &&
		       AUXFLOW_REPORT_COUNT <= AUXFLOW_MOST_REPORTS,
	       "the summary has room for all");

struct whole_summary {
	struct auxflow_summary summary; /* first, so that a pointer to it is one to the whole */
	VEC(struct auxflow_thread) threads;
	VEC(struct auxflow_file) files;
	function_list functions;
};

/* ---- The account of bytes ---- */

/* Add the bytes of frames that any stream's units cover. False when out of memory. */
static bool add_planned_frames(const plan *planned, const struct track *track, uint64_t *bytes)
{
	bool *covered = calloc(track->blocks.count, sizeof *covered);

	if (!covered)
		return false;
	vec_foreach (lane, planned) {
		if (!lane->stream || lane->stream->track != track)
			continue;
		vec_foreach (unit, &lane->units) {
			for (uint32_t i = unit->first; i < unit->end; i++) {
				*bytes += covered[i] ? 0 : track->blocks.items[i].size;
				covered[i] = true;
			}
		}
	}
	free(covered);
	return true;
}

/* Frames also hold ids, flags and padding. These go with the data, in proportion. */
static void share_out_frames(uint64_t charged[CHARGE_COUNT], uint64_t frame_bytes)
{
	uint64_t data = 0, left = frame_bytes;
	unsigned largest = CHARGE_FAST;

	for (unsigned i = 0; i < CHARGE_OTHER_UNIT; i++) {
		data += charged[i];
		largest = charged[i] > charged[largest] ? i : largest;
	}
	for (unsigned i = 0; data && i < CHARGE_OTHER_UNIT; i++) {
		charged[i] = (uint64_t)((unsigned __int128)charged[i] * frame_bytes / data);
		left -= charged[i];
	}
	charged[largest] += left;
}

static bool account_for_bytes(struct auxflow_summary *summary, const struct crew *crew,
			      const struct split *split, const plan *planned)
{
	uint64_t charged[2][CHARGE_COUNT] = { 0 }, frame_bytes = 0, accounted = 0;
	__typeof__(summary->trace_bytes) *bytes = &summary->trace_bytes;

	vec_foreach (member, &crew->members)
		for (unsigned i = 0; i < CHARGE_COUNT; i++)
			for (unsigned framed = 0; framed < 2; framed++)
				charged[framed][i] += (*member)->worker.charged[framed][i];
	vec_foreach (track, &split->tracks) {
		vec_foreach (fragment, &track->fragments)
			bytes->total += fragment->size;
		if (track->has_frames && !add_planned_frames(planned, track, &frame_bytes))
			return false;
	}
	share_out_frames(charged[true], frame_bytes);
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

static int compare_threads(const void *left, const void *right)
{
	const struct auxflow_thread *a = left, *b = right;

	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
}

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
	vec_sort(&whole->threads, compare_threads);
	return true;
}

static int compare_files(const void *left, const void *right)
{
	const struct auxflow_file *a = left, *b = right;

	return a->gaps != b->gaps ? COMPARE(b->gaps, a->gaps) : strcmp(a->name, b->name);
}

static bool list_files(struct whole_summary *whole, const struct totals *totals,
		       const struct history *history)
{
	for (size_t i = 0; i < history->dso_count; i++) {
		if (!totals->gaps_by_file[i])
			continue;
		if (!vec_push(&whole->files, file_of_dso(&history->dsos[i])))
			return false;
		vec_last(&whole->files)->gaps = totals->gaps_by_file[i];
	}
	vec_sort(&whole->files, compare_files);
	return true;
}

static const char *trace_name(const struct capture *capture, const struct split *split)
{
	if (capture->pmu != PMU_CORESIGHT)
		return driver_name(dispatch_driver(capture->pmu, 0));
	if (split->uses_driver[DRIVER_ETR] == split->uses_driver[DRIVER_TRBE])
		return split->uses_driver[DRIVER_ETR] ? "CoreSight ETR and TRBE" : "CoreSight";
	return split->uses_driver[DRIVER_ETR] ? "CoreSight ETR" : "CoreSight TRBE";
}

static bool add_up(struct whole_summary *whole, const struct crew *crew)
{
	const struct flow_setup *flow = &crew->setup->flow;
	struct totals totals = { 0 };
	bool added = totals_init(&totals, flow->history);

	vec_foreach (member, &crew->members)
		added = added && totals_merge(&totals, &(*member)->totals, flow->history);
	added = added && list_threads(whole, &totals, flow->history) &&
		list_files(whole, &totals, flow->history) &&
		(flow->detail != DETAIL_COUNTS || list_functions(crew, &whole->functions));
	whole->summary.first_time = totals.first_time;
	whole->summary.last_time = totals.last_time;
	memcpy(whole->summary.gaps, totals.gaps, sizeof totals.gaps);
	memcpy(whole->summary.reports, totals.reports, sizeof totals.reports);
	whole->summary.cycles = totals.cycles;
	whole->summary.timed_instructions = totals.timed_instructions;
	totals_deinit(&totals);
	return added;
}

struct auxflow_summary *summary_create(const struct crew *crew, const struct split *split,
				       const plan *planned)
{
	struct whole_summary *whole = calloc(1, sizeof *whole);
	struct auxflow_summary *summary = (struct auxflow_summary *)whole;

	if (!whole || !add_up(whole, crew) || !account_for_bytes(summary, crew, split, planned)) {
		summary_destroy(summary);
		return NULL;
	}
	summary->trace = trace_name(crew->setup->flow.capture, split);
	summary->aux_flags.truncated = split->flagged[__builtin_ctz(AUX_TRUNCATED)];
	summary->aux_flags.overwrite = split->flagged[__builtin_ctz(AUX_OVERWRITE)];
	summary->aux_flags.partial = split->flagged[__builtin_ctz(AUX_PARTIAL)];
	summary->aux_flags.collision = split->flagged[__builtin_ctz(AUX_COLLISION)];
	summary->threads = whole->threads.items;
	summary->thread_count = whole->threads.count;
	summary->functions = whole->functions.items;
	summary->function_count = whole->functions.count;
	summary->files = whole->files.items;
	summary->file_count = whole->files.count;
	return summary;
}

void summary_destroy(struct auxflow_summary *summary)
{
	struct whole_summary *whole = (struct whole_summary *)summary;

	if (!whole)
		return;
	vec_free(&whole->threads);
	vec_free(&whole->files);
	vec_free(&whole->functions);
	free(whole);
}
