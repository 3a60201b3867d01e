#include "annotate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "outcome.h"
#include "progress.h"
#include "session.h"

enum {
	SHOWN_TARGETS = 8,
	COUNT_WIDTH = 13
};

/* ---- Text ---- */

/* The rows of one function. */
struct part {
	struct row_list rows;
	uint64_t sum;
};

static void print_heading(const struct annotation *annotation, const struct part *part, FILE *out)
{
	const struct auxflow_row *start = part->rows.items[0];
	bool shows_samples = is_sampled(annotation->summary);
	uint64_t sum = part->sum;

	fputs(start->offset ? "Inlined into " : "", out);
	auxflow_escape(start->function ?: "(no symbol)", AUXFLOW_TEXT, out);
	fputs(" in ", out);
	auxflow_escape(start->binary, AUXFLOW_TEXT, out);
	fprintf(out, ": %s %s%s, %.1f%% of all\n", with_commas(sum).text,
		shows_samples ? "sample" : "instruction", plural(sum),
		percent(sum, shows_samples ? annotation->summary->reports[AUXFLOW_REPORT_SPE]
					   : annotation->summary->instructions));
	if (shows_samples)
		print_measure_titles(out);
	else
		fprintf(out, "%*s", COUNT_WIDTH, "count");
	fprintf(out, " %*s  address\n", COUNT_WIDTH, "taken");
}

static void print_counts(const struct annotation *annotation, const struct auxflow_row *row,
			 FILE *out)
{
	if (is_sampled(annotation->summary))
		print_measures(&row->samples, out);
	else
		fprintf(out, "%*s", COUNT_WIDTH, row->count ? with_commas(row->count).text : ".");
}

static void print_margin(const struct annotation *annotation, uint64_t taken, FILE *out)
{
	if (is_sampled(annotation->summary))
		print_measures(&(struct auxflow_samples){ 0 }, out);
	else
		fprintf(out, "%*s", COUNT_WIDTH, "");
	fprintf(out, " %*s  ", COUNT_WIDTH, taken ? with_commas(taken).text : "");
}

/* The text of a direct branch has its target. */
static bool names_target(const struct auxflow_row *row)
{
	char address[24];

	snprintf(address, sizeof address, "0x%" PRIx64, row->targets[0]->address);
	return row->target_count == 1 && row->assembly && strstr(row->assembly, address);
}

static void print_targets(const struct annotation *annotation, const struct auxflow_row *row,
			  int indent, FILE *out)
{
	for (size_t i = 0; i < row->target_count && i < SHOWN_TARGETS; i++) {
		print_margin(annotation, row->targets[i]->count, out);
		fprintf(out, "%*s  -> ", indent, "");
		print_place(row->targets[i], out);
		fputc('\n', out);
	}
	if (row->target_count > SHOWN_TARGETS) {
		print_margin(annotation, 0, out);
		fprintf(out, "%*s  and %zu more (--json lists all)\n", indent, "",
			row->target_count - SHOWN_TARGETS);
	}
}

static void print_part(const struct annotation *annotation, const struct part *part, FILE *out)
{
	const struct auxflow_row *before = NULL;

	print_heading(annotation, part, out);
	for (size_t i = 0; i < part->rows.count; i++) {
		const struct auxflow_row *row = part->rows.items[i];

		if (row->file &&
		    (!before || row->file != before->file || row->line != before->line)) {
			print_margin(annotation, 0, out);
			auxflow_escape(base_name(row->file), AUXFLOW_TEXT, out);
			fprintf(out, ":%" PRIu32 "\n", row->line);
		}
		print_counts(annotation, row, out);
		fprintf(out, " %*s  ", COUNT_WIDTH,
			row->kind && row->count ? with_commas(row->taken).text : "");

		int indent = fprintf(out, "  %" PRIx64 "  ", row->address);

		auxflow_escape(row->assembly ?: "(the code was not found)", AUXFLOW_TEXT, out);
		fputc('\n', out);
		if (row->target_count && !names_target(row))
			print_targets(annotation, row, indent, out);
		before = row;
	}
}

static int compare_parts(const void *a, const void *b)
{
	const struct part *first = a, *second = b;

	return COMPARE(second->sum, first->sum) ?: COMPARE(first->rows.items, second->rows.items);
}

/* A name can stand for overloads, clones and cold parts. The hottest comes first. */
static void print_disassembly(const struct annotation *annotation, FILE *out)
{
	const struct auxflow_row **rows = annotation->rows.items;
	struct part *parts = NULL;
	size_t count = 0;

	for (size_t i = 0; i < annotation->rows.count; i++) {
		if (!i || !is_same_function(rows[i - 1], rows[i]))
			append(parts, count, (struct part){ .rows.items = rows + i });
		parts[count - 1].rows.count++;
		parts[count - 1].sum += rows[i]->count;
	}
	if (count)
		qsort(parts, count, sizeof *parts, compare_parts);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "\n" : "", out);
		print_part(annotation, &parts[i], out);
	}
	free(parts);
}

/* ---- JSON ---- */

static void print_instruction_json(const struct auxflow_row *row, FILE *out)
{
	struct auxflow_target place = place_of(row);

	print_json_place(&place, out);
	print_json_number(", \"count\": ", row->count, out);
	print_json_name(", \"asm\": ", row->assembly, out);
	print_json_source(row->file, row->line, out);
	if (!row->kind)
		return;
	print_json_name(", \"kind\": ", auxflow_kind_name(row->kind), out);
	print_json_number(", \"taken\": ", row->taken, out);
	fputs(", \"targets\": [", out);
	for (size_t i = 0; i < row->target_count; i++) {
		fputs(i ? ", {" : "{", out);
		print_json_place(row->targets[i], out);
		print_json_number(", \"count\": ", row->targets[i]->count, out);
		fputc('}', out);
	}
	fputc(']', out);
}

static void print_lines_json(const struct annotation *annotation, FILE *out)
{
	struct source_rows lines = add_up_lines(annotation);

	fputs(",\n \"lines\": [", out);
	for (size_t i = 0; i < lines.count; i++) {
		const struct source_row *line = &lines.items[i];

		print_json_number(i ? ",\n  {\"count\": " : "\n  {\"count\": ", line->count, out);
		print_json_number(", \"instructions\": ", line->instructions, out);
		print_json_source(line->file, line->line, out);
		if (is_sampled(annotation->summary))
			print_json_measures(&line->samples, out);
		fputc('}', out);
	}
	fputc(']', out);
	free(lines.items);
}

static void print_json(const struct annotation *annotation, FILE *out)
{
	fputs("{\"instructions\": [", out);
	for (size_t i = 0; i < annotation->rows.count; i++) {
		fputs(i ? ",\n  {" : "\n  {", out);
		print_instruction_json(annotation->rows.items[i], out);
		if (is_sampled(annotation->summary))
			print_json_measures(&annotation->rows.items[i]->samples, out);
		fputc('}', out);
	}
	fputc(']', out);
	if (annotation->arguments->tally.own_lines)
		print_lines_json(annotation, out);
	fputs(",\n \"gaps\": ", out);
	print_json_causes(annotation->summary->gaps, true, out);
	fputs("}\n", out);
}

/* ---- The command ---- */

static bool has_lines(const struct row_list *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		if (rows->items[i]->own_file)
			return true;
	return false;
}

static bool print_annotation(const struct annotation *annotation, FILE *out)
{
	const struct arguments *arguments = annotation->arguments;
	const struct row_list *rows = &annotation->rows;

	if (arguments->tally.own_lines && rows->count && !has_lines(rows)) {
		message("%s has no source lines for '%s'; build it with -g, supply its debug file, "
			"or "
			"leave out --source",
			rows->items[0]->binary, arguments->tally.function);
		return false;
	}
	if (arguments->json)
		print_json(annotation, out);
	else if (arguments->tally.own_lines && rows->count)
		print_source_listing(annotation, out);
	else
		print_disassembly(annotation, out);
	return true;
}

static enum exit_code annotate(struct session *session)
{
	struct auxflow_tally *tally;
	struct auxflow_summary *summary = session_tally(session, &tally);
	struct annotation annotation = { .arguments = session->arguments, .summary = summary };
	enum exit_code code = EXIT_FAILED;

	progress_erase();
	if (summary)
		annotation.rows = list_rows(tally);
	if (!summary || print_annotation(&annotation, session->output.stream))
		code = session_finish_flow(session, summary);
	else
		auxflow_summary_free(summary);
	free(annotation.rows.items);
	auxflow_tally_destroy(tally);
	return code;
}

static bool take_function(struct arguments *arguments)
{
	struct strings *operands = &arguments->operands;

	put_capture_first(operands);

	const char *last = operands->count ? operands->items[operands->count - 1] : NULL;

	if (!last || (operands->count == 1 && (auxflow_is_capture(last) || !strcmp(last, "-")))) {
		message("annotate needs a function; 'auxflow stats --by function' lists those that "
			"ran");
		return false;
	}
	arguments->tally.by = AUXFLOW_BY_INSTRUCTION;
	arguments->tally.function = last;
	operands->count--;
	return true;
}

static bool refuse(const char *word, bool is_close_to_option)
{
	(void)is_close_to_option;
	if (strcmp(word, "--function") != 0)
		return false;
	message("annotate takes the function without --function, after the capture");
	return true;
}

const struct command annotate_command = {
	.name = "annotate",
	.operands = "[CAPTURE] FUNCTION",
	.summary = "a function's code, with how often each instruction or line ran",
	.details =
		"Show the disassembly of FUNCTION with exact counts, how often each branch was\n"
		"taken, and where indirect ones led. For Arm SPE the counts are of samples, with\n"
		"their latency, cache misses and mispredictions.\n",
	.examples = "  auxflow annotate perf.data handle_request\n"
		    "  auxflow annotate perf.data Parser::next --source --source-dir ~/src/server\n"
		    "  auxflow annotate perf.data memcpy --time +1ms,+2ms --json\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_JSON | OPTIONS_SOURCE,
	.prepare = take_function,
	.refuse = refuse,
	.work = annotate,
};
