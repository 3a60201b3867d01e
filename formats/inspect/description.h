/* What `auxflow info` prints. */
#pragma once

#include "decoder/capture/capture.h"

/* @files[i] says what became of capture->code_files.items[i]. Anything but JSON gives text. */
bool describe_capture(const struct capture *capture, const struct auxflow_file *files,
		      size_t file_count, enum auxflow_syntax syntax, FILE *out);

/* Such as "ETMv4". */
