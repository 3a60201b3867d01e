/* The public calls for tallies. */
#include "library/tally.h"

#include "decoder/code/store_problems.h"
#include "decoder/run/builds.h"
#include "formats/write/tally/annotation.h"
#include "formats/write/tally/ranking.h"
#include "formats/write/tally/sum.h"
#include "library/sized.h"

struct auxflow_tally {
	struct auxflow_tally_options options;
	struct rows rows;
	struct summary_sum sum;
	bool has_ended;
	struct auxflow_error spoiled; /* why it holds only part of a capture, if it does */
};

static bool check_options(const struct auxflow_tally_options *options, struct auxflow_error *error)
{
	if (options->by > AUXFLOW_BY_INSTRUCTION)
		return fail(error, AUXFLOW_ERROR_OPTION, "this auxflow does not know that tally");
	return (options->by == AUXFLOW_BY_INSTRUCTION) == (options->function != NULL) ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "a tally by instruction needs a `function`, and no other takes one");
}

struct auxflow_tally *auxflow_tally_create(const struct auxflow_tally_options *options,
					   struct auxflow_error *error)
{
	struct auxflow_tally *tally = calloc(1, sizeof *tally);

	if ((tally || fail_memory(error)) &&
	    adopt(&tally->options, sizeof tally->options, options, error) &&
	    check_options(&tally->options, error)) {
		tally->options.function = pool_string(&tally->rows.names, tally->options.function);
		if (!tally->rows.names.out_of_memory || fail_memory(error))
			return tally;
	}
	auxflow_tally_destroy(tally);
	return NULL;
}

void auxflow_tally_destroy(struct auxflow_tally *tally)
{
	if (!tally)
		return;
	summary_sum_deinit(&tally->sum);
	rows_deinit(&tally->rows);
	free(tally);
}

static bool is_open(const struct auxflow_tally *tally, struct auxflow_error *error)
{
	if (tally->spoiled.status)
		*error = tally->spoiled;
	return !tally->spoiled.status &&
	       (!tally->has_ended || fail(error, AUXFLOW_ERROR_OPTION, "the tally has ended"));
}

static bool add_rows(struct auxflow_tally *tally, const struct history *history,
		     const struct counts *counts, const struct auxflow_summary *summary,
		     struct auxflow_error *error)
{
	enum auxflow_by by = tally->options.by;
	struct rows *rows = &tally->rows;
	struct counted_code code;
	bool added = counted_code_init(&code, history, counts) || fail_memory(error);

	if (added && by == AUXFLOW_BY_INSTRUCTION)
		added = (!counts->nodes.count && !counts->samples.count) ||
			annotate_code(rows, &tally->options, &code, error);
	else if (added)
		added = ((by != AUXFLOW_BY_FUNCTION || tally->sum.count != 1 ||
			  join_namesakes(rows)) &&
			 rank_code(rows, by, &code, summary, !tally->sum.count)) ||
			fail_memory(error);
	counted_code_deinit(&code);
	pool_forget_lasting(&rows->names);
	return added;
}

/* Elsewhere samples and instructions have fields of their own, but `count` takes both. */
static bool check_kind(const struct auxflow_tally *tally, const struct auxflow_summary *more,
		       const char *name, struct auxflow_error *error)
{
	const struct auxflow_summary *sum = &tally->sum.whole.summary;
	enum auxflow_by by = tally->options.by;
	bool has_count =
		by == AUXFLOW_BY_LINE || by == AUXFLOW_BY_BRANCH || by == AUXFLOW_BY_INSTRUCTION;
	bool mixes = (sum->instructions && more->reports[AUXFLOW_REPORT_SPE]) ||
		     (more->instructions && sum->reports[AUXFLOW_REPORT_SPE]);

	return !has_count || !mixes ||
	       fail(error, AUXFLOW_ERROR_UNSUPPORTED,
		    "%s: SPE's samples and exact counts do not add up; count the two kinds apart",
		    name);
}

struct auxflow_summary *tally_capture(struct auxflow_tally *tally,
				      const struct auxflow_capture *capture,
				      const struct auxflow_options *options,
				      struct auxflow_error *error)
{
	const struct history *history = &capture->history;
	struct string_pool *names = &tally->rows.names;
	struct counts counts = { 0 };
	enum worker_use use = tally->options.by == AUXFLOW_BY_INSTRUCTION ? USE_EDGES : USE_COUNTS;
	struct auxflow_summary *summary =
		is_open(tally, error) ? count_flow(capture, options, use, &counts, error) : NULL;
	bool added = store_is_sound(history->store, history->dsos, history->dso_count, error) &&
		     summary && check_kind(tally, summary, capture->recorded.name, error);

	if (added) {
		added = add_rows(tally, history, &counts, summary, error);
		added = store_is_sound(history->store, history->dsos, history->dso_count, error) &&
			added &&
			((summary_sum_add(&tally->sum, summary, names) && !names->out_of_memory) ||
			 fail_memory(error));
		if (!added && error->status != AUXFLOW_ERROR_OPTION)
			tally->spoiled = *error;
	}
	counts_deinit(&counts);
	return summary_if(summary, added);
}

const struct auxflow_summary *auxflow_tally_end(struct auxflow_tally *tally,
						struct auxflow_error *error)
{
	if (!is_open(tally, error))
		return NULL;
	tally->has_ended = true;
	if (rows_sort(&tally->rows, tally->options.by) &&
	    summary_sum_end(&tally->sum, &tally->rows.names))
		return &tally->sum.whole.summary;
	tally->rows.order.count = 0;
	fail_memory(error);
	return NULL;
}

const struct auxflow_row *auxflow_tally_row(const struct auxflow_tally *tally, size_t index)
{
	return index < tally->rows.order.count ? tally->rows.order.items[index] : NULL;
}
