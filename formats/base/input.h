/* What all readers need: opening files, temporary files, and the errors that go with them. */
#pragma once

#include "decoder/capture/capture.h"

#include <limits.h>

/* False with errno set if the result is too long. An absolute @name stays as it is. */
bool join_path(char path[PATH_MAX], const char *folder, const char *name);

/* Never waits. Gives -1 with errno set for anything but a regular file. */
int open_regular(const char *path, uint64_t *size);

/* These append to capture->files. add_file() closes the file if it fails. */
bool add_file(struct capture *capture, struct trace_file file, struct auxflow_error *error);
bool add_path(struct capture *capture, const char *path, enum file_content content,
	      struct auxflow_error *error);
/* An empty temporary file, which goes away with the capture. */
bool add_spool(struct capture *capture, enum file_content content, struct auxflow_error *error);
bool spool_append(struct trace_file *spool, const void *bytes, size_t size,
		  struct auxflow_error *error);

const char *temporary_folder(void);
/* By errno, for temporary files that the input @name needs. */
void explain_spool(struct auxflow_error *error, const char *name);
#define fail_spool(error, name) (explain_spool(error, name), false)

bool intern(struct capture *capture, const char *text, const char **copy,
	    struct auxflow_error *error);

/* capture_warn() with the error filled in. */
#define warn(capture, error, ...) (capture_warn(capture, __VA_ARGS__) || fail_memory(error))

void explain_limit(struct auxflow_error *error, const char *name, uint64_t limit, const char *what);
#define fail_limit(error, name, limit, what) (explain_limit(error, name, limit, what), false)
