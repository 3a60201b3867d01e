#include "record/image.h"

#include <gelf.h>
#include <string.h>

enum {
	GUEST_PAGE_SIZE = 4096
};

static void find_build_id(struct image *image, Elf *elf, const GElf_Phdr *segment)
{
	Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz,
					       ELF_T_NHDR);
	GElf_Nhdr note;
	size_t next = 0, name, value;
	while (notes && (next = gelf_getnote(notes, next, &note, &name, &value))) {
		const char *data = notes->d_buf;
		if (note.n_type == NT_GNU_BUILD_ID && !strncmp(data + name, "GNU", note.n_namesz))
			put_data(&image->build_id, data + value, note.n_descsz);
	}
}

static void add_code_segment(struct image *image, const GElf_Phdr *segment)
{
	uint64_t slack = segment->p_vaddr % GUEST_PAGE_SIZE;
	struct mapping mapping = {
		.address = segment->p_vaddr - slack,
		.size = round_up(slack + segment->p_filesz, GUEST_PAGE_SIZE),
		.file_offset = segment->p_offset - slack,
	};
	if (!image->segments.count)
		image->code_start = segment->p_vaddr;
	vec_push(&image->segments, mapping);
}

static void list_functions(struct image *image, Elf *elf)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			if (name && symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
				vec_push(&image->functions,
					 (struct function){ symbol.st_value, symbol.st_size,
							    format_string("%s", name) });
		}
	}
}

static enum arch arch_of(unsigned machine, const char *file)
{
	static const unsigned machines[] = {
		[ARCH_X86_64] = EM_X86_64,
		[ARCH_AARCH64] = EM_AARCH64,
		[ARCH_I386] = EM_386,
		[ARCH_ARM] = EM_ARM,
	};
	for (enum arch arch = 0; arch < COUNT_OF(machines); arch++)
		if (machines[arch] == machine)
			return arch;
	die("%s is for neither x86 nor Arm", file);
}

struct image *image_open(const char *file, const char *path)
{
	struct image *image = allocate(1, sizeof(*image));
	image->path = format_string("%s", path);
	image->content = read_whole_file(file);

	elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)image->content.data, image->content.size);
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header))
		die("%s is not an ELF file", file);
	image->arch = arch_of(header.e_machine, file);
	image->entry = header.e_entry;

	for (int i = 0; i < header.e_phnum; i++) {
		GElf_Phdr segment;
		if (!gelf_getphdr(elf, i, &segment) ||
		    segment.p_offset + segment.p_filesz > image->content.size)
			die("%s is cut short", file);
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			add_code_segment(image, &segment);
		else if (segment.p_type == PT_NOTE)
			find_build_id(image, elf, &segment);
		else if (segment.p_type == PT_INTERP)
			image->interpreter = (const char *)image->content.data + segment.p_offset;
	}
	list_functions(image, elf);
	elf_end(elf);
	return image;
}
