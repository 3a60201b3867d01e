// Stacks that a plain count of calls and returns gets wrong. probe() prints the real one.
#include <csetjmp>
#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>
#include <ucontext.h>

#define KEEP extern "C" __attribute__((noipa))

static volatile int work;
static ucontext_t contexts[4];
static int running;

// It is one instruction, so its weight in a stack is the number of its calls.
KEEP void count()
{
}

KEEP void probe()
{
	void *addresses[64];
	Dl_info found;

	for (int i = backtrace(addresses, 64); i--;)
		if (dladdr(static_cast<char *>(addresses[i]) - 1, &found) && found.dli_sname)
			printf("%s ", found.dli_sname);
	count();
	puts("");
}

KEEP void yield()
{
	int last = running;

	running = (running + 1) % 4;
#ifdef BY_LONGJMP
	static jmp_buf saved[4];
	static int started;

	if (!_setjmp(saved[last])) {
		if (started < running)
			setcontext(&contexts[++started]);
		_longjmp(saved[running], 1);
	}
#else
	swapcontext(&contexts[last], &contexts[running]);
#endif
	work++;
}

KEEP void shared_step()
{
	yield();
	probe();
	work++;
}

KEEP void own_step()
{
	yield();
	probe();
	work++;
}

#define TASK(name, step)        \
	KEEP void name()        \
	{                       \
		for (;; work++) \
			step(); \
	}

TASK(first_task, shared_step)
TASK(second_task, shared_step)
TASK(third_task, own_step)

struct Guard {
	~Guard()
	{
		probe();
	}
};

// Each level has a cleanup, and only every third one catches.
KEEP void descend(int depth)
{
	Guard guard;

	if (!depth)
		throw 1;
	if (depth % 3) {
		descend(depth - 1);
		return;
	}
	try {
		descend(depth - 1);
	} catch (int) {
		probe();
		if (depth < 6)
			throw;
	}
}

int main()
{
	static char stacks[3][65536];
	void (*tasks[])() = { first_task, second_task, third_task };

	descend(7);
	for (int i = 0; i < 3; i++) {
		getcontext(&contexts[i + 1]);
		contexts[i + 1].uc_stack = { stacks[i], 0, sizeof stacks[i] };
		makecontext(&contexts[i + 1], tasks[i], 0);
	}
	for (int i = 0; i < 5; i++) {
		yield();
		probe();
	}
}
