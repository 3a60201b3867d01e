// Prints its own backtrace at each probe(), outermost first, with ? for a frame without a name.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <ucontext.h>

#define OUTLINED extern "C" __attribute__((noipa))
// Keeps the call before it from becoming a jump.
#define NO_TAIL_CALL __asm__ volatile("")

static jmp_buf escape;

OUTLINED void probe()
{
	void *frames[64];
	Dl_info info;

	for (int i = backtrace(frames, 64); i--;) {
		bool is_named = dladdr((char *)frames[i] - 1, &info) && info.dli_sname;
		printf("%s%c", is_named ? info.dli_sname : "?", i ? ' ' : '\n');
	}
}

OUTLINED void leaf()
{
	probe();
	NO_TAIL_CALL;
}

OUTLINED void tail()
{
	leaf();
}

OUTLINED void indirect_tail(void (*function)())
{
	function();
}

OUTLINED int compare(const void *, const void *)
{
	leaf();
	return 0;
}

// The longjmp goes to the middle of a recursion, which its address alone does not tell.
OUTLINED void descend(int depth)
{
	if (depth == 2 && setjmp(escape)) {
		leaf();
		return;
	}
	if (depth == 5)
		longjmp(escape, 1);
	descend(depth + 1);
	NO_TAIL_CALL;
}

struct Guard {
	~Guard()
	{
		leaf();
	}
};

OUTLINED void thrower(int depth)
{
	if (!depth)
		throw 1;
	thrower(depth - 1);
	NO_TAIL_CALL;
}

OUTLINED void guarded()
{
	Guard guard;
	thrower(2);
}

OUTLINED void catcher()
{
	try {
		guarded();
	} catch (int) {
		leaf();
	}
	leaf();
	NO_TAIL_CALL;
}

static ucontext_t outer, inner;

OUTLINED void coroutine()
{
	for (;;)
		swapcontext(&inner, &outer);
}

OUTLINED void switch_stacks()
{
	static char stack[1 << 16];

	getcontext(&inner);
	inner.uc_stack.ss_sp = stack;
	inner.uc_stack.ss_size = sizeof stack;
	makecontext(&inner, coroutine, 0);
	for (int i = 0; i < 500; i++)
		swapcontext(&outer, &inner);
}

namespace shapes
{
template <typename T> __attribute__((noipa)) T twice(T value)
{
	return value + value;
}
} // namespace shapes

int main()
{
	int pair[2] = { 0, shapes::twice(1) };

	leaf();
	tail();
	indirect_tail(tail);
	qsort(pair, 2, sizeof *pair, compare);
	descend(0);
	leaf();
	catcher();
	fflush(stdout);
	leaf();
	switch_stacks();
	return 0;
}
