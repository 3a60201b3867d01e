/* Whether a thread can have got from where it left for the kernel to where it comes back. */
#pragma once

#include "decoder/flow/batch.h"

enum resumption {
	RESUMES_EXACTLY,
	RESUMES_BY_RESTART, /* of the system call */
	RESUMES_IN_HANDLER, /* at a function's start, as for a signal or after exec */
	RESUMES_BY_KERNEL,  /* where the kernel may have sent it, or where nothing can be checked */
	RESUMES_IMPOSSIBLY,
};

/* The code of the thread. */
struct resume_code {
	struct auxflow_code *store;
	const struct view *view;
	bool x86;
};

/* @exit is no EDGE_RESUME. It reads code and symbols only if @address is not the exit's own. */
enum resumption judge_resume(struct resume_code code, const struct edge *exit, uint64_t address);

/* Whether @exit is a signal handler's return, after which a thread can go on anywhere. */
bool is_signal_return(struct resume_code code, const struct edge *exit);
