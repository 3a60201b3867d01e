/* A command, and what the user asked of it. To add one, define it and list it in commands.c. */
#pragma once

#include "auxflow.h"
#include "message.h"
#include "values.h"

/* A command takes whole groups of options, and all those that are in none. */
enum option_group {
	OPTIONS_CAPTURE = 1 << 0, /* one capture in and one file out */
	OPTIONS_CODE = 1 << 1,
	OPTIONS_JOBS = 1 << 2,
	OPTIONS_FILTER = 1 << 3,
	OPTIONS_DECODING = 1 << 4,
	OPTIONS_TEXT = 1 << 5,
	OPTIONS_JSON = 1 << 6,
	OPTIONS_BATCH = 1 << 7,
	OPTIONS_EXPORT = 1 << 8,
	OPTIONS_OUTPUT = 1 << 9,  /* -o alone */
	OPTIONS_STACKS = 1 << 10, /* only those about call stacks */
	OPTIONS_RANKING = 1 << 11,
	OPTIONS_SOURCE = 1 << 12,
	OPTIONS_LATENCY = 1 << 16,
	OPTIONS_BACKTRACE = 1 << 17,
	OPTIONS_DIFF = 1 << 18,
};

#define ALL_CAUSES UINT32_MAX

struct strings {
	const char **items;
	size_t count;
};

struct arguments {
	const struct command *command;
	struct strings operands;
	struct strings symfs;
	const char *vmlinux, *kallsyms;
	struct auxflow_input input;
	struct auxflow_options options;
	struct auxflow_output output;
	struct auxflow_script script;
	struct auxflow_tally_options tally;
	struct {
		bool is_wanted;
		uint64_t top;                  /* or 0 */
		const struct measure *measure; /* or NULL */
	} ranking;
	struct strings source_folders;
	const char *output_path;
	char *input_words; /* the options that say how to read a capture, for a shell; or NULL */
	const char *other_capture; /* to compare the first with */
	uint32_t strict_causes;    /* a bit for each enum auxflow_cause */
	bool json, flame_graph;
	bool help;
	struct {
		const char *out_dir;
		struct strings lists;
		unsigned shard, shard_count; /* shard < shard_count */
		uint64_t code_megabytes;
		bool force, discard, lists_passed_over;
	} batch;
};

struct option_spec;
struct session;

struct command {
	const char *name;
	const char *operands; /* for the usage line; if NULL, `refuse` gets them */
	const char *summary;
	const char *details; /* whole lines */
	const char *examples;
	const struct option_spec *options; /* or NULL for the common ones */
	unsigned option_groups;
	choice_names *first_operands; /* or NULL if that is a file */
	bool writes_folder; /* which -o must name; its session's output is standard output */
	/* Checks the whole, and takes out operands that are no capture. False after a message. */
	bool (*prepare)(struct arguments *arguments);
	/* Explains an option or operand that it does not take, if it knows better than the parser.
	 */
	bool (*refuse)(const char *word, bool is_close_to_option);
	/* `work` finds its one capture and its output open. If `run` is set too, that decides. */
	enum exit_code (*work)(struct session *session);
	enum exit_code (*run)(const struct arguments *arguments);
};

extern const struct command info_command, decode_command, stats_command, annotate_command,
	verify_command, dump_command, convert_command, pack_command, script_command, export_command,
	merge_command, latency_command, stack_command, diff_command;
