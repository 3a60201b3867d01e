#include "common/util.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static uint64_t random_state;

static _Noreturn void exit_with_message(int status, const char *format, va_list arguments)
{
	fputs("auxflow-synth: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	exit(status);
}

void die(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	exit_with_message(1, format, arguments);
}

void die_usage(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	exit_with_message(2, format, arguments);
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(MAX(count, 1), size);
	if (!memory)
		die("out of memory");
	return memory;
}

void *grow_array(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(needed, *capacity * 2);
	items = reallocarray(items, *capacity, item_size);
	if (!items)
		die("out of memory");
	return items;
}

char *format_string(const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		die("out of memory");
	va_end(arguments);
	return text;
}

FILE *open_file(const char *path, const char *mode)
{
	FILE *file = fopen(path, mode);
	if (!file)
		die("cannot open %s: %s", path, strerror(errno));
	return file;
}

void close_file(FILE *file, const char *path)
{
	if (ferror(file) || fclose(file))
		die("%s: %s", path, strerror(errno));
}

void make_parent_directories(const char *path)
{
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		char *parent = format_string("%.*s", (int)(slash - path), path);
		if (mkdir(parent, 0777) && errno != EEXIST)
			die("cannot create %s: %s", parent, strerror(errno));
		free(parent);
	}
}

void random_seed(uint64_t seed)
{
	random_state = seed;
}

/* SplitMix64, so that a seed gives the same capture with every C library. */
uint64_t random_below(uint64_t limit)
{
	uint64_t value = random_state += 0x9e3779b97f4a7c15;
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return (value ^ value >> 31) % limit;
}

uint64_t random_around(uint64_t mean)
{
	return (mean + 1) / 2 + random_below(mean | 1);
}
