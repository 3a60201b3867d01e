/* Branches that depend on random bits: the worst case for a decoder that remembers paths. */
#include "bench.h"

enum {
	ROUNDS_PER_MILLION = 9700
};

/* The empty statement keeps the compiler from turning a branch into a conditional move. */
#define FORK(bit)                                   \
	if (bits >> (bit)&1) {                      \
		__asm__ volatile("" : "+r"(value)); \
		value = value * 5 + (bit);          \
	} else {                                    \
		value ^= value >> 7;                \
	}
#define FOUR_FORKS(bit) FORK(bit) FORK((bit) + 1) FORK((bit) + 2) FORK((bit) + 3)

static __attribute__((noinline)) uint64_t wander(uint64_t value, uint32_t bits)
{
	FOUR_FORKS(12)
	FOUR_FORKS(16)
	FOUR_FORKS(20)
	FOUR_FORKS(24)
	FOUR_FORKS(28)
	return value;
}

int main(int argc, char **argv)
{
	uint64_t value = 1;
	for (uint64_t left = size_argument(argc, argv) * ROUNDS_PER_MILLION; left; left--)
		value = wander(value, random_bits());
	return print_checksum(value);
}
