#include "decoder/code/runtime/module.h"

#include "decoder/base/bytes.h"
#include "decoder/code/sections.h"
#include "decoder/code/symbols/listed_symbols.h"

#include <endian.h>

enum {
	LARGEST_MODULE = 128 << 20, /* which a branch can span */
	VENEERS_ALIGNMENT = 64,
	FTRACE_VENEERS = 2,
};

/* Profiles count from the start of .text, so other sections get link addresses far from it. */
#define OTHER_SECTIONS (UINT64_C(1) << 32)

bool exports_add(struct exports *exports, const char *name, uint64_t address)
{
	return vec_find_or_add(&exports->addresses, &exports->index, hash_bytes(name, strlen(name)),
			       address);
}

static uint64_t offset_of(const struct module *module, size_t section)
{
	return section < module->section_count ? module->offsets[section] : NOT_PLACED;
}

static bool is_branch(const GElf_Rela *relocation)
{
	uint64_t type = GELF_R_TYPE(relocation->r_info);

	return type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26 || type == R_AARCH64_CONDBR19 ||
	       type == R_AARCH64_TSTBR14;
}

/* ---- Layout ---- */

static uint64_t count_relocations(const struct image *object)
{
	uint64_t count = 0;

	for_each_section (section, object) {
		GElf_Shdr target;

		if (section.header.sh_type == SHT_RELA &&
		    gelf_getshdr(elf_getscn(object->elf, section.header.sh_info), &target) &&
		    target.sh_flags & SHF_EXECINSTR)
			count += MIN(section.header.sh_size, LARGEST_MODULE) / sizeof(Elf64_Rela);
	}
	return count;
}

/* Where kallsyms or simpleperf says that @section is, or NOT_PLACED. */
static uint64_t stated_offset(const struct linker *linker, const struct module *module,
			      const struct section *section)
{
	const struct image *object = module->object;
	const struct saved_file *saved = &module->file->saved;
	const struct symbol_table *listed = linker->kallsyms;
	size_t first =
		listed ? vec_count_at_most(&listed->symbols, address, module->file->start - 1) : 0;

	if (saved->is_placed && saved->offset && !strcmp(section_name(object, section), ".text"))
		return saved->offset - saved->address;
	for_each_symbol (symbol, object, find_section(object, ".symtab")) {
		if (symbol.entry.st_shndx != elf_ndxscn(section->handle) ||
		    GELF_ST_TYPE(symbol.entry.st_info) != STT_FUNC)
			continue;
		for (size_t i = first;
		     listed && i < listed->symbols.count &&
		     listed->symbols.items[i].address - module->file->start < module->file->size;
		     i++)
			if (!strcmp(listed->symbols.items[i].name, symbol.name))
				return listed->symbols.items[i].address - module->file->start -
				       symbol.entry.st_value;
		break;
	}
	return NOT_PLACED;
}

static uint64_t aligned(uint64_t offset, uint64_t alignment)
{
	alignment = MIN(MAX(alignment, 1), LARGEST_MODULE);
	return (offset + alignment - 1) / alignment * alignment;
}

/*
 * Sections of code follow each other in the file's order. The kernel sizes those for veneers
 * itself, in a way that differs by version, so after one of them only bounds are known.
 */
static void place_sections(const struct linker *linker, struct module *module)
{
	const struct image *object = module->object;
	uint64_t least = 0, most = 0, limit = MIN(module->file->size, LARGEST_MODULE);

	for_each_section (section, object) {
		const char *name = section_name(object, &section);
		bool is_plt = !strcmp(name, ".plt"),
		     is_ftrace = !strcmp(name, ".text.ftrace_trampoline");
		uint64_t alignment = is_plt      ? VENEERS_ALIGNMENT
				     : is_ftrace ? 4
						 : section.header.sh_addralign;
		uint64_t size = MIN(section.header.sh_size, LARGEST_MODULE), room = 0;

		if (is_plt || is_ftrace) {
			size = 0;
			room = linker->veneer_size *
			       (is_plt ? count_relocations(object) + 1 : FTRACE_VENEERS);
		} else if (~section.header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR) ||
			   !strncmp(name, ".init", 5)) {
			continue;
		}
		least = aligned(least, alignment);
		most = aligned(most, alignment);

		uint64_t stated = size && least != most ? stated_offset(linker, module, &section)
							: NOT_PLACED;

		if (stated <= limit)
			least = most = stated;
		if (least == most && !is_ftrace && least + size <= limit) {
			module->offsets[elf_ndxscn(section.handle)] = least;
			module->size = MAX(module->size, MIN(least + size + room, limit));
		}
		least += size + (is_plt ? linker->veneer_size : 0);
		most += size + room;
	}
}

bool module_lay_out(struct linker *linker, struct module *module)
{
	elf_getshdrnum(module->object->elf, &module->section_count);
	module->offsets = malloc((module->section_count + 1) * sizeof *module->offsets);
	if (!module->offsets)
		return false;
	memset(module->offsets, 0xff, module->section_count * sizeof *module->offsets);
	place_sections(linker, module);
	for_each_symbol (symbol, module->object, find_section(module->object, ".symtab")) {
		uint64_t offset = offset_of(module, symbol.entry.st_shndx);

		if (offset != NOT_PLACED && GELF_ST_BIND(symbol.entry.st_info) != STB_LOCAL &&
		    !exports_add(&linker->exports, symbol.name,
				 module->file->start + offset + symbol.entry.st_value))
			return false;
	}
	return true;
}

/* ---- Linking ---- */

struct linking {
	struct linker *linker;
	struct module *module;
	uint8_t *code;
	struct section symbols;
	uint64_t first_veneer, next_veneer; /* offsets, or NOT_PLACED once they cannot be told */
	uint64_t last_target;
	VEC(GElf_Rela) relocations;
};

struct value {
	uint64_t address; /* if it is not known, still a number that stands for the symbol */
	bool is_known;
};

static struct value value_of(const struct linking *linking, const GElf_Rela *relocation)
{
	const struct module *module = linking->module;
	const struct exports *exports = &linking->linker->exports;
	uint64_t addend = (uint64_t)relocation->r_addend;
	GElf_Sym symbol = { 0 };

	gelf_getsym(section_data(module->object, linking->symbols.handle),
		    (int)GELF_R_SYM(relocation->r_info), &symbol);
	if (symbol.st_shndx) {
		uint64_t offset = offset_of(module, symbol.st_shndx);
		uint64_t base = offset != NOT_PLACED
					? module->file->start + offset
					: hash_mix(module->file->start + symbol.st_shndx) << 8;

		return (struct value){ base + symbol.st_value + addend, offset != NOT_PLACED };
	}

	const char *name =
		section_string(module->object, linking->symbols.header.sh_link, symbol.st_name)
			?: "";
	uint64_t key = hash_bytes(name, strlen(name));
	const uint64_t *address = vec_find(&exports->addresses, &exports->index, key);

	return (struct value){ (address ? *address : key << 8) + addend, address };
}

static void put_word(struct linking *linking, uint64_t offset, uint32_t word)
{
	word = htole32(word);
	memcpy(linking->code + offset, &word, sizeof word);
}

/* A branch that cannot reach goes to a veneer, which loads the target into x16. 0 if not known. */
static uint64_t veneer_for(struct linking *linking, uint64_t target)
{
	const struct module *module = linking->module;
	unsigned size = linking->linker->veneer_size;
	uint64_t at = linking->next_veneer, address = module->file->start + at;

	if (at != NOT_PLACED && target == linking->last_target)
		return address - size;
	if (at == NOT_PLACED || at + size > module->size)
		return 0;
	if (size == 12) {
		uint32_t pages = (uint32_t)((target >> 12) - (address >> 12));

		put_word(linking, at, 0x90000010 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5);
		put_word(linking, at + 4, 0x91000210 | (uint32_t)(target & 0xfff) << 10);
	} else {
		put_word(linking, at, 0x92800010 | (uint32_t)(~target & 0xffff) << 5);
		put_word(linking, at + 4, 0xf2a00010 | (uint32_t)(target >> 16 & 0xffff) << 5);
		put_word(linking, at + 8, 0xf2c00010 | (uint32_t)(target >> 32 & 0xffff) << 5);
	}
	put_word(linking, at + size - 4, 0xd61f0200);
	linking->next_veneer += size;
	linking->last_target = target;
	return address;
}

static bool link_branch(struct linking *linking, uint64_t at, const GElf_Rela *relocation)
{
	uint64_t address = linking->module->file->start + at;
	struct value target = value_of(linking, relocation);
	uint32_t old = load32(linking->code + at);
	uint32_t word = target.is_known ? a64_retarget(old, address, target.address) : 0;

	/* Modules lie near each other, but the kernel may not, and then this took a veneer too. */
	if (!target.is_known && !linking->linker->exports.has_kernel)
		linking->next_veneer = NOT_PLACED;
	if (target.is_known && !word) {
		uint64_t veneer = veneer_for(linking, target.address);

		word = veneer ? a64_retarget(old, address, veneer) : 0;
	}
	if (word)
		put_word(linking, at, word);
	return word || add_unknown_code(linking->linker->patches, address, 4);
}

static bool read_relocations(struct linking *linking, const struct section *section)
{
	Elf_Data *data = section_data(linking->module->object, section->handle);
	GElf_Rela relocation;

	linking->relocations.count = 0;
	for (int i = 0; gelf_getrela(data, i, &relocation); i++)
		if (!vec_push(&linking->relocations, relocation))
			return false;
	return true;
}

/* The kernel sorts them so, and that gives the veneers their order. */
DEFINE_ORDER(compare_targets, GElf_Rela, BY(r_info) ?: BY(r_addend) ?: BY(r_offset))

static bool link_code(struct linking *linking, uint64_t offset, uint64_t size)
{
	vec_sort(&linking->relocations, compare_targets);
	vec_foreach (relocation, &linking->relocations)
		if (is_branch(relocation) && size >= 4 && relocation->r_offset <= size - 4 &&
		    !link_branch(linking, offset + relocation->r_offset, relocation))
			return false;
	return true;
}

DEFINE_ORDER(compare_offsets, GElf_Rela, BY(r_offset))

/* Each entry of both tables begins with its addresses: two for an alternative, and three for a
 * label. */
static bool read_table(struct linking *linking, Elf_Data *table, bool has_labels)
{
	size_t fields = has_labels ? 3 : 2, size = has_labels ? JUMP_LABEL_SIZE : ALTERNATIVE_SIZE;
	struct boot_patches *patches = linking->linker->patches;
	bool added = true;

	vec_sort(&linking->relocations, compare_offsets);
	for (size_t i = 0;
	     added && table && table->d_buf && i + fields <= linking->relocations.count; i++) {
		const GElf_Rela *entry = &linking->relocations.items[i];
		uint64_t at = entry->r_offset;

		if (at % size || at / size >= table->d_size / size ||
		    entry[fields - 1].r_offset != at + 4 * (fields - 1))
			continue;

		uint64_t site = value_of(linking, entry).address,
			 other = value_of(linking, entry + 1).address;

		added = has_labels ? add_jump_label(patches, site, other,
						    value_of(linking, entry + 2).address)
				   : add_alternative(patches, (const uint8_t *)table->d_buf + at,
						     site, other);
	}
	return added;
}

static bool relocate(struct linking *linking, bool tables)
{
	const struct image *object = linking->module->object;

	for_each_section (section, object) {
		struct section target = { elf_getscn(object->elf, section.header.sh_info), { 0 } };

		if (section.header.sh_type != SHT_RELA ||
		    !gelf_getshdr(target.handle, &target.header))
			continue;

		uint64_t offset = offset_of(linking->module, section.header.sh_info);
		const char *name = section_name(object, &target);
		bool has_labels = !strcmp(name, "__jump_table");

		if (tables ? !has_labels && strcmp(name, ".altinstructions") != 0
			   : offset == NOT_PLACED)
			continue;
		if (!read_relocations(linking, &section) ||
		    !(tables ? read_table(linking, section_bytes(object, target.handle), has_labels)
			     : link_code(
				       linking, offset,
				       MIN(target.header.sh_size, linking->module->size - offset))))
			return false;
	}
	return true;
}

static void copy_sections(struct linking *linking)
{
	const struct module *module = linking->module;

	for_each_section (section, module->object) {
		uint64_t offset = offset_of(module, elf_ndxscn(section.handle));
		Elf_Data *data =
			offset != NOT_PLACED ? section_bytes(module->object, section.handle) : NULL;

		if (!strcmp(section_name(module->object, &section), ".plt"))
			linking->next_veneer = offset;
		else if (data && data->d_buf)
			memcpy(linking->code + offset, data->d_buf,
			       MIN(data->d_size, module->size - offset));
	}
}

static bool describe_text(const struct linking *linking, struct image *text)
{
	const struct module *module = linking->module;
	struct section main = find_section(module->object, ".text");
	size_t main_index = main.handle ? elf_ndxscn(main.handle) : 0;
	uint64_t main_offset = offset_of(module, main_index), veneers = linking->first_veneer;
	struct symbol_table *table = symbols_empty();

	text->symbols = table;
	text->architecture = ARCHITECTURE_ARM;
	text->build_id = module->object->build_id;
	if (!table ||
	    (main_offset != NOT_PLACED &&
	     !vec_push(&text->segments,
		       (struct load_segment){ main_offset, main.header.sh_size, 0, true })) ||
	    !vec_push(&text->segments,
		      (struct load_segment){ 0, module->size, OTHER_SECTIONS, true }) ||
	    (linking->last_target &&
	     !symbols_add(table, OTHER_SECTIONS + veneers, module->size - veneers, ".plt")))
		return false;
	for_each_symbol (symbol, module->object, linking->symbols) {
		uint64_t offset = offset_of(module, symbol.entry.st_shndx);
		uint64_t base = symbol.entry.st_shndx == main_index ? 0 : OTHER_SECTIONS + offset;

		if (offset != NOT_PLACED && GELF_ST_TYPE(symbol.entry.st_info) == STT_FUNC &&
		    symbol.entry.st_size &&
		    !symbols_add(table, base + symbol.entry.st_value, symbol.entry.st_size,
				 symbol.name))
			return false;
	}
	return symbols_keep_best(table);
}

/* What follows the veneers that we made may be more of them, or a section that was not placed. */
static bool mark_rest_of_veneers(const struct linking *linking)
{
	const struct module *module = linking->module;
	uint64_t start =
		linking->next_veneer != NOT_PLACED ? linking->next_veneer : linking->first_veneer;
	uint64_t end = module->size;

	for (size_t i = 0; i < module->section_count; i++)
		if (module->offsets[i] > linking->first_veneer)
			end = MIN(end, module->offsets[i]);
	return start >= end ||
	       add_unknown_code(linking->linker->patches, module->file->start + start, end - start);
}

static bool make_text(struct linking *linking)
{
	struct module *module = linking->module;
	struct linker *linker = linking->linker;

	copy_sections(linking);
	linking->first_veneer = linking->next_veneer;
	if (!relocate(linking, false) || !mark_rest_of_veneers(linking))
		return false;
	module->text = store_adopt(linker->store, image_copy(linking->code, module->size));
	linker->store->table_bytes += module->size;
	return module->text && describe_text(linking, module->text) &&
	       add_linked_text(
		       linker->patches,
		       (struct linked_text){ module->text,
					     { 0, module->size, module->file->start, true } }) &&
	       relocate(linking, true);
}

bool module_link(struct linker *linker, struct module *module)
{
	if (!module->size)
		return true;

	struct linking linking = { .linker = linker,
				   .module = module,
				   .code = calloc(1, module->size),
				   .symbols = find_section(module->object, ".symtab"),
				   .next_veneer = NOT_PLACED };
	bool linked = linking.code && make_text(&linking);

	free(linking.code);
	vec_free(&linking.relocations);
	return linked;
}
