#include "perf_options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "parser.h"
#include "values.h"

enum {
	CODE_FIRST_LONG = 256, /* past the letters */
	CALL_TRACE_FILE_WIDTH = 50,
	HIGHEST_CPU = 1 << 16
};

struct perf_option {
	const char *name;
	const char *value; /* what the help calls it, or NULL for a flag */
	const char *help;
	char letter;
	bool value_is_optional;
	/* It has at most one of these. With none, it asks for what auxflow does anyway. */
	const char *same_as; /* an option of the other commands */
	bool (*apply)(struct arguments *arguments, char *value);
	size_t flag;
};

static bool apply_common(const char *name, struct arguments *arguments, char *value)
{
	const struct option_spec *spec = option_specs;

	while (strcmp(spec->name, name) != 0)
		spec++;
	return spec->apply(arguments, value);
}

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

static bool trace_instructions(struct arguments *arguments, char *value)
{
	(void)value;
	return use_preset(arguments, "i0ns", "+insn,-event,-period");
}

/* As the other commands' list, but with ranges such as 0-3. */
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

#define FLAG(field) .flag = offsetof(struct arguments, field)

/* clang-format off */
static const struct perf_option perf_options[] = {
	{ "input", "CAPTURE", "the default is perf.data", 'i', .same_as = "input" },
	{ "itrace", "LETTERS", "the events to make; the default is cxwope",
	  .value_is_optional = true, .apply = add_itrace },
	{ "fields", "LIST", "the fields, or changes to them with + and -", 'F',
	  .apply = add_fields },
	{ "ns", NULL, "times in nanoseconds", FLAG(script.nanoseconds) },
	{ "call-trace", NULL, "calls, indented", .apply = trace_calls },
	{ "call-ret-trace", NULL, "calls and returns, indented", .apply = trace_calls_and_returns },
	{ "insn-trace", NULL, "every instruction, with its bytes", .apply = trace_instructions },
	{ "xed", NULL, "assembly in place of the bytes", FLAG(script.disassembles) },
	{ "show-switch-events", NULL, "also context switches", FLAG(script.switch_events) },
	{ "show-mmap-events", NULL, "also maps of code", FLAG(script.mmap_events) },
	{ "show-task-events", NULL, "also forks, names and exits", FLAG(script.task_events) },
	{ "time", "START,END", "keep only these seconds", .same_as = "time" },
	{ "cpu", "LIST", "keep only these CPUs, such as 0,2-3", 'C', .apply = add_cpus },
	{ "pid", "LIST", "keep only these processes", .same_as = "pid" },
	{ "tid", "LIST", "keep only these threads", .same_as = "tid" },
	{ "comms", "LIST", "keep only threads with these names", 'c', .same_as = "comm" },
	{ "symfs", "DIR", "look for code under DIR; may repeat", .same_as = "symfs" },
	{ "vmlinux", "FILE", "the kernel, if the capture has no kcore", 'k', .same_as = "vmlinux" },
	{ "kallsyms", "FILE", "a copy of the recording's /proc/kallsyms", .same_as = "kallsyms" },
	{ "force", NULL, "read a capture of any owner, as auxflow always does", .letter = 'f' },
	{ "demangle", NULL, "demangle names, as auxflow always does", .letter = 0 },
	{ "no-inline", NULL, "no inlined frames, which auxflow never adds", .letter = 0 },
	{ "strict", "CAUSES", "exit 3 on any gap, or on one with these causes",
	  .value_is_optional = true, .same_as = "strict" },
	{ "engine", "ENGINE", "fast (the default), or library", .same_as = "engine" },
	{ "jobs", "N", "threads; the default is the CPUs available", .same_as = "jobs" },
	{ "help", NULL, "show this help", 'h', FLAG(help) },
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
	{ " -S --symbols --graph-function --stop-bt --dsos --addr-range ",
	  "'auxflow decode --function NAME' keeps what runs in a function" },
	{ " --header --header-only -I --show-info ", "'auxflow info' describes the recording" },
	{ " --inline --full-source-path ",
	  "'auxflow decode --fields ip,src' has full paths and inlined calls" },
	{ " --reltime --deltatime ", "'auxflow decode --show calls' has the duration of each call" },
	{ " --max-stack -G --hide-call-graph ", "'auxflow script --itrace=gN' sets a chain's size" },
	{ " --per-event-dump -o --output ", "'auxflow decode -o FILE' writes a file" },
};
/* clang-format on */

static void refuse(const char *word)
{
	char *key = format_string(" %.*s ", (int)strcspn(word, "="), word);
	const char *advice = "'auxflow decode' has auxflow's own ways to choose and show the flow";

	for (size_t i = 0; i < ARRAY_COUNT(refusals); i++)
		if (strstr(refusals[i].options, key))
			advice = refusals[i].advice;
	message("script does not support%.*s; %s", (int)strlen(key) - 1, key, advice);
	free(key);
}

static int code_of(const struct perf_option *option)
{
	return option->letter ? option->letter : CODE_FIRST_LONG + (int)(option - perf_options);
}

/* Acts on what getopt_long() returned for @word. */
static bool take_option(struct arguments *arguments, int code, const char *word)
{
	const struct perf_option *option = NULL;

	for (size_t i = 0; i < ARRAY_COUNT(perf_options); i++)
		if (code_of(&perf_options[i]) == (code == '?' || code == ':' ? optopt : code))
			option = &perf_options[i];
	if (!option)
		refuse(optopt ? (const char[]){ '-', (char)optopt, '\0' } : word);
	else if (code == '?')
		message("--%s takes no value", option->name);
	else if (code == ':' || (option->same_as && optarg && !*optarg))
		message("--%s needs a value: --%s=%s", option->name, option->name, option->value);
	else if (option->same_as)
		return apply_common(option->same_as, arguments, optarg);
	else if (option->apply)
		return option->apply(arguments, optarg);
	else
		return !option->flag || (*(bool *)((char *)arguments + option->flag) = true);
	return false;
}

static bool check_together(const struct arguments *arguments, const char *operand)
{
	struct auxflow_error error;

	if (operand)
		message("script runs no scripts and takes no operand, but got '%s'; name a capture "
			"with -i, or see 'auxflow decode --format jsonl'",
			operand);
	else if (arguments->operands.count > 1)
		message("script takes one capture, but got -i twice");
	else if (!auxflow_script_check(&arguments->script, &error))
		message("%s", error.message);
	else
		return true;
	return false;
}

bool parse_perf_options(int argc, char **argv, struct arguments *arguments)
{
	struct option long_options[ARRAY_COUNT(perf_options) + 1] = { 0 };
	char letters[2 * ARRAY_COUNT(perf_options) + sizeof ":"] = ":", *end = letters + 1;

	for (size_t i = 0; i < ARRAY_COUNT(perf_options); i++) {
		const struct perf_option *option = &perf_options[i];
		int value = option->value_is_optional ? optional_argument
			    : option->value           ? required_argument
						      : no_argument;

		long_options[i] = (struct option){ option->name, value, NULL, code_of(option) };
		if (option->letter) {
			*end++ = option->letter;
			end = stpcpy(end, option->value ? ":" : "");
		}
	}
	for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;)
		if (!take_option(arguments, code, argv[optind - 1]))
			return false;
	return arguments->help || check_together(arguments, argv[optind]);
}

void perf_options_free(struct arguments *arguments)
{
	free((void *)arguments->script.itrace);
	free((void *)arguments->script.fields);
	arguments_free(arguments);
}

void print_perf_options(FILE *out)
{
	for (size_t i = 0; i < ARRAY_COUNT(perf_options); i++) {
		const struct perf_option *option = &perf_options[i];

		print_option_help(
			&(struct option_spec){ .name = option->name,
					       .value = option->value,
					       .help = option->help,
					       .letter = option->letter,
					       .value_is_optional = option->value_is_optional },
			out);
	}
}
