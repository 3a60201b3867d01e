/* Known counts: 1,000 requests, of which every tenth is rare and number 700 is slow. */
#define OUTLINED __attribute__((noinline))

volatile int sink;

OUTLINED void common(int request)
{
	sink += request;
}

OUTLINED void rare(int request)
{
	sink -= request;
}

OUTLINED void never(void)
{
	sink = 0;
}

OUTLINED void rebuild(int rounds)
{
	for (int i = 0; i < rounds; i++)
		sink ^= i;
}

void (*volatile handlers[])(int) = { common, rare };

OUTLINED void handle(int request)
{
	handlers[request % 10 == 0](request);
	if (request == 700)
		rebuild(request * 10);
	if (request < 0)
		never();
	sink++;
}

int main(void)
{
	for (int request = 0; request < 1000; request++)
		handle(request);
	return 0;
}
