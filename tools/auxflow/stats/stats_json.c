#include <inttypes.h>

#include "json.h"
#include "stats.h"

static const char *json_bool(bool value)
{
	return value ? "true" : "false";
}

static void print_time(const char *key, uint64_t time, FILE *out)
{
	fprintf(out, ",\n \"%s\": %s", key, time ? as_seconds(time).text : "null");
}

static void begin_item(size_t index, FILE *out)
{
	fputs(index ? ",\n  {" : "\n  {", out);
}

static void print_threads(const struct auxflow_summary *summary, FILE *out)
{
	static const char *const endings[] = {
		[AUXFLOW_ENDING_UNKNOWN] = "unknown",
		[AUXFLOW_ENDING_EXITED] = "exited",
		[AUXFLOW_ENDING_RUNNING] = "running",
	};

	fputs(",\n \"threads\": [", out);
	for (size_t i = 0; i < summary->thread_count; i++) {
		const struct auxflow_thread *thread = &summary->threads[i];

		begin_item(i, out);
		fprintf(out, "\"pid\": %" PRId32 ", \"tid\": %" PRId32, thread->pid, thread->tid);
		print_json_name(", \"comm\": ", thread->comm, out);
		fprintf(out,
			", \"instructions\": %" PRIu64 ", \"preempted\": %" PRIu64
			", \"blocked\": %" PRIu64 ", \"ending\": \"%s\", \"ends_in_gap\": %s}",
			thread->instructions, thread->preempted, thread->blocked,
			endings[thread->ending], json_bool(thread->ends_in_gap));
	}
	fputc(']', out);
}

static void print_functions(const struct auxflow_summary *summary, FILE *out)
{
	fputs(",\n \"functions\": [", out);
	for (size_t i = 0; i < summary->function_count; i++) {
		const struct auxflow_function *function = &summary->functions[i];

		begin_item(i, out);
		print_json_name("\"name\": ", function->name, out);
		print_json_name(", \"file\": ", function->file, out);
		fprintf(out, ", \"instructions\": %" PRIu64 "}", function->instructions);
	}
	fputc(']', out);
}

static void print_files(const struct auxflow_summary *summary, FILE *out)
{
	fputs(",\n \"files_with_gaps\": [", out);
	for (size_t i = 0; i < summary->file_count; i++) {
		const struct auxflow_file *file = &summary->files[i];

		begin_item(i, out);
		print_json_name("\"name\": ", file->name, out);
		print_json_name(", \"path\": ", file->path, out);
		fprintf(out, ", \"state\": \"%s\", \"gaps\": %" PRIu64 "}",
			auxflow_file_state_name(file->state), file->gaps);
	}
	fputs("],\n \"unchecked_files\": [", out);
	for (size_t i = 0; i < summary->unchecked_file_count; i++)
		print_json_name(i ? ", " : "", summary->unchecked_files[i].path, out);
	fputc(']', out);
}

/* The detail stands apart, so that the parts of `trace_bytes` add up to its total. */
static void print_account(const struct auxflow_summary *summary, FILE *out)
{
	const __auto_type bytes = &summary->trace_bytes;

	fprintf(out,
		",\n \"trace_bytes\": {\"total\": %" PRIu64 ", \"fast\": %" PRIu64
		", \"library\": %" PRIu64 ", \"undecoded\": %" PRIu64 "}",
		bytes->total, bytes->fast, bytes->library, bytes->undecoded);
	fprintf(out,
		",\n \"undecoded_bytes\": {\"excluded\": %" PRIu64 ", \"no_instructions\": %" PRIu64
		", \"by_cause\": ",
		bytes->excluded, bytes->no_instructions);
	print_json_causes(bytes->by_cause, true, out);
	fprintf(out, "},\n \"repeated_bytes\": %" PRIu64, bytes->repeated);
}

static void print_reports(const struct auxflow_summary *summary, FILE *out)
{
	const char *before = ",\n \"reports\": {";

	for (enum auxflow_report report = AUXFLOW_REPORT_PTWRITE; report < AUXFLOW_REPORT_COUNT;
	     report++, before = ", ")
		fprintf(out, "%s\"%s\": %" PRIu64, before, auxflow_report_name(report),
			summary->reports[report]);
	fprintf(out, "},\n \"cycles\": %" PRIu64 ", \"timed_instructions\": %" PRIu64,
		summary->cycles, summary->timed_instructions);
}

static void print_fleet(const struct fleet *fleet, FILE *out)
{
	fputs(",\n \"captures\": [", out);
	for (size_t i = 0; i < fleet->count; i++) {
		begin_item(i, out);
		print_json_name("\"path\": ", fleet->members[i].path, out);
		print_json_number(", \"instructions\": ", fleet->members[i].instructions, out);
		print_json_number(", \"gaps\": ", fleet->members[i].gaps, out);
		print_json_name(", \"error\": ", fleet->members[i].failure, out);
		fputc('}', out);
	}
	fputc(']', out);
}

void print_stats_json(const struct stats *stats, FILE *out)
{
	const struct auxflow_summary *summary = stats->summary;
	const __auto_type flags = &summary->aux_flags;

	print_json_name("{\"trace\": ", summary->trace, out);
	fprintf(out, ",\n \"instructions\": %" PRIu64, summary->instructions);
	print_time("first_time", summary->first_time, out);
	print_time("last_time", summary->last_time, out);
	fprintf(out, ",\n \"time_in_ticks\": %s", summary->time_in_ticks ? "true" : "false");
	print_threads(summary, out);
	if (stats->arguments->tally.by != AUXFLOW_BY_FUNCTION)
		print_functions(summary, out);
	print_ranking_json(stats, out);
	print_reports(summary, out);
	fprintf(out,
		",\n \"aux_flags\": {\"truncated\": %" PRIu64 ", \"overwrite\": %" PRIu64
		", \"partial\": %" PRIu64 ", \"collision\": %" PRIu64 "}",
		flags->truncated, flags->overwrite, flags->partial, flags->collision);
	fputs(",\n \"gaps\": ", out);
	print_json_causes(summary->gaps, true, out);
	print_files(summary, out);
	print_account(summary, out);
	if (stats->fleet)
		print_fleet(stats->fleet, out);
	fputs("}\n", out);
}
