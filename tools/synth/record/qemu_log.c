#include "record/qemu_log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	BUFFER_SIZE = 1 << 20,
	BLOCK_SLOTS = 1 << 22,
	MAX_GUEST_FILES = 1024,
	MMAP2_UNIT = 4096,
};

/* QEMU names a block by the host address of its translation. */
struct block_slot {
	uint64_t host_address;
	uint32_t block;
};

struct parser {
	const struct qemu_listener *listener;
	struct block_slot *slots;
	size_t slots_used;
	size_t new_instructions; /* in a block that is translated but has not run yet */
	uint64_t code_start;
	char *open_files[MAX_GUEST_FILES];
	const char *mapping_path; /* set while an mmap of code waits for its result */
	uint64_t mapping_offset;
};

/* Returns what follows @prefix, or NULL. */
static const char *after_prefix(const char *line, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(line, prefix, length) ? NULL : line + length;
}

static uint64_t parse_hex(const char *text)
{
	return strtoull(text, NULL, 16);
}

static struct block_slot *find_slot(struct parser *parser, uint64_t host_address)
{
	size_t index = (host_address * 0x9e3779b97f4a7c15 >> 32) % BLOCK_SLOTS;
	while (parser->slots[index].host_address &&
	       parser->slots[index].host_address != host_address)
		index = (index + 1) % BLOCK_SLOTS;
	return &parser->slots[index];
}

/* "HOST [STATE/ADDRESS/FLAGS/FLAGS] SYMBOL" */
static void parse_execution(struct parser *parser, const char *text)
{
	uint64_t host_address = parse_hex(text);
	struct block_slot *slot = find_slot(parser, host_address);
	const char *state = strchr(text, '['), *address;
	if (parser->new_instructions && state && (address = strchr(state, '/'))) {
		if (!slot->host_address && ++parser->slots_used == BLOCK_SLOTS)
			die("the program has too many blocks");
		slot->host_address = host_address;
		slot->block = parser->listener->translated(
			parse_hex(address + 1), parser->new_instructions, parse_hex(state + 1));
		parser->new_instructions = 0;
	}
	if (!slot->host_address)
		die("QEMU ran a block that it did not list: %s", text);
	parser->listener->executed(slot->block);
}

/* "PID openat(DIRECTORY,"PATH",FLAGS) = FD" */
static void parse_open(struct parser *parser, const char *line)
{
	const char *first = strchr(line, '"'), *last = strrchr(line, '"');
	const char *result = strstr(line, ") = ");
	size_t fd = result ? strtoull(result + strlen(") = "), NULL, 10) : SIZE_MAX;
	if (first == last || fd >= MAX_GUEST_FILES)
		return;
	free(parser->open_files[fd]);
	parser->open_files[fd] = format_string("%.*s", (int)(last - first - 1), first + 1);
}

/* "PID mmap(ADDRESS,SIZE,PROTECTION,FLAGS,FD,OFFSET)". The result comes on a later line. */
static void parse_mmap(struct parser *parser, const char *line)
{
	size_t fd;
	if (strstr(line, "PROT_EXEC") &&
	    sscanf(line, "%*[^,],%*[^,],%*[^,],%*[^,],%zu,%" SCNx64, &fd,
		   &parser->mapping_offset) == 2 &&
	    fd < MAX_GUEST_FILES)
		parser->mapping_path = parser->open_files[fd];
	if (strstr(line, " mmap2("))
		parser->mapping_offset *= MMAP2_UNIT;
}

static void parse_line(struct parser *parser, const char *line)
{
	const char *rest;
	if ((rest = after_prefix(line, "Trace 0: "))) {
		parse_execution(parser, rest);
	} else if (after_prefix(line, "OP:")) {
		parser->new_instructions = 0;
	} else if (after_prefix(line, " ---- ")) {
		parser->new_instructions++;
	} else if ((rest = after_prefix(line, "start_code "))) {
		parser->code_start = parse_hex(rest);
	} else if ((rest = after_prefix(line, "entry "))) {
		parser->listener->loaded(parser->code_start, parse_hex(rest));
	} else if (parser->mapping_path && (rest = after_prefix(line, " = "))) {
		parser->listener->mapped_code(parser->mapping_path, parse_hex(rest),
					      parser->mapping_offset);
		parser->mapping_path = NULL;
	} else if (strstr(line, " openat(")) {
		parse_open(parser, line);
	} else if (strstr(line, " mmap(") || strstr(line, " mmap2(")) {
		parse_mmap(parser, line);
	} else if (strstr(line, " clone(") || strstr(line, " vfork(") ||
		   after_prefix(line, "--- SIG")) {
		die("cannot record threads, child processes or signals: %s", line);
	}
}

void qemu_log_read(int fd, const struct qemu_listener *listener)
{
	static struct parser parser;
	static char buffer[BUFFER_SIZE];
	parser.listener = listener;
	parser.slots = allocate(BLOCK_SLOTS, sizeof(*parser.slots));

	size_t held = 0;
	for (ssize_t got; (got = read(fd, buffer + held, sizeof(buffer) - held));) {
		if (got < 0)
			die("cannot read QEMU's log: %s", strerror(errno));
		char *line = buffer, *end = buffer + held + got, *newline;
		for (; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
			*newline = '\0';
			parse_line(&parser, line);
		}
		held = (size_t)(end - line);
		memmove(buffer, line, held);
		/* QEMU writes line by line. Being woken for each would slow it several times. */
		if (got < BUFFER_SIZE / 32)
			usleep(500);
	}
}
