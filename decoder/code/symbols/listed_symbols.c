#include "decoder/code/symbols/listed_symbols.h"

#include "decoder/code/text_lines.h"

#include <ctype.h>

enum {
	/* kallsyms has no sizes. The last function of a module must not cover all that follows. */
	LONGEST_KERNEL_FUNCTION = 1 << 20
};

struct symbol_table *symbols_empty(void)
{
	return calloc(1, sizeof(struct symbol_table));
}

/* The kernel's linker marks where sections begin and end, as with __sched_text_start. */
static bool is_marker(const char *name)
{
	return name[0] == '_' && (strstr(name, "text_start") || strstr(name, "text_end"));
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

/* A kernel has 100,000 lines, and strtoull() would take most of the time. */
static uint64_t read_address(char **text)
{
	uint64_t address = 0;

	for (unsigned char digit; isxdigit(digit = (unsigned char)**text); ++*text)
		address = address << 4 | ((digit & 15U) + 9U * (digit >> 6));
	return address;
}

/* "ffffffff81000000 T _text", and for a module "\t[name]". Hidden addresses are 0. */
static struct listed parse_kallsyms(char *line)
{
	struct listed entry = { .address = read_address(&line), .name = "" };

	if (!line[0] || !line[1] || !line[2])
		return entry;

	int type = tolower((unsigned char)line[1]);

	entry.name = line + 3;
	line[3 + strcspn(entry.name, "\t ")] = '\0';
	if (entry.address && (type == 't' || type == 'w') && *entry.name != '$')
		entry.size = LONGEST_KERNEL_FUNCTION;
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
	bool read = table;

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
		struct listed entry = parse_kallsyms(reader.line);

		if (!strcmp(entry.name, name))
			return entry.address;
	}
	return 0;
}
