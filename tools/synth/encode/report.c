#include "encode/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "encode/options.h"
#include "hardware/clock.h"

struct report report;

void report_aux_record(uint64_t flags)
{
	report.aux_records++;
	report.truncated += !!(flags & AUX_TRUNCATED);
	report.overwrite += !!(flags & AUX_OVERWRITE);
	report.partial += !!(flags & AUX_PARTIAL);
	report.collision += !!(flags & AUX_COLLISION);
}

struct loss *report_loss(const char *cause, const struct moment *at)
{
	struct loss *loss = allocate(1, sizeof(*loss));
	*loss = (struct loss){ cause, at->cpu, at->task.tid, .time = at->time };
	vec_push(&report.losses, loss);
	return loss;
}

void report_sample(const struct moment *at, uint64_t ip, bool exact)
{
	vec_push(&report.samples, (struct reported_sample){ *at, ip, exact });
}

/* Writes JSON with one line for each member of the top object, and for each item of a list. */
struct json {
	FILE *file;
	const char *separator; /* before the next member or item */
	const char *between;   /* members of the current object */
};

static void put_key(struct json *json, const char *key)
{
	fprintf(json->file, "%s\"%s\": ", json->separator, key);
	json->separator = json->between;
}

static void put_number(struct json *json, const char *key, uint64_t value)
{
	put_key(json, key);
	fprintf(json->file, "%" PRIu64, value);
}

static void put_string(struct json *json, const char *key, const char *text)
{
	put_key(json, key);
	fputc('"', json->file);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		fprintf(json->file, *c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
	fputc('"', json->file);
}

static struct json begin_object(FILE *file)
{
	return (struct json){ file, .separator = "{", .between = ", " };
}

typedef void put_item_fn(struct json *item, const void *items, size_t index);

static void put_list(struct json *json, const char *key, const void *items, size_t count,
		     put_item_fn *put_item)
{
	put_key(json, key);
	fputc('[', json->file);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n  " : "\n  ", json->file);
		struct json item = begin_object(json->file);
		put_item(&item, items, i);
		fputc('}', json->file);
	}
	fputc(']', json->file);
}

static void put_thread(struct json *json, const void *threads, size_t index)
{
	const struct thread *thread = (const struct thread *)threads + index;
	put_number(json, "pid", thread->task.pid);
	put_number(json, "tid", thread->task.tid);
	put_string(json, "comm", thread->comm);
	put_number(json, "instructions", thread->instructions);
	put_number(json, "preempted", thread->preempted);
	put_number(json, "voluntary", thread->voluntary);
}

static void put_loss(struct json *json, const void *losses, size_t index)
{
	const struct loss *loss = ((struct loss *const *)losses)[index];
	put_string(json, "cause", loss->cause);
	put_number(json, "cpu", loss->cpu);
	put_number(json, "tid", loss->tid);
	put_number(json, "time", ticks_to_ns(loss->time));
	put_number(json, "bytes", loss->bytes);
	put_number(json, "instructions", loss->instructions);
}

static void put_sample(struct json *json, const void *samples, size_t index)
{
	const struct reported_sample *sample = (const struct reported_sample *)samples + index;
	put_number(json, "time", ticks_to_ns(sample->at.time));
	put_number(json, "cpu", sample->at.cpu);
	put_number(json, "tid", sample->at.task.tid);
	put_key(json, "ip");
	fprintf(json->file, "\"%" PRIx64 "\"", sample->ip);
	put_key(json, "exact");
	fputs(sample->exact ? "true" : "false", json->file);
}

static void put_aux_flags(struct json *json)
{
	put_key(json, "aux_flags");
	struct json flags = begin_object(json->file);
	put_number(&flags, "truncated", report.truncated);
	put_number(&flags, "overwrite", report.overwrite);
	put_number(&flags, "partial", report.partial);
	put_number(&flags, "collision", report.collision);
	fputc('}', json->file);
}

void report_write(const struct workload *workload)
{
	uint64_t instructions = 0, lost_instructions = 0;
	for (size_t i = 0; i < workload->thread_count; i++)
		instructions += workload->threads[i].instructions;
	vec_foreach (loss, &report.losses)
		lost_instructions += (*loss)->instructions;

	char *path = format_string("%s.json", options.output);
	struct json json = { open_file(path, "w"), .separator = "{", .between = ",\n " };
	put_number(&json, "instructions", instructions);
	put_number(&json, "lost_instructions", lost_instructions);
	put_number(&json, "trace_bytes", report.trace_bytes);
	put_number(&json, "payload_bytes", report.payload_bytes);
	put_number(&json, "aux_records", report.aux_records);
	put_aux_flags(&json);
	put_list(&json, "threads", workload->threads, workload->thread_count, put_thread);
	put_list(&json, "losses", report.losses.items, report.losses.count, put_loss);
	put_list(&json, "samples", report.samples.items, report.samples.count, put_sample);
	fputs("}\n", json.file);
	close_file(json.file, path);
	free(path);
}
