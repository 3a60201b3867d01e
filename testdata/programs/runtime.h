/* What the freestanding test programs need in place of a C library. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Keeps a function, and the calls to it, in the binary as they are in the source. */
#define OUTLINED __attribute__((noinline))

#ifdef __x86_64__
enum {
	SYS_WRITE = 1,
	SYS_EXIT = 60,
};

static inline long system_call(long number, long first, long second, long third)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
}

static OUTLINED void copy_bytes(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* The kernel aligns the stack for _start as for a caller, not a callee. */
#define ENTRY_POINT __attribute__((force_align_arg_pointer))
#else
enum {
	SYS_WRITE = 64,
	SYS_EXIT = 93,
};

static inline long system_call(long number, long first, long second, long third)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = first;
	register long x1 __asm__("x1") = second;
	register long x2 __asm__("x2") = third;
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return x0;
}

/* The ISB is here because Arm trace gives it an atom, although it is no branch. */
static OUTLINED void copy_bytes(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = ((const char *)from)[i];
	__asm__ volatile("isb" : : : "memory");
}

#define ENTRY_POINT
#endif

static OUTLINED uint32_t random_below(uint32_t limit)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(state >> 33) % limit;
}

static OUTLINED void print_number(uint64_t value)
{
	char digits[24], line[24];
	size_t start = sizeof(digits);
	digits[--start] = '\n';
	do
		digits[--start] = (char)('0' + value % 10);
	while (value /= 10);
	copy_bytes(line, digits + start, sizeof(digits) - start);
	system_call(SYS_WRITE, 1, (long)line, (long)(sizeof(digits) - start));
}

int main(void);

ENTRY_POINT void _start(void)
{
	system_call(SYS_EXIT, main(), 0, 0);
}
