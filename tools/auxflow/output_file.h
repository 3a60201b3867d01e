/*
 * An output that appears whole or not at all. It is written as .NAME.partial in the same folder
 * and then renamed. The partial file is locked and has a fixed name, so two writers take turns,
 * and what a killed run left behind is taken over by the next.
 */
#pragma once

#include "message.h"

struct output_file {
	FILE *stream;
	char *path;               /* for messages, and where the partial file goes in the end */
	char *partial;            /* NULL for standard output, devices and pipes */
	struct output_file *next; /* among those that a signal must remove */
};

/* Have a closed pipe or a size limit fail the write, and not end the process. */
void ignore_write_signals(void);

/* Remove partial files at exit and on fatal signals. Call it before any thread is started. */
void output_files_guard(void);
/* Have it call this as well. */
void output_files_also_remove(void (*remove_more)(void));

/* Between these, a fatal signal makes all writing fail, and then waits for the second call. */
void output_folder_begin(void);
void output_folder_end(void);

/* A @path of NULL or "-" is standard output. @file must stay in place until it is ended. A failure
 * also sets errno. */
bool output_file_open(struct output_file *file, const char *path, struct auxflow_error *error);

/* The same, but while another writer has the partial file, this one uses one named by @id. */
bool output_file_open_beside(struct output_file *file, const char *path, uint64_t id,
			     struct auxflow_error *error);
/* Remove either file, if a killed run left it. */
void output_file_clean_beside(const char *path, uint64_t id);

/* Have @file become @path instead. */
void output_file_redirect(struct output_file *file, const char *path);

/* Each of these ends @file. A closed pipe gives AUXFLOW_ERROR_STOPPED. */
bool output_file_commit(struct output_file *file, struct auxflow_error *error);
void output_file_discard(struct output_file *file);

/* False, with errno set, if what was written to @fd did not arrive. */
bool confirm_writes(int fd);

/* Fill in @error for a write to @path that failed with errno. Gives false. */
bool fail_to_write(struct auxflow_error *error, const char *path);

/* Report the error of a library call that wrote to @path, or NULL, whose name it does not know. */
enum exit_code report_output_error(const struct auxflow_error *error, const char *path);

/* Flush what printf() wrote. Gives EXIT_DONE, or EXIT_FAILED after a message. */
enum exit_code finish_printing(void);
