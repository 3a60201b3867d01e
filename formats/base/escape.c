#include "formats/base/escape.h"

#include <string.h>

/* The length of the well-formed, harmless UTF-8 character at @text, or 0. */
static size_t character_length(const uint8_t *text, size_t available)
{
	static const uint32_t least[] = { 0, 0x20, 0xa0, 0x800, 0x10000 }; /* also bars controls */
	size_t length = *text < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)*text << 24));
	uint32_t point = length == 1 ? *text : *text & 0x7fU >> length;

	if ((length == 1 && *text >= 0x7f) || length > 4 || length > available)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (text[i] & 0x3f);
	}

	bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
	/* Line separators, and what turns the direction of the text that follows. */
	bool rearranges =
		(point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);

	return point < least[length] || point > 0x10ffff || is_surrogate || rearranges ? 0 : length;
}

static char *escape_byte(char *out, uint8_t byte, enum auxflow_syntax syntax)
{
	static const char digits[] = "0123456789abcdef";

	out = stpcpy(out, syntax == AUXFLOW_JSON ? "\\u00" : "\\x");
	*out++ = digits[byte >> 4];
	*out++ = digits[byte & 15];
	return out;
}

typedef signed char byte_vector __attribute__((vector_size(16)));

/* Whether any syntax could change one of the 16 bytes. Those past ASCII are negative. */
static bool has_special(const char *text)
{
	byte_vector bytes;
	uint64_t halves[2];

	memcpy(&bytes, text, sizeof bytes);
	bytes = (bytes < ' ') | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\');
	memcpy(halves, &bytes, sizeof halves);
	return halves[0] | halves[1];
}

/* Nearly every name is. */
static bool is_plain(const char *name, size_t length)
{
	char padded[sizeof(byte_vector)];

	if (length < sizeof padded)
		return !has_special(memcpy(memset(padded, ' ', sizeof padded), name, length));
	for (size_t at = 0; at + sizeof padded < length; at += sizeof padded)
		if (has_special(name + at))
			return false;
	return !has_special(name + length - sizeof padded);
}

static char *escape_characters(char *out, const char *name, size_t length,
			       enum auxflow_syntax syntax)
{
	for (size_t at = 0; at < length;) {
		size_t size = character_length((const uint8_t *)name + at, length - at);

		if (!size) {
			out = escape_byte(out, (uint8_t)name[at++], syntax);
			continue;
		}
		if (syntax == AUXFLOW_JSON && (name[at] == '"' || name[at] == '\\'))
			*out++ = '\\';
		else if (syntax == AUXFLOW_CSV && name[at] == '"')
			*out++ = '"';
		while (size--)
			*out++ = name[at++];
	}
	return out;
}

char *escape(char *out, const char *name, size_t length, enum auxflow_syntax syntax)
{
	/* A spreadsheet would run such a cell as a formula. */
	bool is_formula = syntax == AUXFLOW_CSV && length && strchr("=+-@", *name);
	/* Some readers take a line that begins with # for a comment. */
	bool quoted =
		syntax == AUXFLOW_JSON ||
		(syntax == AUXFLOW_CSV && ((length && *name == '#') || memchr(name, ',', length) ||
					   memchr(name, '"', length)));

	if (quoted)
		*out++ = '"';
	if (is_formula)
		*out++ = '\'';
	out = is_plain(name, length) ? mempcpy(out, name, length)
				     : escape_characters(out, name, length, syntax);
	if (quoted)
		*out++ = '"';
	return out;
}

void auxflow_escape(const char *name, enum auxflow_syntax syntax, FILE *out)
{
	enum {
		LONGEST = 8192
	}; /* twice a path */
	char text[6 * LONGEST + 3];

	fwrite(text, 1, (size_t)(escape(text, name, strnlen(name, LONGEST), syntax) - text), out);
}
