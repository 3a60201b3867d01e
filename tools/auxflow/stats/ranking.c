/* The table of `stats --by`. */
#include <inttypes.h>
#include <stdlib.h>

#include "json.h"
#include "stats.h"

static void print_source(const struct auxflow_row *row, bool is_whole_path, FILE *out)
{
	auxflow_escape(is_whole_path ? row->file : base_name(row->file), AUXFLOW_TEXT, out);
	if (!is_whole_path)
		fprintf(out, ":%" PRIu32, row->line);
}

static void print_function(const struct auxflow_row *row, FILE *out)
{
	auxflow_escape(row->function ?: "(no symbol)", AUXFLOW_TEXT, out);
}

static void print_subject(const struct auxflow_row *row, enum auxflow_by by, FILE *out)
{
	struct auxflow_target place = place_of(row);

	if (by == AUXFLOW_BY_BRANCH)
		fprintf(out, "%-7s ", auxflow_kind_name(row->kind));
	if (row->file)
		print_source(row, by == AUXFLOW_BY_FILE, out);
	else if (by == AUXFLOW_BY_LINE || by == AUXFLOW_BY_FILE)
		fputs("(no source)", out);
	if (row->file || by == AUXFLOW_BY_LINE || by == AUXFLOW_BY_FILE)
		fputs("  ", out);
	if (by == AUXFLOW_BY_BRANCH)
		print_place(&place, out);
	else if (by == AUXFLOW_BY_FUNCTION || by == AUXFLOW_BY_LINE)
		print_function(row, out);
	if (by != AUXFLOW_BY_FILE && by != AUXFLOW_BY_BINARY)
		fputs("  ", out);
	auxflow_escape(!row->binary              ? "(not mapped)"
		       : by == AUXFLOW_BY_BINARY ? row->binary
						 : base_name(row->binary),
		       AUXFLOW_TEXT, out);
}

static uint64_t weight_of(const struct stats *stats, const struct auxflow_row *row)
{
	const struct measure *measure = stats->arguments->ranking.measure;

	if (!is_sampled(stats->summary))
		return row->instructions;
	return measure ? measure_of(&row->samples, measure) : row->samples.latency;
}

void print_ranking_text(const struct stats *stats, size_t limit, FILE *out)
{
	static const char *const subjects[] = {
		[AUXFLOW_BY_FUNCTION] = "function",     [AUXFLOW_BY_LINE] = "line",
		[AUXFLOW_BY_BRANCH] = "kind    branch", [AUXFLOW_BY_FILE] = "source file",
		[AUXFLOW_BY_BINARY] = "binary",
	};
	enum auxflow_by by = stats->arguments->tally.by;
	bool shows_samples = is_sampled(stats->summary), is_branch = by == AUXFLOW_BY_BRANCH;
	bool has_count = by == AUXFLOW_BY_LINE && !shows_samples;
	uint64_t total = 0;

	for (size_t i = 0; i < stats->rows.count; i++)
		total += weight_of(stats, stats->rows.items[i]);
	fprintf(out, "\n  %6s", "share");
	if (shows_samples)
		print_measure_titles(out);
	else
		fprintf(out, " %15s", is_branch ? "count" : "instructions");
	if (has_count || is_branch)
		fprintf(out, " %13s", is_branch ? "taken" : "count");
	fprintf(out, "  %s\n", subjects[by]);
	for (size_t i = 0; i < stats->rows.count && i < limit; i++) {
		const struct auxflow_row *row = stats->rows.items[i];

		fprintf(out, "  %5.1f%%", percent(weight_of(stats, row), total));
		if (shows_samples)
			print_measures(&row->samples, out);
		else
			fprintf(out, " %15s", with_commas(row->instructions).text);
		if (is_branch)
			fprintf(out, " %13s", with_commas(row->taken).text);
		else if (has_count)
			fprintf(out, " %13s", row->file ? with_commas(row->count).text : "");
		fputs("  ", out);
		print_subject(row, by, out);
		fputc('\n', out);
	}
	if (stats->rows.count > limit)
		fprintf(out, "  and %s more (--top N shows more, and --json all)\n",
			with_commas(stats->rows.count - limit).text);
}

static void print_row_json(const struct auxflow_row *row, enum auxflow_by by, FILE *out)
{
	struct auxflow_target place = place_of(row);

	if (by == AUXFLOW_BY_BRANCH) {
		print_json_place(&place, out);
		print_json_source(row->file, row->line, out);
		print_json_name(", \"kind\": ", auxflow_kind_name(row->kind), out);
		print_json_number(", \"count\": ", row->count, out);
		print_json_number(", \"taken\": ", row->taken, out);
		return;
	}
	if (by == AUXFLOW_BY_FUNCTION) {
		print_json_name("\"name\": ", row->function, out);
		print_json_name(", \"file\": ", row->binary, out);
	} else {
		print_json_name("\"binary\": ", row->binary, out);
	}
	if (by == AUXFLOW_BY_FILE)
		print_json_name(", \"file\": ", row->file, out);
	if (by == AUXFLOW_BY_LINE) {
		print_json_name(", \"function\": ", row->function, out);
		print_json_source(row->file, row->line, out);
		if (row->file)
			print_json_number(", \"count\": ", row->count, out);
		else
			fputs(", \"count\": null", out);
	}
	print_json_number(", \"instructions\": ", row->instructions, out);
}

void print_ranking_json(const struct stats *stats, FILE *out)
{
	static const char *const keys[] = {
		[AUXFLOW_BY_FUNCTION] = "functions", [AUXFLOW_BY_LINE] = "lines",
		[AUXFLOW_BY_BRANCH] = "branches",    [AUXFLOW_BY_FILE] = "files",
		[AUXFLOW_BY_BINARY] = "binaries",
	};
	enum auxflow_by by = stats->arguments->tally.by;
	uint64_t limit = stats->arguments->ranking.top ?: UINT64_MAX;

	fprintf(out, ",\n \"%s\": [", keys[by]);
	for (size_t i = 0; i < stats->rows.count && i < limit; i++) {
		fputs(i ? ",\n  {" : "\n  {", out);
		print_row_json(stats->rows.items[i], by, out);
		if (has_samples(stats->summary))
			print_json_measures(&stats->rows.items[i]->samples, out);
		fputc('}', out);
	}
	fputc(']', out);
}
