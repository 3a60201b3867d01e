/* Builds that differ as the macros say. Tests find the marked lines. */
#include <stdlib.h>
#include <string.h>

#define OUTLINED __attribute__((noipa))
#define INLINED static inline __attribute__((always_inline))

#ifndef ODD
#define ODD (-1)
#endif
#ifndef REQUESTS
#define REQUESTS 300
#endif
#ifndef SHIFT
#define SHIFT 0
#endif

volatile int sink, odd = ODD, requests = REQUESTS, shift = SHIFT;
char text[8192] __attribute__((aligned(4096)));

OUTLINED void repair(void)
{
	for (int i = 0; i < 50; i++)
		sink++; /* repair */
}

INLINED void check(int request)
{
	if (request == odd) /* check */
		repair();   /* call repair */
	sink++;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

OUTLINED void handle(int request)
{
	int values[] = { request % 5, 3, request % 3 };

	/* The C library goes other ways for a string at the end of a page. */
	sink += (int)strlen(strcpy(text + shift, text + 6000));
	qsort(values, 3, sizeof *values, compare);
	for (int i = 0; i < 100 + request % 7; i++)
		sink ^= i;
#ifdef EXTRA
	if (request == odd - 1) /* extra */
		repair();
#endif
	check(request); /* call check */
	sink++;
}

int main(void)
{
	memset(text + 6000, 'x', 20);
	for (int request = 0; request < requests; request++)
		handle(request); /* call handle */
	return 0;
}
