/* Coroutines that all wait at one place in a runtime, as goroutines do. */
#include <ucontext.h>

#ifndef ODD
#define ODD (-1)
#endif

#define APART __attribute__((noinline))

static ucontext_t scheduler, tasks[3];
static char stacks[3][1 << 16];
static volatile int current, odd = ODD, sum;

/* The name makes it a part of the runtime. */
APART void pthread_wait_turn(void)
{
	swapcontext(&tasks[current], &scheduler);
	sum++;
}

APART void step(int round)
{
	pthread_wait_turn();
	if (round == odd) /* odd */
		sum += 7;
}

APART void lead(void)
{
	for (int round = 0; round < 8; round++)
		step(round);
}

APART void follow(void)
{
	for (int round = 0; round < 8; round++)
		pthread_wait_turn();
}

int main(void)
{
	for (int i = 0; i < 3; i++) {
		getcontext(&tasks[i]);
		tasks[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = sizeof stacks[i] };
		tasks[i].uc_link = &scheduler;
		makecontext(&tasks[i], i ? follow : lead, 0);
	}
	for (int round = 0; round <= 8; round++)
		for (current = 0; current < 3; current++)
			swapcontext(&scheduler, &tasks[current]);
	return 0;
}
