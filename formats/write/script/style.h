/* A request, fitted to one capture: the fields of each kind of line, and the events' names. */
#pragma once

#include "decoder/run/pass.h"
#include "formats/write/script/request.h"

struct script_style {
	struct script_request request;
	const struct auxflow_capture *capture;
	bool has_cpu_rings;
	bool shows_targets; /* of branches */
	bool is_rewritten;  /* its lines have the marks of rewrite.h */
	char modifier[8];   /* such as ":u" */
	size_t name_width;
};

bool script_style_init(struct script_style *style, const struct auxflow_capture *capture,
		       const struct auxflow_script *options, struct auxflow_error *error);

bool style_shows_branch(const struct script_style *style, enum auxflow_kind kind, uint64_t to);
