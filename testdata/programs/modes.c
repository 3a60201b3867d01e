/*
 * A 32-bit program that evaluates random formulas. On Arm it mixes T32 with A32. On x86, SEGMENT=16
 * adds a routine in a 16-bit code segment.
 */
#include <stdint.h>

#define OUTLINED __attribute__((noinline))

enum {
	SYS_EXIT = 1,
	SYS_GETPID = 20,
	SYS_MODIFY_LDT = 123,
	ROUNDS = 120,
	DEPTH = 6,
};

#ifdef __arm__
#define OTHER_SET OUTLINED __attribute__((target("arm")))

static OUTLINED long system_call(long number, long first, long second, long third)
{
	register long r7 __asm__("r7") = number;
	register long r0 __asm__("r0") = first;
	register long r1 __asm__("r1") = second;
	register long r2 __asm__("r2") = third;
	__asm__ volatile("isb; svc 0" : "+r"(r0) : "r"(r7), "r"(r1), "r"(r2) : "memory");
	return r0;
}
#else
#define OTHER_SET OUTLINED

static OUTLINED long system_call(long number, long first, long second, long third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "memory");
	return number;
}
#endif

#if SEGMENT == 16
/* The generator knows 16-bit code by the name of its function. */
__asm__(".pushsection .text; .code16; .type code16_count, @function\n"
	"code16_count: mov $9, %cx\n"
	"1: test $1, %ax; jz 2f; call 3f\n"
	"2: ror $1, %ax; loop 1b; lretl\n"
	"3: add $0x1234, %ax; ret\n"
	".size code16_count, . - code16_count; .code32; .popsection");

static uint32_t in_other_segment(uint32_t value)
{
	enum {
		IS_CODE = 2 << 1,
		FIRST_LOCAL_SELECTOR = 7
	};
	extern char code16_count[];
	const uint32_t descriptor[] = { 0, (uintptr_t)code16_count, 0xffff, IS_CODE };
	system_call(SYS_MODIFY_LDT, 1, (long)descriptor, sizeof(descriptor));
	__asm__ volatile("lcall %1, $0" : "+a"(value) : "i"(FIRST_LOCAL_SELECTOR) : "ecx", "cc");
	return value;
}
#else
static uint32_t in_other_segment(uint32_t value)
{
	return value;
}
#endif

static OUTLINED uint32_t random_below(uint32_t limit)
{
	static uint32_t state = 1;
	state = state * 1664525 + 1013904223;
	return (state >> 12) % limit;
}

static OTHER_SET uint32_t common_divisor(uint32_t a, uint32_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

static OUTLINED uint32_t count_steps(uint32_t a, uint32_t b)
{
	for (a %= 16; a > 1; b++)
		a = a % 2 ? 3 * a + 1 : a / 2;
	return b;
}

static OTHER_SET uint32_t pick(uint32_t a, uint32_t b)
{
	static uint32_t (*const volatile ways[])(uint32_t, uint32_t) = { common_divisor,
									 count_steps };
	return ways[random_below(2)](a, b);
}

static OUTLINED uint32_t evaluate(unsigned depth)
{
	if (!depth)
		return random_below(1000);
	uint32_t left = evaluate(depth - 1);
	switch (random_below(7)) {
	case 0:
		return left + evaluate(depth - 1);
	case 1:
		return left * evaluate(depth - 1);
	case 2:
		return pick(left, evaluate(depth - 1));
	case 3:
		return common_divisor(left, 360);
	case 4:
		return count_steps(left, 1);
	case 5:
		return left ^ random_below(64);
	default:
		return left;
	}
}

void _start(void)
{
	static volatile uint32_t result;
	for (unsigned round = 0; round < ROUNDS; round++) {
		result = evaluate(DEPTH);
		if (round % 16)
			continue;
		result = in_other_segment(result);
		system_call(SYS_GETPID, 0, 0, 0);
	}
	system_call(SYS_EXIT, 0, 0, 0);
}
