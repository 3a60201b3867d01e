#include "formats/snapshot/ini_file.h"

#include "decoder/base/file.h"
#include "formats/input.h"

#include <ctype.h>
#include <ini.h>
#include <unistd.h>

/* See docs/limits.md. */
enum {
	MAX_INI_SIZE = 1 << 20,
	MAX_TOTAL_INI_SIZE = 16 << 20,
	MAX_LINE = 64 << 10,
};

/* inih takes short lines only, so the rest of a long value is fed as the value of this key. */
#define MORE "\1"

struct parser {
	struct ini_file *ini;
	const char *at, *line_end;
	bool line_too_long, new_section, out_of_memory;
};

static bool is_blank(char c)
{
	return isspace((unsigned char)c);
}

/* Drops comments, and indentation, which to inih would continue the line before. */
static void find_line(struct parser *parser)
{
	do {
		parser->at = parser->line_end + strspn(parser->line_end, " \t\r\n");
		parser->line_end = strchrnul(parser->at, '\n');
	} while (*parser->at == ';' || *parser->at == '#');
	parser->new_section |= *parser->at == '[';
	parser->line_too_long = parser->line_end - parser->at > MAX_LINE;
}

static char *next_piece(char *piece, int size, void *context)
{
	struct parser *parser = context;
	bool continues = parser->at < parser->line_end;

	if (!continues)
		find_line(parser);
	if (!*parser->at || parser->line_too_long)
		return NULL;

	const char *start = parser->at;
	size_t length = (size_t)(parser->line_end - start), room = (size_t)size - sizeof MORE "=\n";

	/* inih would trim blanks on either side of the cut. */
	if (length > room)
		for (length = room;
		     length > room / 2 && (is_blank(start[length - 1]) || is_blank(start[length]));)
			length--;
	snprintf(piece, (size_t)size, "%s%.*s\n", continues ? MORE "=" : "", (int)length, start);
	parser->at += length;
	return piece;
}

static bool extend_value(struct ini_entry *entry, const char *more)
{
	char *longer;

	if (asprintf(&longer, "%s%s", entry->value, more) < 0)
		return false;
	free(entry->value);
	entry->value = longer;
	return true;
}

static bool add_entry(struct ini_section *section, const char *key, const char *value)
{
	size_t length = strcspn(key, "(");

	if (!strcmp(key, MORE) && section->entries.count)
		return extend_value(vec_last(&section->entries), value);
	/* inih splits "PC(size:64)=0" at the colon. */
	if (key[length] && !strchr(key, ')') && strchr(value, '='))
		for (value = strchr(value, '=') + 1; is_blank(*value);)
			value++;
	while (length && is_blank(key[length - 1]))
		length--;
	if (!vec_push(&section->entries, (struct ini_entry){ 0 }))
		return false;

	struct ini_entry *entry = vec_last(&section->entries);

	*entry = (struct ini_entry){ strndup(key, length), strdup(value) };
	return entry->key && entry->value;
}

static bool add_section(struct ini_file *ini, const char *name)
{
	if (!vec_push(&ini->sections, (struct ini_section){ 0 }))
		return false;
	vec_last(&ini->sections)->name = strdup(name);
	return vec_last(&ini->sections)->name;
}

static int on_entry(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;

	if (!parser->out_of_memory && key && value)
		parser->out_of_memory =
			(parser->new_section && !add_section(parser->ini, section)) ||
			!add_entry(vec_last(&parser->ini->sections), key, value);
	parser->new_section &= !(key && value);
	return true;
}

/* Lines that make no sense are passed over: what is then missing makes the better message. */
static bool parse(struct ini_file *ini, const char *text, struct auxflow_error *error)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	if (!strncmp(text, byte_order_mark, strlen(byte_order_mark)))
		text += strlen(byte_order_mark);

	struct parser parser = { .ini = ini, .at = text, .line_end = text, .new_section = true };

	if (ini_parse_stream(next_piece, &parser, on_entry, &parser) < 0 || parser.out_of_memory)
		return fail_memory(error);
	return !parser.line_too_long || fail_limit(error, ini->path, MAX_LINE, "bytes in a line");
}

static bool read_open_file(struct ini_file *ini, int fd, uint64_t size, struct auxflow_error *error)
{
	char *text = calloc(size + 1, 1);

	if (!text)
		return fail_memory(error);

	bool ok = read_exactly(fd, text, size, 0) ? parse(ini, text, error)
						  : fail_read(error, ini->path);

	free(text);
	return ok;
}

bool ini_file_read(struct ini_file *ini, uint64_t *total_size, struct auxflow_error *error)
{
	uint64_t size;
	int fd = open_regular(ini->path, &size);
	bool ok;

	if (fd < 0)
		return fail_read(error, ini->path);
	*total_size += size;
	if (size > MAX_INI_SIZE)
		ok = fail_limit(error, ini->path, MAX_INI_SIZE, "bytes in an .ini file");
	else if (*total_size > MAX_TOTAL_INI_SIZE)
		ok = fail_limit(error, ini->path, MAX_TOTAL_INI_SIZE, "bytes in all .ini files");
	else
		ok = read_open_file(ini, fd, size, error);
	close(fd);
	return ok;
}

void ini_file_deinit(struct ini_file *ini)
{
	vec_foreach (section, &ini->sections) {
		vec_foreach (entry, &section->entries) {
			free(entry->key);
			free(entry->value);
		}
		vec_free(&section->entries);
		free(section->name);
	}
	vec_free(&ini->sections);
}

const struct ini_section *ini_section(const struct ini_file *ini, const char *name)
{
	static const struct ini_section empty;

	vec_foreach (section, &ini->sections)
		if (!strcasecmp(section->name, name))
			return section;
	return &empty;
}

const char *ini_value(const struct ini_section *section, const char *key)
{
	vec_foreach (entry, &section->entries)
		if (!strcasecmp(entry->key, key))
			return entry->value;
	return "";
}

bool ini_next_item(const char **list, char *item, size_t size)
{
	const char *start = *list + strspn(*list, ", \t");
	size_t length = strcspn(start, ",");

	*list = start + length;
	while (length && is_blank(start[length - 1]))
		length--;
	snprintf(item, size, "%.*s", (int)length, start);
	return *start;
}
