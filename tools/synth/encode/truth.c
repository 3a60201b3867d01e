/* Whether trace is lost is decided long after it is made, so what ran waits in a temporary file. */
#include "encode/truth.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "encode/options.h"
#include "hardware/clock.h"

enum {
	TEXT_BUFFER_SIZE = 32 * 1024
};

struct step {
	const struct block *block;
	const struct stream *stream;
	uint64_t index_in_stream, time;
	uint32_t thread, cpu;
	uint32_t first, count;
};

/* There can be more threads than a process may open files, so each is opened to add a batch. */
struct thread_file {
	struct bytes text;
	bool created;
};

static FILE *spool, *reports;
static char *reports_path;

void truth_add(const struct thread *thread, size_t count, const struct moment *at,
	       const struct stream *stream)
{
	struct step step = {
		.block = thread->cursor.block,
		.stream = stream,
		.index_in_stream = stream->executed,
		.time = at->time,
		.thread = thread->index,
		.cpu = at->cpu,
		.first = (uint32_t)thread->done_in_block,
		.count = (uint32_t)count,
	};
	if ((!spool && !(spool = tmpfile())) || fwrite(&step, sizeof(step), 1, spool) != 1)
		die("cannot write a temporary file");
}

void truth_report(uint32_t tid, uint64_t instructions, const char *format, ...)
{
	if (!options.truth)
		return;
	if (!reports) {
		reports_path = format_string("%s/reports.tsv", options.truth);
		make_parent_directories(reports_path);
		reports = open_file(reports_path, "w");
	}
	va_list arguments;
	va_start(arguments, format);
	fprintf(reports, "%" PRIu32 "\t%" PRIu64 "\t", tid, instructions);
	vfprintf(reports, format, arguments);
	fputc('\n', reports);
	va_end(arguments);
}

static bool is_lost(const struct stream *stream, uint64_t index)
{
	size_t low = 0, high = stream->lost.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (stream->lost.items[middle].end <= index)
			low = middle + 1;
		else
			high = middle;
	}
	return low < stream->lost.count && stream->lost.items[low].begin <= index;
}

static void put_lines(struct bytes *text, const struct step *step)
{
	uint64_t address = block_instruction_address(step->block, step->first);
	for (uint32_t i = 0; i < step->count; i++) {
		char line[64];
		int length =
			sprintf(line, "%" PRIx64 "\t%" PRIu32 "\t%" PRIu64 "\t%s\n", address,
				step->cpu, ticks_to_ns(step->time + i + 1),
				is_lost(step->stream, step->index_in_stream + i) ? "lost" : "kept");
		put_data(text, line, (size_t)length);
		address += step->block->lengths.data[step->first + i];
	}
}

static void flush(struct thread_file *file, const struct thread *thread)
{
	if (!file->text.size)
		return;
	char *path = format_string("%s/%" PRIu32 ".tsv", options.truth, thread->task.tid);
	if (!file->created)
		make_parent_directories(path);
	FILE *out = open_file(path, file->created ? "a" : "w");
	fwrite(file->text.data, 1, file->text.size, out);
	close_file(out, path);
	free(path);
	file->created = true;
	file->text.size = 0;
}

void truth_write(const struct workload *workload)
{
	struct thread_file *files = allocate(workload->thread_count, sizeof(*files));
	if (fseek(spool, 0, SEEK_SET))
		die("cannot write a temporary file");
	for (struct step step; fread(&step, sizeof(step), 1, spool) == 1;) {
		put_lines(&files[step.thread].text, &step);
		if (files[step.thread].text.size >= TEXT_BUFFER_SIZE)
			flush(&files[step.thread], &workload->threads[step.thread]);
	}
	close_file(spool, "the temporary file");
	if (reports)
		close_file(reports, reports_path);
	for (size_t i = 0; i < workload->thread_count; i++) {
		flush(&files[i], &workload->threads[i]);
		bytes_free(&files[i].text);
	}
	free(files);
}
