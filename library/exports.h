/* The one table of formats: their names, their options and who writes them. */
#pragma once

#include "decoder/run/pass.h"

/* Whether the format takes the options that are set. */
bool export_check(const struct auxflow_output *output, struct auxflow_error *error);

struct export_target {
	int fd;
	auxflow_profile_callback *callback; /* if set, it takes a profile of each binary instead */
	void *context;
};

struct auxflow_summary *export_flow(const struct auxflow_capture *capture,
				    const struct auxflow_options *options,
				    const struct auxflow_output *output,
				    struct export_target target, struct auxflow_error *error);

/* The caller frees @summaries either way. */
bool export_diff(const struct auxflow_capture *captures[2], const struct auxflow_options options[2],
		 const struct auxflow_output *output, int fd, struct auxflow_summary *summaries[2],
		 struct auxflow_error *error);
