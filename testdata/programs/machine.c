/* Runs random programs on a stack machine whose dispatch is a jump table. */
#include "runtime.h"

enum {
	PROGRAM_SIZE = 150,
	STACK_SIZE = 16,
	ROUNDS = 18,
};

enum opcode {
	PUSH,
	ADD,
	MULTIPLY,
	XOR,
	SHIFT,
	DUPLICATE,
	SKIP_IF_ODD,
	GCD,
	PARITY,
	COLLATZ,
	APPLY,
	OPCODE_COUNT,
};

static OUTLINED uint32_t gcd(uint32_t a, uint32_t b)
{
	return b ? gcd(b, a % b) : a;
}

static OUTLINED uint32_t is_odd(uint32_t n);

/* These two call each other by tail calls. */
static OUTLINED uint32_t is_even(uint32_t n)
{
	return n ? is_odd(n - 1) : 1;
}

static OUTLINED uint32_t is_odd(uint32_t n)
{
	return n ? is_even(n - 1) : 0;
}

static OUTLINED uint32_t collatz_steps(uint32_t n)
{
	uint32_t steps = 0;
	for (; n > 1; steps++)
		n = n % 2 ? 3 * n + 1 : n / 2;
	return steps;
}

/* An indirect tail call. */
static OUTLINED uint32_t apply(uint32_t value)
{
	uint32_t (*volatile function)(uint32_t) = value & 16 ? is_even : collatz_steps;
	return function(value % 13);
}

static OUTLINED uint32_t interpret(const uint8_t *program)
{
	static uint32_t stack[STACK_SIZE];
	uint32_t top = 1, depth = 0;
	for (size_t pc = 0; pc < PROGRAM_SIZE; pc++) {
		switch (program[pc]) {
		case PUSH:
			stack[depth++ % STACK_SIZE] = top;
			top = random_below(1000);
			break;
		case ADD:
			top += stack[--depth % STACK_SIZE];
			break;
		case MULTIPLY:
			top *= stack[--depth % STACK_SIZE] | 1;
			break;
		case XOR:
			top ^= stack[--depth % STACK_SIZE];
			break;
		case SHIFT:
			top = top << 3 | top >> 29;
			break;
		case DUPLICATE:
			stack[depth++ % STACK_SIZE] = top;
			break;
		case SKIP_IF_ODD:
			pc += top % 2;
			break;
		case GCD:
			top += gcd(top, stack[depth % STACK_SIZE]);
			break;
		case PARITY:
			top += is_odd(top % 24);
			break;
		case COLLATZ:
			top += collatz_steps(top % 26);
			break;
		default:
			top += apply(top);
			break;
		}
	}
	return top;
}

int main(void)
{
	static uint8_t program[PROGRAM_SIZE];
	for (unsigned round = 0; round < ROUNDS; round++) {
		for (size_t pc = 0; pc < PROGRAM_SIZE; pc++)
			program[pc] = (uint8_t)random_below(OPCODE_COUNT);
		print_number(interpret(program));
	}
	return 0;
}
