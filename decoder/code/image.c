#include "decoder/code/image.h"

#include <gelf.h>

static enum architecture architecture_of(unsigned machine)
{
	if (machine == EM_X86_64 || machine == EM_386)
		return ARCHITECTURE_X86;
	if (machine == EM_AARCH64 || machine == EM_ARM)
		return ARCHITECTURE_ARM;
	return ARCHITECTURE_UNKNOWN;
}

static void read_build_id(struct image *image, const GElf_Phdr *segment)
{
	Elf_Data *notes =
		elf_getdata_rawchunk(image->elf, (int64_t)segment->p_offset, segment->p_filesz,
				     segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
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
}

static bool read_headers(struct image *image)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	image->is_elf = gelf_getehdr(image->elf, &header);
	if (!image->is_elf)
		return true;
	image->architecture = architecture_of(header.e_machine);
	for (int i = 0; i < header.e_phnum && gelf_getphdr(image->elf, i, &segment); i++) {
		struct load_segment load = { segment.p_offset, segment.p_filesz, segment.p_vaddr,
					     segment.p_flags & PF_X };

		if (segment.p_type == PT_NOTE)
			read_build_id(image, &segment);
		else if (segment.p_type == PT_LOAD && !vec_push(&image->segments, load))
			return false;
	}
	return true;
}

struct image *image_create(int fd)
{
	struct image *image = calloc(1, sizeof *image);
	size_t size = 0;

	if (!image)
		return NULL;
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

void image_destroy(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	vec_free(&image->segments);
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
