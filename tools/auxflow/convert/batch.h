/*
 * Batch conversion: find the captures (inputs.c), give each an output of its own (naming.c), keep
 * this shard's, drop those that are up to date (stamp.c), and convert the rest (task.c) on all
 * cores (workers.c). Each result goes into the manifest at once, so a run can stop anywhere.
 */
#pragma once

#include "command.h"

#define MANIFEST_NAME "manifest.jsonl"

enum status {
	STATUS_OK,
	STATUS_LOSSY,
	STATUS_MISSING_CODE,
	STATUS_NO_TRACE,
	STATUS_FAILED,
	STATUS_COUNT
};

extern const char *const status_names[STATUS_COUNT];

struct result {
	enum status status;
	uint64_t instructions;
	uint64_t gaps[AUXFLOW_CAUSE_COUNT];
	bool has_flow;
	bool has_output;
	uint64_t output_bytes;
	uint64_t stamp; /* of all that the output was made from */
};

struct task {
	char *input;      /* absolute, with no links but perhaps the last part */
	uint64_t id;      /* a hash of `input` */
	size_t mirrored;  /* where in `input` the part starts that the output mirrors */
	uint64_t size;    /* of the input: the measure of its work */
	char *output;     /* below the output folder */
	unsigned tries;   /* at finding a free name for it */
	bool is_put_off;  /* it failed in a way that others may have caused, and is tried again */
	bool owns_output; /* the manifest says that it made this file */
	bool up_to_date;  /* `result` stands, and is from the manifest */
	struct result result;
	char **problems; /* with its code files, worst first */
	size_t problem_count;
};

void task_free(struct task *task);

struct tasks {
	struct task *items;
	size_t count;
};

struct file_id {
	uint64_t device, inode;
};

struct batch {
	const struct arguments *arguments;
	struct tasks tasks;
	struct file_id *inputs; /* of all shards, sorted */
	size_t input_count;
	size_t passed_over; /* files in folders that are no captures */
	struct shared_code *code;
	struct manifest *manifest;
};

/* The caller frees the result. */
static inline char *path_in_out_dir(const struct arguments *arguments, const char *name)
{
	return format_string("%s/%s", arguments->batch.out_dir, name);
}

/* Fill in `tasks`, sorted by input. Only a list that cannot be read is a failure. */
bool find_inputs(struct batch *batch, struct auxflow_error *error);

/* Give each task its `output`, and drop those of other shards. */
void name_outputs(struct batch *batch);

/* Move the `output` on if another run has taken it since. The caller has the manifest's lock. */
void settle_output(const struct batch *batch, struct task *task);

/* Set `up_to_date` if the manifest's result for @task still stands. */
void check_task(struct batch *batch, struct task *task);

/* Convert @task with @options, and put its result into the manifest, or set `is_put_off`. */
void convert_task(struct batch *batch, struct task *task, const struct auxflow_options *options);

/* Check all tasks, then convert those that need it. */
void run_tasks(struct batch *batch);

/* Print the table and say what code is missing. Gives the batch's exit code. */
enum exit_code report_batch(const struct batch *batch);
