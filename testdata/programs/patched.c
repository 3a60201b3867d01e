/*
 * Code with jump labels, as the kernel has. Each bit of KEYS turns one from a NOP into a jump, and
 * nothing else moves, so one build becomes another by a few pokes.
 */
#include "runtime.h"

#ifdef __x86_64__
#define LABEL_OFF ".byte 0x0f, 0x1f, 0x44, 0, 0"
#define LABEL_ON ".byte 0xe9\n.long %l1 - . - 4"
#else
#define LABEL_OFF "nop"
#define LABEL_ON "b %l1"
#endif

static inline __attribute__((always_inline)) int key_is_on(const int key)
{
	__asm__ goto(".if %c0\n" LABEL_ON "\n.else\n" LABEL_OFF "\n.endif"
		     :
		     : "i"(KEYS >> key & 1)
		     :
		     : on);
	return 0;
on:
	return 1;
}

static OUTLINED uint32_t traced(uint32_t value)
{
	if (key_is_on(0))
		value += random_below(7);
	return value * 3;
}

static OUTLINED uint32_t checked(uint32_t value)
{
	if (key_is_on(1) && value % 3)
		value = traced(value);
	if (key_is_on(2))
		value ^= random_below(5);
	return value + 1;
}

int main(void)
{
	uint32_t value = 1;
	for (int i = 0; i < 40; i++)
		value = random_below(2) ? traced(value) : checked(value);
	print_number(value);
	return 0;
}
