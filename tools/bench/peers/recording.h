/*
 * The least of perf.data that the peers need, sharing no code with auxflow. It reads what the
 * benchmark generates (a plain file with no loss, exec or remapping) and exits on any problem.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_file {
	char *path;
	const uint8_t *bytes;
	size_t size;
};

struct mapping {
	uint64_t start, size, offset;
	const struct code_file *file;
};

struct process {
	struct mapping *mappings;
	size_t mapping_count;
	void *image; /* the peer's own */
};

/* The trace of one AUX record. */
struct fragment {
	uint8_t *bytes;
	uint64_t offset, size; /* in its ring */
	uint64_t time;
	uint32_t owner; /* of the ring: a CPU or a thread */
	uint32_t tid;
	bool raw;
};

struct recording {
	const uint8_t *info; /* the words of AUXTRACE_INFO */
	uint64_t config;     /* of the first event */
	bool per_cpu;
	struct fragment *fragments; /* in file order */
	size_t fragment_count;
};

/* Takes the program's arguments: CAPTURE SYMFS. */
const struct recording *read_recording(int argc, char **argv);

uint64_t info_word(const struct recording *from, size_t index);

/* A thread that is not known gets a process with no code. */
struct process *process_of(uint32_t tid);

/* Gives @pointer back, or exits if it is NULL. */
__attribute__((returns_nonnull)) void *checked(void *pointer);
