#include <stdlib.h>
#include <string.h>

#include "batch.h"
#include "outcome.h"
#include "output_file.h"

struct row {
	uint64_t captures, instructions, gaps, output_bytes;
};

static void add_to_row(struct row *row, const struct result *result)
{
	row->captures++;
	row->instructions += result->instructions;
	row->gaps += count_gaps(result->gaps, ALL_CAUSES);
	row->output_bytes += result->output_bytes;
}

#define ROW_LAYOUT "%-13s %9s %19s %11s %19s\n"

static void print_row(const char *name, const struct row *row)
{
	printf(ROW_LAYOUT, name, with_commas(row->captures).text,
	       with_commas(row->instructions).text, with_commas(row->gaps).text,
	       with_commas(row->output_bytes).text);
}

static void print_table(const struct batch *batch)
{
	struct row rows[STATUS_COUNT] = { 0 }, total = { 0 };
	size_t up_to_date = 0;

	for (size_t i = 0; i < batch->tasks.count; i++) {
		const struct task *task = &batch->tasks.items[i];

		add_to_row(&rows[task->result.status], &task->result);
		add_to_row(&total, &task->result);
		up_to_date += task->up_to_date;
	}
	printf(ROW_LAYOUT, "status", "captures", "instructions", "gaps", "output bytes");
	for (enum status status = 0; status < STATUS_COUNT; status++)
		if (rows[status].captures)
			print_row(status_names[status], &rows[status]);
	print_row("total", &total);
	printf("\n%s done now, %s up to date, %s other file%s passed over. Details: ",
	       with_commas(total.captures - up_to_date).text, with_commas(up_to_date).text,
	       with_commas(batch->passed_over).text, plural(batch->passed_over));
	auxflow_escape(batch->arguments->batch.out_dir, AUXFLOW_TEXT, stdout);
	puts("/" MANIFEST_NAME);
	if (batch->passed_over && !batch->arguments->batch.lists_passed_over)
		puts("--list-passed-over names the other files.");
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Each file is named once, however many captures need it. */
static void report_code_problems(const struct batch *batch)
{
	struct strings all = { 0 };

	for (size_t i = 0; i < batch->tasks.count; i++)
		for (size_t j = 0; j < batch->tasks.items[i].problem_count; j++)
			append(all.items, all.count, batch->tasks.items[i].problems[j]);
	if (!all.count)
		return;
	qsort(all.items, all.count, sizeof *all.items, compare_strings);
	message("code is missing or wrong; %s:", auxflow_cause_advice(AUXFLOW_CAUSE_MISSING_CODE));
	for (size_t first = 0, end = 1; end <= all.count; end++) {
		if (end < all.count && strcmp(all.items[first], all.items[end]) == 0)
			continue;
		message_detail("%s (%s capture%s)", all.items[first], with_commas(end - first).text,
			       plural(end - first));
		first = end;
	}
	free(all.items);
}

enum exit_code report_batch(const struct batch *batch)
{
	size_t without_flow = 0, refused = 0;

	for (size_t i = 0; i < batch->tasks.count; i++) {
		const struct result *result = &batch->tasks.items[i].result;

		without_flow += !result->has_flow;
		refused += count_gaps(result->gaps, batch->arguments->strict_causes) > 0;
	}
	report_code_problems(batch);
	print_table(batch);
	if (finish_printing() != EXIT_DONE)
		return EXIT_FAILED;
	if (without_flow) {
		message("%s capture%s gave no flow", with_commas(without_flow).text,
			plural(without_flow));
		return EXIT_FAILED;
	}
	if (refused) {
		message("--strict found gaps in %s capture%s", with_commas(refused).text,
			plural(refused));
		return EXIT_FOUND;
	}
	return EXIT_DONE;
}
