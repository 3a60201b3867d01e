#include "perf_options.h"

#include <stdlib.h>
#include <string.h>

enum {
	CALL_TRACE_FILE_WIDTH = 50
};

static void add_letters(struct arguments *arguments, const char *letters)
{
	char *earlier = (char *)arguments->script.itrace;

	arguments->script.itrace = format_string("%s,%s", earlier ? earlier : "", letters);
	free(earlier);
}

static void add_list(struct arguments *arguments, const char *list)
{
	const char **lists = (const char **)arguments->script.fields;

	append(lists, arguments->script.field_count, list);
	arguments->script.fields = lists;
}

static bool add_itrace(struct arguments *arguments, char *value)
{
	if (value)
		add_letters(arguments, value);
	return true;
}

static bool add_fields(struct arguments *arguments, char *value)
{
	add_list(arguments, value);
	return true;
}

static bool use_preset(struct arguments *arguments, const char *letters, const char *fields)
{
	add_letters(arguments, letters);
	add_list(arguments, fields);
	return arguments->script.nanoseconds = true;
}

static bool trace_calls(struct arguments *arguments, char *value)
{
	(void)value;
	arguments->script.file_width = CALL_TRACE_FILE_WIDTH;
	return use_preset(arguments, "cewp", "-ip,-addr,-event,-period,+callindent");
}

static bool trace_calls_and_returns(struct arguments *arguments, char *value)
{
	(void)value;
	return use_preset(arguments, "crewp", "-ip,-addr,-event,-period,+callindent,+flags");
}

static const char *instruction_forms(size_t index)
{
	static const char *const names[] = { "raw", "disasm", NULL };

	return names[index];
}

static bool trace_instructions(struct arguments *arguments, char *value)
{
	int form = value ? parse_choice("--insn-trace", value, instruction_forms) : 0;

	return form >= 0 && use_preset(arguments, "i0ns",
				       form ? "+disasm,-event,-period" : "+insn,-event,-period");
}

static bool set_graph_function(struct arguments *arguments, char *value)
{
	arguments->script.graph_function = value;
	return true;
}

static bool set_time(struct arguments *arguments, char *value)
{
	if (!strchr(value, '%'))
		return parse_time_range("--time", value, &arguments->options);
	arguments->script.time_percent = value;
	return true;
}

/* clang-format off */
const struct option_spec perf_options[] = {
	{ "input", "CAPTURE", "the default is perf.data", .letter = 'i', .same_as = "input" },
	{ "itrace", "LETTERS", "the events to make; the default is cxwopeI",
	  .value_is_optional = true, .value_may_be_empty = true, .apply = add_itrace,
	  .again = ADDS },
	{ "no-itrace", NULL, "decode no trace: only samples and records", FLAG(script.no_itrace) },
	{ "fields", "LIST", "the fields, or changes to them with + and -", .letter = 'F',
	  .value_may_be_empty = true, .apply = add_fields, .again = ADDS },
	{ "ns", NULL, "times in nanoseconds", FLAG(script.nanoseconds) },
	{ "reltime", NULL, "times from the first line", FLAG(script.relative_time) },
	{ "deltatime", NULL, "times from the line before", FLAG(script.delta_time) },
	{ "call-trace", NULL, "calls, indented", .apply = trace_calls },
	{ "call-ret-trace", NULL, "calls and returns, indented", .apply = trace_calls_and_returns },
	{ "graph-function", "LIST", "keep only what runs in these functions",
	  .apply = set_graph_function, .again = IS_REFUSED },
	{ "insn-trace", "FORM", "every instruction: raw (the default) or disasm",
	  .value_is_optional = true, .choices = instruction_forms, .apply = trace_instructions },
	{ "xed", NULL, "assembly in place of the bytes", FLAG(script.disassembles) },
	{ "show-switch-events", NULL, "also context switches", FLAG(script.switch_events) },
	{ "show-mmap-events", NULL, "also maps of code", FLAG(script.mmap_events) },
	{ "show-task-events", NULL, "also forks, names and exits", FLAG(script.task_events) },
	{ "time", "START,END", "keep only these seconds, or a share such as 10%/2",
	  .apply = set_time, .again = IS_REFUSED },
	{ "cpu", "LIST", "keep only these CPUs, such as 0,2-3", .letter = 'C', .same_as = "cpu" },
	{ "pid", "LIST", "keep only these processes", .same_as = "pid" },
	{ "tid", "LIST", "keep only these threads", .same_as = "tid" },
	{ "comms", "LIST", "keep only threads with these names", .letter = 'c',
	  .same_as = "comm" },
	{ "symfs", "DIR", "look for code under DIR; may repeat", .same_as = "symfs" },
	{ "vmlinux", "FILE", "the kernel, if the capture has no kcore", .letter = 'k',
	  .same_as = "vmlinux" },
	{ "kallsyms", "FILE", "a copy of the recording's /proc/kallsyms", .same_as = "kallsyms" },
	{ "force", NULL, "read a capture of any owner, as auxflow always does", .letter = 'f' },
	{ "demangle", NULL, "demangle names, as auxflow always does", .letter = 0 },
	{ "no-inline", NULL, "no inlined frames, which auxflow never adds", .letter = 0 },
	{ "strict", "CAUSES", "exit 3 on any gap, or on one with these causes",
	  .value_is_optional = true, .same_as = "strict" },
	{ "engine", "ENGINE", "fast (the default), or library", .same_as = "engine" },
	{ "jobs", "N", "threads; the default is the CPUs available", .same_as = "jobs" },
	{ "help", NULL, "show this help", .letter = 'h', FLAG(help) },
	{ .name = NULL },
};

/* Options of perf that another command stands in for. */
static const struct {
	const char *options; /* each between spaces */
	const char *advice;
} refusals[] = {
	{ " -D --dump-raw-trace --show-lost-events --show-round-events --show-bpf-events "
	  "--show-cgroup-events --show-namespace-events --show-text-poke-events ",
	  "'auxflow dump' lists the records and packets" },
	{ " -s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters ",
	  "'auxflow decode --format jsonl' gives the flow to a program" },
	{ " -S --symbols --stop-bt --dsos --addr-range ",
	  "'auxflow decode --function NAME' keeps what runs in a function" },
	{ " --header --header-only -I --show-info ", "'auxflow info' describes the recording" },
	{ " --inline --full-source-path ",
	  "'auxflow decode --fields ip,src' has full paths and inlined calls" },
	{ " --max-stack -G --hide-call-graph ", "'auxflow script --itrace=gN' sets a chain's size" },
	{ " --per-event-dump -o --output ", "'auxflow decode -o FILE' writes a file" },
};
/* clang-format on */

bool refuse_perf_option(const char *word, bool is_close_to_option)
{
	if (*word != '-') {
		message("script runs no scripts and takes no operand, but got '%s'; name a capture "
			"with -i, or see 'auxflow decode --format jsonl'",
			word);
		return true;
	}
	char *key = format_string(" %s ", word);
	const char *advice = NULL;

	for (size_t i = 0; i < ARRAY_COUNT(refusals); i++)
		if (strstr(refusals[i].options, key))
			advice = refusals[i].advice;
	free(key);
	if (!advice && is_close_to_option)
		return false;
	message("script does not support %s; %s", word,
		advice ?: "'auxflow decode' has auxflow's own ways to choose and show the flow");
	return true;
}
