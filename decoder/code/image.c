#include "decoder/code/image.h"

#define USES_LIBELF_DATA
#include "decoder/code/sections.h"

#include <endian.h>
#include <errno.h>

enum architecture architecture_of(unsigned machine)
{
	if (machine == EM_X86_64 || machine == EM_386)
		return ARCHITECTURE_X86;
	if (machine == EM_AARCH64 || machine == EM_ARM)
		return ARCHITECTURE_ARM;
	return ARCHITECTURE_UNKNOWN;
}

/* libelf also gives NULL for damage, which only costs what it hides. Clear errno first. */
static bool has_memory(const void *result)
{
	return result || errno != ENOMEM;
}

static bool read_build_id(struct image *image, uint64_t offset, uint64_t size, uint64_t alignment)
{
	if (!image_bytes(image, offset, size))
		return true;

	Elf_Data *notes = elf_getdata_rawchunk(image->elf, (int64_t)offset, size,
					       alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;
	size_t at = 0, name, content;

	while (notes && (at = gelf_getnote(notes, at, &note, &name, &content))) {
		const char *bytes = notes->d_buf;

		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
			continue;
		image->build_id.size = (uint8_t)MIN(note.n_descsz, sizeof image->build_id.bytes);
		memcpy(image->build_id.bytes, bytes + content, image->build_id.size);
	}
	return has_memory(notes);
}

static bool read_segments(struct image *image)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		struct load_segment load = { segment.p_offset, segment.p_filesz, segment.p_vaddr,
					     segment.p_flags & PF_X };

		if ((segment.p_type == PT_NOTE &&
		     !read_build_id(image, segment.p_offset, segment.p_filesz, segment.p_align)) ||
		    (segment.p_type == PT_LOAD && !vec_push(&image->segments, load)))
			return false;
	}
	return image->segments.count || has_memory(NULL);
}

static bool load_section(const struct image *image, Elf_Scn *section)
{
	GElf_Shdr header;

	return gelf_getshdr(section, &header) &&
	       (header.sh_type == SHT_NOBITS ||
		image_bytes(image, header.sh_offset, header.sh_size));
}

Elf_Data *section_data(const struct image *image, Elf_Scn *section)
{
	return load_section(image, section) ? elf_getdata(section, NULL) : NULL;
}

Elf_Data *section_bytes(const struct image *image, Elf_Scn *section)
{
	return load_section(image, section) ? elf_rawdata(section, NULL) : NULL;
}

const char *section_string(const struct image *image, size_t section, size_t offset)
{
	return load_section(image, elf_getscn(image->elf, section))
		       ? elf_strptr(image->elf, section, offset)
		       : NULL;
}

bool next_symbol(const struct image *image, struct elf_symbol *symbol)
{
	const struct section *table = &symbol->table;

	if (!symbol->next) {
		symbol->entries = section_data(image, table->handle);
		symbol->has_names =
			load_section(image, elf_getscn(image->elf, table->header.sh_link));
	}
	if (!gelf_getsym(symbol->entries, symbol->next++, &symbol->entry))
		return false;
	symbol->name = symbol->has_names ? elf_strptr(image->elf, table->header.sh_link,
						      symbol->entry.st_name)
					 : NULL;
	symbol->name = symbol->name ?: "";
	return true;
}

/* libelf sets a table up on first use, and copies it if it is not laid out as in memory. */
static bool prepare_table(const struct image *image, const struct section *table)
{
	const uint8_t *identity = image->memory;
	bool is_native =
		(identity[EI_DATA] == ELFDATA2LSB) == (BYTE_ORDER == LITTLE_ENDIAN) &&
		table->header.sh_offset % (identity[EI_CLASS] == ELFCLASS32 ? 4 : 8) == 0 &&
		!(table->header.sh_flags & SHF_COMPRESSED);

	return has_memory(is_native ? elf_getdata(table->handle, NULL)
				    : section_data(image, table->handle));
}

static bool read_sections(struct image *image)
{
	bool has_code = false, has_code_bytes = false;
	GElf_Shdr first;

	/* Later users must not meet a failure of what libelf does on first use. */
	if (!has_memory(gelf_getshdr(elf_getscn(image->elf, 0), &first)))
		return false;
	for_each_section (section, image) {
		const GElf_Shdr *header = &section.header;

		if ((header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM ||
		     header->sh_type == SHT_RELA) &&
		    !prepare_table(image, &section))
			return false;
		/* The files of `perf inject --jit` can lack program headers. */
		if (header->sh_type == SHT_NOTE && !image->build_id.size &&
		    !read_build_id(image, header->sh_offset, header->sh_size, header->sh_addralign))
			return false;
		has_code |= (header->sh_flags & SHF_EXECINSTR) != 0;
		has_code_bytes |= header->sh_flags & SHF_EXECINSTR && header->sh_type != SHT_NOBITS;
	}
	/* Some tools leave the program headers of a debug file as they were, so these tell. */
	image->is_debug_only = has_code && !has_code_bytes;
	return true;
}

/* libelf reads the tables of headers as soon as it gets the memory, so ask the file for them. */
static bool load_headers(const struct image *image, int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	size_t sections = 1, segments = 0;
	GElf_Ehdr header;
	bool is_elf = gelf_getehdr(elf, &header);

	if (is_elf) {
		elf_getshdrnum(elf, &sections);
		elf_getphdrnum(elf, &segments);
		image_bytes(image, header.e_shoff, (sections + 1) * sizeof(Elf64_Shdr));
		image_bytes(image, header.e_phoff, segments * sizeof(Elf64_Phdr));
	}
	elf_end(elf);
	return is_elf && errno != ENOMEM && !image->file->failure;
}

/* @fd is needed unless all is loaded. */
static bool read_headers(struct image *image, int fd)
{
	const uint8_t *start = image_bytes(image, 0, sizeof(Elf64_Ehdr));
	GElf_Ehdr header;

	if (!start || image->size < SELFMAG || memcmp(start, ELFMAG, SELFMAG) != 0)
		return true;
	errno = 0;
	elf_version(EV_CURRENT);
	if (!image->file || !image->file->has_piece || load_headers(image, fd))
		image->elf = elf_memory((char *)image->memory, image->size);
	image->is_elf = gelf_getehdr(image->elf, &header);
	if (!image->is_elf)
		return has_memory(NULL);
	image->architecture = architecture_of(header.e_machine);
	image->has_fixed_address = header.e_type == ET_EXEC;
	errno = 0;
	return read_segments(image) && read_sections(image);
}

struct image *image_create(int fd, const char *path, atomic_size_t *counter)
{
	struct image *image = calloc(1, sizeof *image);

	if (image && (image->file = file_copy_create(fd, path, counter))) {
		image->memory = image->file->memory;
		image->size = image->file->size;
		/* A JIT that still runs goes on adding to its files. */
		image->file->may_grow = true;

		bool had_memory = read_headers(image, fd);

		image->file->may_grow = !image->is_elf;
		if (had_memory && !image->file->failure)
			return image;
		errno = had_memory ? image->file->failure : ENOMEM;
	}

	int cause = errno == FILE_CHANGED ? ENODATA : errno;

	image_destroy(image);
	errno = cause;
	return NULL;
}

struct image *image_copy(const void *bytes, size_t size)
{
	struct image *image = calloc(1, sizeof *image);

	if (image && (image->own_bytes = malloc(size))) {
		image->memory = memcpy(image->own_bytes, bytes, size);
		image->size = size;
		if (read_headers(image, -1))
			return image;
	}
	image_destroy(image);
	return NULL;
}

struct image *image_excerpt(const struct image *file, struct load_segment text,
			    struct symbol_table *symbols)
{
	struct image *image = calloc(1, sizeof *image);

	if (!image || !vec_push(&image->segments, text)) {
		image_destroy(image);
		return NULL;
	}
	image->borrows_symbols = symbols;
	image->symbols = symbols;
	if (file) {
		image->borrows_file = true;
		image->file = file->file;
		image->memory = file->memory;
		image->size = file->size;
		image->architecture = file->architecture;
	}
	return image;
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	vec_free(&image->segments);
	if (!image->borrows_file)
		file_copy_destroy(image->file);
	free(image->own_bytes);
	free(image->debug_problem);
	free(image->recorded_path);
	free(image->path);
	free(image);
}

bool image_check(const struct image *image, struct auxflow_error *error)
{
	return !image ||
	       (file_copy_check(image->file, error) &&
		(!image->unreadable_part || file_copy_check(image->unreadable_part->file, error)) &&
		(!image->debug_searched || !image->debug ||
		 file_copy_check(image->debug->file, error)));
}

const struct load_segment *image_segment_at_offset(const struct image *image, uint64_t offset)
{
	vec_foreach (segment, &image->segments)
		if (offset - segment->file_offset < segment->size)
			return segment;
	return NULL;
}

const struct load_segment *image_segment_at_address(const struct image *image, uint64_t address)
{
	vec_foreach (segment, &image->segments)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}
