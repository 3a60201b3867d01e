/* The first instruction of score() is from a header. A test knows the lines. */
#include "inlined_entry.h"

__attribute__((noinline)) int score(const volatile int *values)
{
	return first_of(values) + 1;
}

int main(void)
{
	volatile int value = 1;

	return score(&value) != 4;
}
