/* `annotate --source`: counts beside the text of the source. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "annotate.h"

enum {
	CONTEXT_LINES = 3,
	COUNT_WIDTH = 13,
	TAB_WIDTH = 8
};

static int compare_own_lines(const void *a, const void *b)
{
	const struct auxflow_row *first = *(const struct auxflow_row *const *)a,
				 *second = *(const struct auxflow_row *const *)b;

	return COMPARE(!first->own_file, !second->own_file) ?: strcmp(first->own_file ?: "", second->own_file ?: "") ?: COMPARE(first->own_line, second->own_line) ?: strcmp(first->binary, second->binary) ?: COMPARE(first->address, second->address);
}

/* Code that was inlined at a line can loop, which says nothing of how often the line ran. */
static uint64_t count_of(const struct auxflow_row *const *rows, size_t count)
{
	uint64_t own = 0, entered = 0;
	bool has_own = false;

	for (size_t i = 0; i < count; i++) {
		bool is_own =
			rows[i]->file == rows[i]->own_file && rows[i]->line == rows[i]->own_line;

		has_own |= is_own && rows[i]->count;
		own = is_own && rows[i]->count > own ? rows[i]->count : own;
		entered = entered ?: rows[i]->count;
	}
	return has_own ? own : entered;
}

static bool is_same_line(const struct auxflow_row *a, const struct auxflow_row *b)
{
	return a->own_file == b->own_file && a->own_line == b->own_line;
}

struct source_rows add_up_lines(const struct annotation *annotation)
{
	size_t count = annotation->rows.count;
	const struct auxflow_row **rows = checked(calloc(count + 1, sizeof *rows));
	struct source_rows lines = { 0 };

	for (size_t i = 0; i < count; i++)
		rows[i] = annotation->rows.items[i];
	qsort(rows, count, sizeof *rows, compare_own_lines);
	for (size_t first = 0, end; first < count; first = end) {
		if (!first || !is_same_line(rows[first - 1], rows[first]))
			append(lines.items, lines.count,
			       (struct source_row){ .file = rows[first]->own_file,
						    .line = rows[first]->own_line });

		struct source_row *line = &lines.items[lines.count - 1];

		for (end = first; end < count && is_same_line(rows[first], rows[end]) &&
				  is_same_function(rows[first], rows[end]);
		     end++) {
			line->instructions += rows[end]->instructions;
			add_measures(&line->samples, &rows[end]->samples);
		}
		line->count =
			line->samples.count ?: line->count + count_of(rows + first, end - first);
	}
	free(rows);
	return lines;
}

/* ---- The text of the source ---- */

struct source_text {
	FILE *file; /* or NULL */
	char *line;
	size_t size;
	uint32_t number; /* of `line` */
};

/* Debug information can name a device or a FIFO. */
static FILE *open_under(const char *folder, const char *name)
{
	char *path = format_string("%s%s%s", folder, *folder ? "/" : "", name);
	struct stat status;
	FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	free(path);
	return file;
}

static FILE *open_source(const struct arguments *arguments, const char *path)
{
	const struct strings *folders = &arguments->source_folders;
	FILE *file = NULL;

	/* The longest end of the path that fits is the least likely to be a namesake. */
	for (const char *end = path; end && !file; end = strchr(end + 1, '/'))
		for (size_t i = 0; i < folders->count && !file; i++)
			file = open_under(folders->items[i], end);
	for (size_t i = 0; i < arguments->symfs.count && !file; i++)
		file = open_under(arguments->symfs.items[i], path);
	return file ?: open_under("", path);
}

/* False if the file ends before it. */
static bool go_to_line(struct source_text *text, uint32_t number)
{
	while (text->file && text->number < number &&
	       getline(&text->line, &text->size, text->file) >= 0)
		text->number++;
	return number && text->number == number;
}

static void print_text(char *line, FILE *out)
{
	size_t column = 0;

	line[strcspn(line, "\r\n")] = '\0';
	fputs(*line ? "  " : "", out);
	for (const char *piece; (piece = strsep(&line, "\t"));) {
		auxflow_escape(piece, AUXFLOW_TEXT, out);
		column = (column + strlen(piece)) % TAB_WIDTH;
		if (line)
			fprintf(out, "%*s", (int)(TAB_WIDTH - column), "");
		column = 0;
	}
}

/* @counts is NULL for a line without code. */
static void print_line(const struct annotation *annotation, const struct source_row *counts,
		       uint32_t number, struct source_text *text, FILE *out)
{
	bool has_text = go_to_line(text, number);

	if (!counts && !has_text)
		return;
	if (is_sampled(annotation->summary))
		print_measures(counts ? &counts->samples : &(struct auxflow_samples){ 0 }, out);
	else
		fprintf(out, "%*s %*s", COUNT_WIDTH, counts ? with_commas(counts->count).text : "",
			COUNT_WIDTH, counts ? with_commas(counts->instructions).text : "");
	if (number)
		fprintf(out, " %6" PRIu32, number);
	if (has_text)
		print_text(text->line, out);
	fputc('\n', out);
}

static void print_file(const struct annotation *annotation, const struct source_row *lines,
		       size_t count, FILE *out)
{
	struct source_text text = {
		.file = lines->file ? open_source(annotation->arguments, lines->file) : NULL
	};
	uint32_t next = 1;

	auxflow_escape(lines->file ?: "Code of no line", AUXFLOW_TEXT, out);
	fputc('\n', out);
	if (lines->file && !text.file)
		message("warning: cannot read %s; name a folder that has it with --source-dir",
			lines->file);
	if (is_sampled(annotation->summary))
		print_measure_titles(out);
	else
		fprintf(out, "%*s %*s", COUNT_WIDTH, "count", COUNT_WIDTH, "instructions");
	fputs("   line\n", out);
	for (const struct source_row *line = lines; line < lines + count; line++) {
		bool is_last = line + 1 == lines + count;

		if (line->line > next + CONTEXT_LINES) {
			if (next > 1 && text.file)
				fprintf(out, "%*s\n", COUNT_WIDTH, "...");
			next = line->line - CONTEXT_LINES;
		}
		for (; next < line->line; next++)
			print_line(annotation, NULL, next, &text, out);
		print_line(annotation, line, line->line, &text, out);
		for (next = line->line + 1; line->line && next - line->line <= CONTEXT_LINES &&
					    (is_last || next < line[1].line);
		     next++)
			print_line(annotation, NULL, next, &text, out);
	}
	if (text.file)
		fclose(text.file);
	free(text.line);
}

void print_source_listing(const struct annotation *annotation, FILE *out)
{
	struct source_rows lines = add_up_lines(annotation);

	for (size_t first = 0, end; first < lines.count; first = end) {
		for (end = first;
		     end < lines.count && lines.items[end].file == lines.items[first].file;)
			end++;
		fputs(first ? "\n" : "", out);
		print_file(annotation, lines.items + first, end - first, out);
	}
	free(lines.items);
}
