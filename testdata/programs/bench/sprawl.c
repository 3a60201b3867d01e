/*
 * A large program that runs most of its code once, like a compiler or a browser that starts.
 * It has 4,096 functions. One pass over them takes half a million instructions and reaches over
 * 100,000 blocks; a larger argument adds passes along other paths. Build it with -O1.
 */
#include "bench.h"

typedef uint64_t step_fn(uint64_t value);

static __attribute__((noinline)) uint64_t stir(uint64_t value)
{
	return (value ^ value >> 29) * 0x9e3779b97f4a7c15;
}

/* The empty statement keeps the compiler from turning a branch into a conditional move. */
#define FORK(id, n)                                   \
	if (value >> (20 + ((id) + (n)) % 37) & 1) {  \
		__asm__ volatile("" : "+r"(value));   \
		value = stir(value + (id));           \
	} else {                                      \
		value = value * (2 * (n) + 3) + (id); \
	}
#define FOUR_FORKS(id, n) FORK(id, n) FORK(id, (n) + 1) FORK(id, (n) + 2) FORK(id, (n) + 3)

#define DEFINE_STEP(id)                           \
	static uint64_t step_##id(uint64_t value) \
	{                                         \
		FOUR_FORKS(id, 0)                 \
		FOUR_FORKS(id, 4)                 \
		FOUR_FORKS(id, 8)                 \
		FOUR_FORKS(id, 12)                \
		return value;                     \
	}
#define LIST_STEP(id) step_##id,

/* Each level appends an octal digit to the id. */
/* clang-format off */
#define TIMES_8(f, id) f(id##0) f(id##1) f(id##2) f(id##3) f(id##4) f(id##5) f(id##6) f(id##7)
#define TIMES_64(f, id)                                                         \
	TIMES_8(f, id##0) TIMES_8(f, id##1) TIMES_8(f, id##2) TIMES_8(f, id##3) \
	TIMES_8(f, id##4) TIMES_8(f, id##5) TIMES_8(f, id##6) TIMES_8(f, id##7)
#define TIMES_512(f, id)                                                            \
	TIMES_64(f, id##0) TIMES_64(f, id##1) TIMES_64(f, id##2) TIMES_64(f, id##3) \
	TIMES_64(f, id##4) TIMES_64(f, id##5) TIMES_64(f, id##6) TIMES_64(f, id##7)
#define EVERY_STEP(f)                                                       \
	TIMES_512(f, 00) TIMES_512(f, 01) TIMES_512(f, 02) TIMES_512(f, 03) \
	TIMES_512(f, 04) TIMES_512(f, 05) TIMES_512(f, 06) TIMES_512(f, 07)
/* clang-format on */

/* clang-tidy needs many minutes for all of them, and one tells it as much. */
#ifdef __clang_analyzer__
#undef EVERY_STEP
#define EVERY_STEP(f) f(1)
#endif

EVERY_STEP(DEFINE_STEP)

static step_fn *const steps[] = { EVERY_STEP(LIST_STEP) };

int main(int argc, char **argv)
{
	const size_t count = sizeof(steps) / sizeof(steps[0]);
	uint64_t value = 1;
	for (uint64_t passes = 2 * size_argument(argc, argv) - 1; passes; passes--) {
		/* An odd stride visits every step, each pass in another order. */
		size_t stride = random_bits() | 1;
		for (size_t i = 0; i < count; i++)
			value = steps[i * stride % count](value);
	}
	return print_checksum(value);
}
