// Functions that people know by other names than the symbol table's.
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

static volatile int work;
char buffer[64];

namespace app
{
struct Server {
	__attribute__((noipa)) void handle(int)
	{
		work++;
	}
	__attribute__((noipa)) void handle(const char *)
	{
		work += 2;
	}
};

template <class T> __attribute__((noipa)) void visit(T *)
{
	work++;
}
} // namespace app

extern "C" __attribute__((noipa)) void leaf()
{
	work++; // in leaf
}

static inline __attribute__((always_inline)) void inner(int rounds)
{
	for (int i = 0; i < rounds; i++)
		leaf(); // in inner
}

static inline __attribute__((always_inline)) void outer(int rounds)
{
	work++;
	inner(rounds); // in outer
	work++;
}

extern "C" __attribute__((noipa)) void host(int calls)
{
	for (int i = 1; i <= calls; i++) {
		outer(i); // in host
		leaf();
	}
}

extern "C" __attribute__((noipa)) void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	work++;
}

int main()
{
	app::Server server;

	server.handle(1);
	server.handle("one");
	server.handle("two");
	app::visit<std::map<std::string, std::string>>(nullptr);
	for (volatile size_t size = 20; size < 23; size++)
		memcpy(buffer, buffer + 32, size);
	void *volatile block = malloc(1);
	free(block);
	host(10);
	recurse(DEPTH);
}
