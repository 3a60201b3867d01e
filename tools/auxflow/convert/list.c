#include "list.h"

#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void take_lines(char *text, void (*take)(void *context, const char *name), void *context)
{
	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		text += strlen(BYTE_ORDER_MARK);
	for (const char *line; (line = strsep(&text, "\r\n"));)
		if (line[strspn(line, " \t")])
			take(context, line);
}

bool read_list(FILE *list, void (*take)(void *context, const char *name), void *context)
{
	char *item = NULL;
	size_t capacity = 0;

	/* A list without any NUL arrives here as one item. */
	for (ssize_t length; (length = getdelim(&item, &capacity, '\0', list)) > 0;) {
		if (item[length - 1])
			take_lines(item, take, context);
		else if (*item)
			take(context, item);
	}
	free(item);
	return feof(list);
}
