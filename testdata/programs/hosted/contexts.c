/* One function that does different work for each of its callers. Tests find the marked lines. */
#define OUTLINED __attribute__((noinline))

volatile int sink;

OUTLINED void work(int rounds)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < rounds; i++)
		sink++; /* round */
}

static inline __attribute__((always_inline)) void wrapper(int rounds)
{
	work(rounds); /* call work */
	sink--;
}

OUTLINED void light(void)
{
	work(2);
	sink--;
}

OUTLINED void heavy(void)
{
	wrapper(30); /* call wrapper */
	sink--;
}

OUTLINED void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	sink++;
}

int main(void)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < 100; i++) {
		light();
		heavy();
		light();
	}
	recurse(1500);
	return 0;
}
