#include "decoder/code/symbols/listed_symbols.h"

#include "decoder/code/text_lines.h"

#include <ctype.h>

enum {
	/* kallsyms has no sizes. The last function of a module must not cover all that follows. */
	LONGEST_KERNEL_FUNCTION = 1 << 20,
	USUAL_LINE = 40
};

struct symbol_table *symbols_empty(void)
{
	return calloc(1, sizeof(struct symbol_table));
}

/* The kernel's linker marks where sections begin and end, as with __sched_text_start. */
static bool is_marker(const char *name)
{
	const char *text = name[0] == '_' ? strstr(name, "text_") : NULL;

	return text && (strstr(text, "text_start") || strstr(text, "text_end"));
}

bool symbols_add(struct symbol_table *table, uint64_t address, uint64_t size, const char *name)
{
	/* The later line wins: a JIT reuses addresses, and kallsyms lists _text first. */
	size_t later = is_marker(name) ? 0 : table->symbols.count + 1;

	return symbols_add_made(table,
				(struct symbol){ .address = address,
						 .size = (uint32_t)MIN(size, UINT32_MAX),
						 .rank = (RANK_WORST - later) & RANK_WORST },
				name, "");
}

struct listed {
	uint64_t address, size; /* a size of 0 is for a line that names no function */
	const char *name;
};

/* A kernel has 100,000 lines, and strtoull() would take most of the time. 0 if it is no hex. */
static uint64_t read_address(const char *text, const char *end)
{
	uint64_t address = 0;
	bool is_hex = true;

	for (; text < end; text++) {
		unsigned char digit = (unsigned char)*text;

		is_hex &= isxdigit(digit) != 0;
		address = address << 4 | ((digit & 15U) + 9U * (digit >> 6));
	}
	return is_hex ? address : 0;
}

/* "ffffffff81000000 T _text", and for a module "\t[name]". Hidden addresses are 0. */
static struct listed parse_symbol(char *line, char *space)
{
	char *name = space + 3;

	*strchrnul(name, '\t') = '\0';
	*strchrnul(name, ' ') = '\0';
	return (struct listed){ read_address(line, space), LONGEST_KERNEL_FUNCTION, name };
}

static struct listed parse_kallsyms(char *line)
{
	char *space = strchrnul(line, ' ');
	int type = *space && space[1] && space[2] ? space[1] | ('a' - 'A') : 0;
	struct listed entry = { 0 };

	if ((type == 't' || type == 'w') && space[3] != '$')
		entry = parse_symbol(line, space);
	entry.size *= entry.address != 0;
	return entry;
}

/* "START SIZE name", in hex. The name can have spaces. */
static struct listed parse_perf_map(char *line)
{
	struct listed entry = { .address = strtoull(line, &line, 16) };

	entry.size = strtoull(line, &line, 16);
	entry.name = line + strspn(line, " \t");
	return entry;
}

static struct symbol_table *read_list(const struct image *file, struct listed (*parse)(char *))
{
	struct symbol_table *table = symbols_empty();
	struct line_reader reader = { .file = file };
	bool read = table && vec_reserve(&table->symbols, file->size / USUAL_LINE + 1);

	while (read && next_line(&reader)) {
		struct listed entry = parse(reader.line);

		read = !entry.size || !*entry.name ||
		       symbols_add(table, entry.address, entry.size, entry.name);
	}
	if (read && symbols_keep_best(table))
		return table;
	symbol_table_destroy(table);
	return NULL;
}

struct symbol_table *symbols_of_kallsyms(const struct image *kallsyms)
{
	return read_list(kallsyms, parse_kallsyms);
}

struct symbol_table *symbols_of_perf_map(const struct image *map)
{
	return read_list(map, parse_perf_map);
}

uint64_t kallsyms_address(const struct image *kallsyms, const char *name)
{
	struct line_reader reader = { .file = kallsyms };

	skip_to_line_with(&reader, name);
	while (next_line(&reader)) {
		char *space = strchrnul(reader.line, ' ');

		if (strnlen(space, 3) < 3)
			continue;

		struct listed entry = parse_symbol(reader.line, space);

		if (!strcmp(entry.name, name))
			return entry.address;
	}
	return 0;
}
