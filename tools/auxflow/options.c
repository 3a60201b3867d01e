#include "options.h"

#include <string.h>

#include "export_options.h"
#include "input_options.h"
#include "stats/tally_options.h"
#include "values.h"

#define HIGHEST_CPU 65536
#define MAX_JOBS 1024
#define MAX_SHARDS 1000000

static bool add_input(struct arguments *arguments, char *value)
{
	append(arguments->operands.items, arguments->operands.count, value);
	return true;
}

static bool set_output(struct arguments *arguments, char *value)
{
	arguments->output_path = value;
	return true;
}

static bool add_symfs(struct arguments *arguments, char *value)
{
	append(arguments->symfs.items, arguments->symfs.count, value);
	return true;
}

static bool set_vmlinux(struct arguments *arguments, char *value)
{
	arguments->vmlinux = value;
	return true;
}

static bool set_kallsyms(struct arguments *arguments, char *value)
{
	arguments->kallsyms = value;
	return true;
}

static bool set_function(struct arguments *arguments, char *value)
{
	arguments->options.function = value;
	return true;
}

static bool set_jobs(struct arguments *arguments, char *value)
{
	uint64_t jobs = 0;
	bool valid = parse_number("--jobs", value, 1, MAX_JOBS, &jobs);

	arguments->options.jobs = (unsigned)jobs;
	return valid;
}

static bool add_ids(const char *option, char *list, struct auxflow_ids *ids)
{
	for (const char *item; (item = strsep(&list, ","));) {
		int32_t *items = (int32_t *)ids->ids;
		uint64_t id;

		if (!parse_number(option, item, 0, INT32_MAX, &id))
			return false;
		append(items, ids->count, (int32_t)id);
		ids->ids = items;
	}
	return true;
}

static bool add_tids(struct arguments *arguments, char *value)
{
	return add_ids("--tid", value, &arguments->options.tids);
}

static bool add_pids(struct arguments *arguments, char *value)
{
	return add_ids("--pid", value, &arguments->options.pids);
}

static bool add_cpus(struct arguments *arguments, char *list)
{
	for (char *item; (item = strsep(&list, ","));) {
		const char *first = strsep(&item, "-");
		uint64_t cpu, last;

		if (!parse_number("--cpu", first, 0, HIGHEST_CPU, &cpu) ||
		    !parse_number("--cpu", item ? item : first, cpu, HIGHEST_CPU, &last))
			return false;
		for (; cpu <= last; cpu++) {
			int32_t *cpus = (int32_t *)arguments->options.cpus.ids;

			append(cpus, arguments->options.cpus.count, (int32_t)cpu);
			arguments->options.cpus.ids = cpus;
		}
	}
	return true;
}

static bool add_comms(struct arguments *arguments, char *value)
{
	const char **comms = (const char **)arguments->options.comms;

	for (const char *comm; (comm = strsep(&value, ","));)
		append(comms, arguments->options.comm_count, comm);
	arguments->options.comms = comms;
	return true;
}

static bool set_time(struct arguments *arguments, char *value)
{
	return parse_time_range("--time", value, &arguments->options);
}

static bool set_last(struct arguments *arguments, char *value)
{
	return parse_number("--last", value, 1, INT64_MAX, &arguments->options.last);
}

static bool set_depth(struct arguments *arguments, char *value)
{
	return parse_number("--depth", value, 1, INT32_MAX, &arguments->output.depth);
}

static const char *engine_names(size_t index)
{
	static const char *const names[] = {
		[AUXFLOW_ENGINE_FAST] = "fast",
		[AUXFLOW_ENGINE_LIBRARY] = "library",
		NULL,
	};

	return names[index];
}

static bool set_engine(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--engine", value, engine_names);

	arguments->options.engine = (enum auxflow_engine)choice;
	return choice >= 0;
}

static const char *cause_names(size_t index)
{
	return index < AUXFLOW_CAUSE_COUNT ? auxflow_cause_name((enum auxflow_cause)index) : NULL;
}

static bool add_strict_causes(struct arguments *arguments, char *value)
{
	if (!value)
		arguments->strict_causes = ALL_CAUSES;
	for (const char *name; (name = strsep(&value, ","));) {
		int cause = parse_choice("--strict", name, cause_names);

		if (cause < 0)
			return false;
		arguments->strict_causes |= 1U << cause;
	}
	return true;
}

static const char *show_names(size_t index)
{
	static const char *const names[] = {
		[AUXFLOW_SHOW_BRANCHES] = "branches",
		[AUXFLOW_SHOW_INSTRUCTIONS] = "instructions",
		[AUXFLOW_SHOW_GAPS] = "gaps",
		[AUXFLOW_SHOW_CALLS] = "calls",
		NULL,
	};

	return names[index];
}

static bool set_show(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--show", value, show_names);

	arguments->output.show = (enum auxflow_show)choice;
	return choice >= 0;
}

static bool set_fields(struct arguments *arguments, char *value)
{
	arguments->output.fields = value;
	return true;
}

static const char *syntax_names(size_t index)
{
	static const char *const names[] = {
		[AUXFLOW_TEXT] = "text",
		[AUXFLOW_CSV] = "csv",
		[AUXFLOW_JSON] = "jsonl",
		NULL,
	};

	return names[index];
}

static bool set_format(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--format", value, syntax_names);

	arguments->output.syntax = (enum auxflow_syntax)choice;
	return choice >= 0;
}

static bool set_out_dir(struct arguments *arguments, char *value)
{
	arguments->batch.out_dir = value;
	return true;
}

static bool add_list(struct arguments *arguments, char *value)
{
	append(arguments->batch.lists.items, arguments->batch.lists.count, value);
	return true;
}

static bool set_shard(struct arguments *arguments, char *value)
{
	const char *first = strsep(&value, "/");
	uint64_t shard, count;

	if (!value) {
		message("--shard takes I/N, such as 1/4 for the first of four");
		return false;
	}
	if (!parse_number("the N of --shard I/N", value, 1, MAX_SHARDS, &count) ||
	    !parse_number("the I of --shard I/N", first, 0, count, &shard))
		return false;
	/* Schedulers count from 0 or from 1. Either way, each shard comes up once. */
	arguments->batch.shard = (unsigned)(shard % count);
	arguments->batch.shard_count = (unsigned)count;
	return true;
}

static bool set_code_memory(struct arguments *arguments, char *value)
{
	return parse_number("--code-memory", value, 0, UINT32_MAX,
			    &arguments->batch.code_megabytes);
}

/* clang-format off */
const struct option_spec common_options[] = {
	{ "out-dir", "DIR", "write the outputs and manifest.jsonl here",
	  OPTIONS_BATCH, .apply = set_out_dir, .mistaken_as = "-o" },
	{ "from-list", "FILE", "more inputs, one a line or ended by NUL; - is stdin",
	  OPTIONS_BATCH, .apply = add_list, .again = ADDS },
	{ "shard", "I/N", "do only part I of N, counting from 0 or from 1",
	  OPTIONS_BATCH, .apply = set_shard, .again = IS_REFUSED },
	{ "code-memory", "MB", "for code that captures share; the default is 512",
	  OPTIONS_BATCH, .apply = set_code_memory },
	{ "force", NULL, "also convert what is up to date",
	  OPTIONS_BATCH, FLAG(batch.force) },
	{ "discard", NULL, "make the text but keep only the manifest",
	  OPTIONS_BATCH, FLAG(batch.discard) },
	{ "list-passed-over", NULL, "name the files that are no captures",
	  OPTIONS_BATCH, FLAG(batch.lists_passed_over) },
	{ "to", "FORMAT", "a format of 'auxflow export', in place of text",
	  OPTIONS_BATCH, .apply = set_export_format, .choices = export_format_names },
	{ "binary", "FILE", "what a profile or coverage is for, or all",
	  OPTIONS_EXPORT, .apply = set_binary, .again = IS_REFUSED },
	{ "contexts", NULL, "make llvm-profgen's profile context-sensitive",
	  OPTIONS_EXPORT, FLAG(output.contexts) },
	{ "autofdo-base", "BASE", "file (the default), or load for AutoFDO 0.19",
	  OPTIONS_EXPORT, .apply = set_autofdo_base, .choices = autofdo_base_names },
	{ "weight", "WEIGHT", "of stacks: instructions (the default) or time",
	  OPTIONS_EXPORT | OPTIONS_DIFF, .apply = set_weight, .choices = weight_names },
	{ "flamegraph", NULL, "write a flame graph of the change, as HTML",
	  OPTIONS_DIFF, FLAG(flame_graph) },
	{ "title", "TEXT", "of a flame graph; the default names the capture",
	  OPTIONS_EXPORT | OPTIONS_DIFF, .apply = set_title },
	{ "inverted", NULL, "open a flame graph with callees before callers",
	  OPTIONS_EXPORT | OPTIONS_DIFF, FLAG(output.inverted) },
	{ "at", "POINT", "a time, or the last visit to FUNCTION or FILE:LINE",
	  OPTIONS_BACKTRACE, .apply = set_point, .again = IS_REFUSED, .mistaken_as = "--function" },
	{ "top", "N", "list only the first N",
	  OPTIONS_LATENCY | OPTIONS_DIFF, .apply = set_top },
	{ "rank", "MEASURE", "by time (the default), cpu, self or instructions",
	  OPTIONS_LATENCY, .apply = set_rank, .choices = rank_names, .mistaken_as = "--sort" },
	{ "min-duration", "TIME", "leave out shorter calls, as in 5us",
	  OPTIONS_TEXT | OPTIONS_EXPORT, .apply = set_min_duration },
	{ "depth", "N", "show only N levels of a call tree",
	  OPTIONS_TEXT, .apply = set_depth },
	{ "no-inline", NULL, "leave inlined functions out of call stacks",
	  OPTIONS_TEXT | OPTIONS_EXPORT | OPTIONS_STACKS, FLAG(options.no_inline) },
	{ "by", "WHAT", "rank by function, line, branch, file or binary",
	  OPTIONS_RANKING, .apply = set_by, .choices = by_names },
	{ "top", "N", "list only the first N; the default for text is 20",
	  OPTIONS_RANKING, .apply = set_row_limit },
	{ "rank", "MEASURE", "for SPE: by latency (the default), l1_misses, ...",
	  OPTIONS_RANKING, .apply = set_measure, .choices = measure_names, .mistaken_as = "--sort" },
	{ "source", NULL, "show lines of source in place of instructions",
	  OPTIONS_SOURCE, FLAG(tally.own_lines) },
	{ "source-dir", "DIR", "the same, with the sources in DIR; may repeat",
	  OPTIONS_SOURCE, .apply = add_source_folder, .again = ADDS },
	{ "show", "WHAT", "branches (the default), instructions, calls or gaps",
	  OPTIONS_TEXT, .apply = set_show, .choices = show_names, .mistaken_as = "--itrace" },
	{ "fields", "LIST", "columns for programs, with tabs between them",
	  OPTIONS_TEXT, .apply = set_fields },
	{ "format", "FORMAT", "text (the default), csv or jsonl",
	  OPTIONS_TEXT, .apply = set_format, .choices = syntax_names, .mistaken_as = "--json" },
	{ "compress", NULL, "compress the output with zstd",
	  OPTIONS_TEXT | OPTIONS_EXPORT, FLAG(output.compress) },
	{ "json", NULL, "write JSON",
	  OPTIONS_JSON, FLAG(json) },
	{ "input", "CAPTURE", "another way to name the capture",
	  OPTIONS_CAPTURE, .apply = add_input, .again = ADDS, .letter = 'i' },
	{ "output", "FILE", "write there, whole or not at all",
	  OPTIONS_CAPTURE | OPTIONS_OUTPUT, .apply = set_output, .letter = 'o',
	  .again = IS_REFUSED },
	{ "raw", "KIND", "bare pt, etr, trbe, spe, [etr-]{etm3,ptm,cortex-m}",
	  OPTIONS_CAPTURE, .apply = set_raw, .choices = raw_names },
	{ "image", "CODE", "FILE@ADDRESS[:OFFSET:SIZE]; may repeat",
	  OPTIONS_CAPTURE, .apply = add_image, .again = ADDS },
	{ "cpu-model", "F/M/S", "family, model and stepping, for PT errata",
	  OPTIONS_CAPTURE, .apply = set_cpu_model },
	{ "trace-id", "LIST", "the sources in a bare etr buffer",
	  OPTIONS_CAPTURE, .apply = add_trace_ids, .again = ADDS },
	{ "etm", "LIST", "registers for a bare buffer, as configr=0x800",
	  OPTIONS_CAPTURE, .apply = set_etm_registers, .again = ADDS },
	{ "symfs", "DIR", "code is in this folder or archive; may repeat",
	  OPTIONS_CODE, .apply = add_symfs, .again = ADDS },
	{ "vmlinux", "FILE", "the kernel, if the capture has no kcore",
	  OPTIONS_CODE, .apply = set_vmlinux },
	{ "kallsyms", "FILE", "a copy of the recording's /proc/kallsyms",
	  OPTIONS_CODE, .apply = set_kallsyms },
	{ "tid", "LIST", "keep only these threads",
	  OPTIONS_FILTER, .apply = add_tids, .again = ADDS },
	{ "pid", "LIST", "keep only these processes",
	  OPTIONS_FILTER, .apply = add_pids, .again = ADDS },
	{ "cpu", "LIST", "keep only these CPUs, such as 0,2-3",
	  OPTIONS_FILTER, .apply = add_cpus, .again = ADDS },
	{ "comm", "LIST", "keep only threads with these names",
	  OPTIONS_FILTER, .apply = add_comms, .again = ADDS },
	{ "time", "START,END", "keep these seconds, or +1ms,+2ms from the start",
	  OPTIONS_FILTER, .apply = set_time, .again = IS_REFUSED },
	{ "function", "NAME", "keep only what runs in NAME and its callees",
	  OPTIONS_TEXT | OPTIONS_EXPORT | OPTIONS_DIFF, .apply = set_function, .again = IS_REFUSED },
	{ "last", "N", "keep only the last N lines of each thread",
	  OPTIONS_TEXT, .apply = set_last },
	{ "strict", "CAUSES", "exit 3 on any gap, or on one with these causes",
	  OPTIONS_DECODING, .apply = add_strict_causes, .choices = cause_names,
	  .again = ADDS, .value_is_optional = true },
	{ "engine", "ENGINE", "fast (the default), or library: libipt, OpenCSD",
	  OPTIONS_DECODING, .apply = set_engine, .choices = engine_names },
	{ "jobs", "N", "threads; the default is the CPUs available",
	  OPTIONS_JOBS, .apply = set_jobs, .letter = 'j' },
	{ "help", NULL, "show this help",
	  FLAG(help), .letter = 'h' },
	{ .name = NULL },
};
/* clang-format on */

const struct option_spec *option_meaning(const struct option_spec *spec)
{
	const struct option_spec *common = common_options;

	if (!spec->same_as)
		return spec;
	while (strcmp(common->name, spec->same_as) != 0)
		common++;
	return common;
}

const struct option_spec *next_option(const struct command *command, const struct option_spec *spec)
{
	for (spec = spec ? spec + 1 : options_of(command); spec->name; spec++)
		if (command_takes(command, spec))
			return spec;
	return NULL;
}
