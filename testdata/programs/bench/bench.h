/* What the benchmark programs share. Each takes its size as an argument and prints a checksum. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The argument is roughly the millions of instructions to execute. */
static inline uint64_t size_argument(int argc, char **argv)
{
	uint64_t size = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
	if (!size) {
		fprintf(stderr, "usage: %s MILLIONS_OF_INSTRUCTIONS\n", argv[0]);
		exit(2);
	}
	return size;
}

static inline uint32_t random_bits(void)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 32);
}

static inline uint32_t random_below(uint32_t limit)
{
	return (uint32_t)((uint64_t)random_bits() * limit >> 32);
}

/* Small values are much more likely, as popular words and keys are. */
static inline uint32_t random_skewed(uint32_t limit)
{
	return random_below(random_below(random_below(limit) + 1) + 1);
}

static inline int print_checksum(uint64_t checksum)
{
	return printf("%016" PRIx64 "\n", checksum) < 0;
}
