/*
 * Backtracking searches: a maze, then wildcard patterns. It is built position-independent, and no
 * loader relocates it, so its data holds no pointers.
 */
#include <stdbool.h>

#include "runtime.h"

enum {
	SIDE = 20,
	TEXT_SIZE = 12,
	PATTERN_SIZE = 5,
	ROUNDS = 3,
	PATTERNS_PER_ROUND = 12,
};

static bool blocked[SIDE][SIDE];

static OUTLINED void build_maze(void)
{
	for (int y = 0; y < SIDE; y++)
		for (int x = 0; x < SIDE; x++)
			blocked[y][x] = random_below(5) == 0;
	blocked[SIDE / 2][SIDE / 2] = false;
}

static OUTLINED uint32_t flood(int x, int y)
{
	if (x < 0 || y < 0 || x >= SIDE || y >= SIDE || blocked[y][x])
		return 0;
	blocked[y][x] = true;
	return 1 + flood(x + 1, y) + flood(x, y + 1) + flood(x - 1, y) + flood(x, y - 1);
}

static OUTLINED bool matches(const char *pattern, const char *text)
{
	if (*pattern == '*')
		return matches(pattern + 1, text) || (*text && matches(pattern, text + 1));
	if (!*pattern || !*text)
		return *pattern == *text;
	return (*pattern == '?' || *pattern == *text) && matches(pattern + 1, text + 1);
}

static OUTLINED void fill(char *text, size_t size, uint32_t symbols)
{
	for (size_t i = 0; i < size; i++)
		text[i] = "ab?**"[random_below(symbols)];
	text[size] = '\0';
}

static OUTLINED uint32_t count_matches(void)
{
	char text[TEXT_SIZE + 1], pattern[PATTERN_SIZE + 1];
	uint32_t count = 0;
	fill(text, TEXT_SIZE, 2);
	for (int i = 0; i < PATTERNS_PER_ROUND; i++) {
		fill(pattern, PATTERN_SIZE, 5);
		count += matches(pattern, text);
	}
	return count;
}

int main(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		build_maze();
		print_number(flood(SIDE / 2, SIDE / 2));
		print_number(count_matches());
	}
	return 0;
}
