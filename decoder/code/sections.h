/* The sections of an image that is ELF. These calls allocate nothing: the image has done that. */
#pragma once

#include "decoder/code/image.h"

#include <gelf.h>

/*
 * These load the @section, and then do what elf_getdata(), elf_rawdata() and elf_strptr() do. Those
 * alone would look at bytes that were never read. A NULL @section gives NULL.
 */
Elf_Data *section_data(const struct image *image, Elf_Scn *section);
Elf_Data *section_bytes(const struct image *image, Elf_Scn *section);
const char *section_string(const struct image *image, size_t section, size_t offset);

#ifndef USES_LIBELF_DATA
#pragma GCC poison elf_getdata elf_rawdata elf_strptr
#endif

struct section {
	Elf_Scn *handle; /* NULL before the first */
	GElf_Shdr header;
};

static inline bool next_section(const struct image *image, struct section *section)
{
	while ((section->handle = elf_nextscn(image->elf, section->handle)))
		if (gelf_getshdr(section->handle, &section->header))
			return true;
	return false;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `it` is a name to declare */
#define for_each_section(it, image) for (struct section it = { 0 }; next_section(image, &it);)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const char *section_name(const struct image *image, const struct section *section)
{
	size_t names = 0;

	elf_getshdrstrndx(image->elf, &names);
	return section_string(image, names, section->header.sh_name) ?: "";
}

struct elf_symbol {
	struct section table;
	int next;
	Elf_Data *entries;
	bool has_names;
	GElf_Sym entry;
	const char *name;
};

bool next_symbol(const struct image *image, struct elf_symbol *symbol);

/* NOLINTBEGIN(bugprone-macro-parentheses): `it` is a name to declare */
#define for_each_symbol(it, image, section_) \
	for (struct elf_symbol it = { .table = (section_) }; next_symbol(image, &it);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The first of that name, or one without a handle. */
static inline struct section find_section(const struct image *image, const char *name)
{
	struct section section = { 0 };

	while (next_section(image, &section) && strcmp(section_name(image, &section), name) != 0)
		continue;
	return section;
}
