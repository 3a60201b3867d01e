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

static inline bool style_shows_each_instruction(const struct script_style *style)
{
	const struct itrace *itrace = &style->request.itrace;

	return itrace->instructions && !itrace->only_cycles && !itrace->period;
}

/* Whether there are lines that depend on the code alone. */
static inline bool style_shows_steps(const struct script_style *style)
{
	return style->request.itrace.branches || style_shows_each_instruction(style);
}

bool style_shows_branch(const struct script_style *style, enum auxflow_kind kind, uint64_t to);
