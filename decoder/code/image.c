#include "decoder/code/image.h"

#include "decoder/code/sections.h"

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

static bool read_sections(struct image *image)
{
	bool has_code = false, has_code_bytes = false;
	GElf_Shdr first;

	/* libelf copies or converts on first use. Later users must not meet a failure of that. */
	if (!has_memory(gelf_getshdr(elf_getscn(image->elf, 0), &first)))
		return false;
	for_each_section (section, image) {
		const GElf_Shdr *header = &section.header;

		if ((header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM ||
		     header->sh_type == SHT_RELA) &&
		    !has_memory(elf_getdata(section.handle, NULL)))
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

static bool read_headers(struct image *image)
{
	GElf_Ehdr header;

	image->is_elf = gelf_getehdr(image->elf, &header);
	if (!image->is_elf)
		return true;
	image->architecture = architecture_of(header.e_machine);
	image->has_fixed_address = header.e_type == ET_EXEC;
	errno = 0;
	return read_segments(image) && read_sections(image);
}

struct image *image_create(int fd)
{
	struct image *image = calloc(1, sizeof *image);
	size_t size = 0;

	if (!image)
		return NULL;
	errno = 0;
	elf_version(EV_CURRENT);
	image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	image->bytes = (const uint8_t *)elf_rawfile(image->elf, &size);
	image->size = size;
	if (!image->bytes || elf_cntl(image->elf, ELF_C_FDDONE) || !read_headers(image)) {
		image_destroy(image);
		return NULL;
	}
	return image;
}

struct image *image_copy(const void *bytes, size_t size)
{
	struct image *image = calloc(1, sizeof *image);

	if (image && (image->own_bytes = malloc(size))) {
		image->bytes = memcpy(image->own_bytes, bytes, size);
		image->size = size;
		if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
			return image;
		errno = 0;
		elf_version(EV_CURRENT);
		image->elf = elf_memory(image->own_bytes, size);
		if (has_memory(image->elf) && read_headers(image))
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
		image->bytes = file->bytes;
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
	free(image->own_bytes);
	free(image->recorded_path);
	free(image->path);
	free(image);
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
