/* Small helpers. The command line ends with a message when memory runs out; the library does not.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

/* Gives @allocation back, or exits if it is NULL. */
__attribute__((returns_nonnull)) void *checked(void *allocation);

/* The caller frees the result. */
PRINTF_LIKE(1, 2) char *format_string(const char *format, ...);

/* Add a space, @prefix and @word to @words, which may be NULL, so that a shell reads them as one.
 */
void add_shell_word(char **words, const char *prefix, const char *word);

/* Gives @items with room for one more than @count. It must have been built by this function. */
void *grow_array(void *items, size_t count, size_t item_size);

#define append(items, count, ...)                             \
	((items) = grow_array(items, count, sizeof *(items)), \
	 (void)((items)[(count)++] = (__VA_ARGS__)))

/* Returned by value, so that several fit into one printf(). */
struct short_text {
	char text[32];
};

struct short_text with_commas(uint64_t number);
struct short_text as_seconds(uint64_t nanoseconds);
/* Such as "1.25 ms". */
struct short_text as_duration(uint64_t nanoseconds);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* What follows the last slash. */
const char *base_name(const char *path);

/* Whether @path lies below @folder. Both must be free of links and dots. */
bool is_below(const char *path, const char *folder);
