/* What a summary means for the user: the loss, what to do about it, and the exit code. */
#pragma once

#include "command.h"

/* The gaps whose cause has its bit in @causes. */
uint64_t count_gaps(const uint64_t gaps[AUXFLOW_CAUSE_COUNT], uint32_t causes);

/* Whether gaps come from code files that are absent or are not the ones that ran. */
bool lacks_code(const struct auxflow_summary *summary);

bool has_filter(const struct auxflow_options *options);

/* Whether there are no instructions, and no filter explains it. */
bool gave_no_flow(const struct auxflow_summary *summary, const struct auxflow_options *options,
		  enum auxflow_show show);

/* What is wrong with @file, as a sentence that names it. The caller frees it. Not escaped. */
char *describe_file_problem(const struct auxflow_file *file);

/* Those from number @first on. Gives the number of the next. */
size_t report_warnings(const struct auxflow_capture *capture, const char *path, size_t first);

/* Tell standard error, in a few lines, about the gaps and the code files behind them. */
void report_loss(const struct auxflow_summary *summary);

/* The exit code for decoding @path, with a message if that is not EXIT_DONE. */
enum exit_code judge(const struct auxflow_summary *summary, const struct arguments *arguments,
		     const char *path);
