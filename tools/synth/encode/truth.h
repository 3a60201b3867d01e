/* The files of --truth. */
#pragma once

#include "encode/workload.h"
#include "hardware/stream.h"

/* Notes that the thread is about to execute @count instructions of its block. */
void truth_add(const struct thread *thread, size_t count, const struct moment *at,
	       const struct stream *stream);
/* Call once the fate of all trace is known. */
/* A line of reports.tsv: what the trace tells after the thread has run @instructions. */
void truth_report(uint32_t tid, uint64_t instructions, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void truth_write(const struct workload *workload);
