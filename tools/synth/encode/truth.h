/* The files of --truth. */
#pragma once

#include "encode/workload.h"
#include "hardware/stream.h"

/* Notes that the thread is about to execute @count instructions of its block. */
void truth_add(const struct thread *thread, size_t count, const struct moment *at,
	       const struct stream *stream);
/* Call once the fate of all trace is known. */
void truth_write(const struct workload *workload);
