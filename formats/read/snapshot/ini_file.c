#include "formats/read/snapshot/ini_file.h"

#include "decoder/base/file.h"
#include "formats/base/input.h"

#include <ctype.h>
#include <unistd.h>

/* See docs/limits.md. */
enum {
	MAX_INI_SIZE = 1 << 20,
	MAX_TOTAL_INI_SIZE = 16 << 20,
};

#define BLANKS " \t\r"

static size_t without_last_blanks(const char *text, size_t length)
{
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	return length;
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	text[without_last_blanks(text, strlen(text))] = '\0';
	return text;
}

static char *without_comment(char *line)
{
	for (char *at = line; (at = strchr(at, ';')); at++)
		if (at == line || isblank((unsigned char)at[-1])) {
			*at = '\0';
			break;
		}
	line = trim(line);
	return *line == '#' ? strchr(line, '\0') : line;
}

/* A line that makes no sense is passed over: what is then missing makes the better message. */
static bool parse_line(struct ini_file *ini, char *line)
{
	char *end = strchr(line, *line == '[' ? ']' : '=');

	if (!end)
		return true;
	*end = '\0';
	if (*line == '[')
		return vec_push(&ini->sections, (struct ini_section){ .name = trim(line + 1) });
	return !ini->sections.count || vec_push(&vec_last(&ini->sections)->entries,
						(struct ini_entry){ trim(line), trim(end + 1) });
}

/* Not by inih, which splits keys at a colon, and cuts long lines and section names. */
static bool parse(struct ini_file *ini)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	char *rest = ini->text;

	if (!strncmp(rest, byte_order_mark, strlen(byte_order_mark)))
		rest += strlen(byte_order_mark);
	while (rest)
		if (!parse_line(ini, without_comment(strsep(&rest, "\n"))))
			return false;
	return true;
}

static bool read_open_file(struct ini_file *ini, int fd, uint64_t size, struct auxflow_error *error)
{
	ini->text = calloc(size + 1, 1);
	if (ini->text && !read_exactly(fd, ini->text, size, 0))
		return fail_read(error, ini->path);
	return (ini->text && parse(ini)) || fail_memory(error);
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
	vec_foreach (section, &ini->sections)
		vec_free(&section->entries);
	vec_free(&ini->sections);
	free(ini->text);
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
	vec_foreach (entry, &section->entries) {
		size_t length = without_last_blanks(entry->key, strcspn(entry->key, "("));

		if (length == strlen(key) && !strncasecmp(entry->key, key, length))
			return entry->value;
	}
	return "";
}

bool ini_next_item(const char **list, char *item, size_t size)
{
	const char *start = *list + strspn(*list, ", \t");
	size_t length = strcspn(start, ",");

	*list = start + length;
	snprintf(item, size, "%.*s", (int)without_last_blanks(start, length), start);
	return *start;
}
