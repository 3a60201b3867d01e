/* The code store that all captures of a batch or a sum share, within the bound of --code-memory. */
#pragma once

#include "command.h"

struct shared_code *shared_code_create(const struct arguments *arguments,
				       struct auxflow_error *error);
void shared_code_free(struct shared_code *shared);

/* Like auxflow_open(). Any thread may call it. */
struct auxflow_capture *shared_code_open(struct shared_code *shared, const char *path,
					 struct auxflow_error *error);
