/*
 * x86-64 calls and returns that do not pair up. This is a program of its own because libipt pops
 * its return stack only at compressed returns, and so cannot follow it.
 */
#include "runtime.h"

enum {
	ROUNDS = 2000
};

typedef uint64_t step_fn(uint64_t value);

uint64_t call_by_return(uint64_t value, step_fn *function);
uint64_t own_address(void);

#ifdef __x86_64__
__asm__(".text\n"
	/* A retpoline: it replaces its return address with the target. */
	".type call_by_return, @function\n"
	"call_by_return:\n"
	"	call 2f\n"
	"1:	pause\n"
	"	jmp 1b\n"
	"2:	mov %rsi, (%rsp)\n"
	"	ret\n"
	".size call_by_return, . - call_by_return\n"
	/* A call to the next instruction, which PT does not push. */
	".type own_address, @function\n"
	"own_address:\n"
	"	call 1f\n"
	"1:	pop %rax\n"
	"	ret\n"
	".size own_address, . - own_address\n");
#endif

static OUTLINED uint64_t halve(uint64_t value)
{
	return value / 2 + own_address() % 2;
}

static OUTLINED uint64_t scramble(uint64_t value)
{
	return value * 3 + random_below(100);
}

static OUTLINED uint64_t nest(uint64_t value)
{
	return call_by_return(value, value & 4 ? halve : scramble) + 1;
}

int main(void)
{
	uint64_t value = 1;
	for (unsigned round = 1; round <= ROUNDS; round++) {
		value = call_by_return(value, random_below(2) ? nest : scramble);
		if (round % 500 == 0)
			print_number(value);
	}
	return 0;
}
