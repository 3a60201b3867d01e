#include "decoder/code/runtime/linked_kernel.h"

#include "decoder/base/bytes.h"
#include "decoder/code/runtime/trampoline.h"
#include "decoder/code/sections.h"

static uint64_t relative32(const uint8_t *entry, uint64_t address, unsigned field)
{
	return address + field + (uint64_t)(int64_t)(int32_t)load32(entry + field);
}

static bool read_table(struct kernel_files *files, uint64_t start, uint64_t end, bool has_labels)
{
	const struct load_segment *segment = image_segment_at_address(files->vmlinux, start);
	uint64_t offset = segment ? start - segment->address + segment->file_offset : UINT64_MAX;
	const uint8_t *table =
		start < end ? image_bytes(files->vmlinux, offset, end - start) : NULL;
	uint64_t size = table ? MIN(end - start, files->vmlinux->size - offset) : 0;
	unsigned step = has_labels ? JUMP_LABEL_SIZE : ALTERNATIVE_SIZE;
	bool added = true;

	for (uint64_t at = 0; added && at + step <= size; at += step) {
		const uint8_t *entry = table + at;
		uint64_t address = start + files->slide + at;
		uint64_t site = relative32(entry, address, 0),
			 other = relative32(entry, address, 4);

		added = has_labels ? add_jump_label(&files->boot_patches, site, other,
						    address + 8 + load64(entry + 8))
				   : add_alternative(&files->boot_patches, entry, site, other);
	}
	return added;
}

static bool add_vmlinux(struct linker *linker, struct kernel_files *files, struct load_segment text)
{
	const struct image *vmlinux = files->vmlinux;
	GElf_Shdr alternatives = find_section(vmlinux, ".altinstructions").header;
	uint64_t labels = 0, labels_end = 0;

	for_each_symbol (symbol, vmlinux, find_section(vmlinux, ".symtab")) {
		uint64_t address = symbol.entry.st_value;

		if (!strcmp(symbol.name, EXIT_PATH))
			files->exit_path = address + files->slide;
		if (GELF_ST_BIND(symbol.entry.st_info) == STB_LOCAL || !symbol.entry.st_shndx)
			continue;
		labels = strcmp(symbol.name, "__start___jump_table") ? labels : address;
		labels_end = strcmp(symbol.name, "__stop___jump_table") ? labels_end : address;
		linker->exports.has_kernel = true;
		if (files->modules_found.count &&
		    !exports_add(&linker->exports, symbol.name, address + files->slide))
			return false;
	}
	return add_linked_text(linker->patches, (struct linked_text){ vmlinux, text }) &&
	       read_table(files, alternatives.sh_addr, alternatives.sh_addr + alternatives.sh_size,
			  false) &&
	       read_table(files, labels, labels_end, true);
}

static bool link_modules(struct linker *linker, struct kernel_files *files)
{
	bool linked = true;

	vec_foreach (module, &files->modules_found)
		linked = linked && (module->fit.state != AUXFLOW_FILE_FOUND ||
				    module_lay_out(linker, module));
	vec_foreach (module, &files->modules_found)
		linked = linked && module_link(linker, module);
	return linked;
}

bool link_kernel(struct auxflow_code *store, struct kernel_files *files,
		 const struct capture *capture, struct load_segment text)
{
	/* Before Linux 5.0 a veneer had four instructions. */
	bool is_old = capture->kernel_release && strtoul(capture->kernel_release, NULL, 10) < 5;
	struct linker linker = { .store = store,
				 .patches = &files->boot_patches,
				 .veneer_size = is_old ? 16 : 12 };

	if (files->modules_found.count && files->kallsyms)
		linker.kallsyms = kallsyms_symbols(store, files->kallsyms);

	bool linked =
		(!text.size || add_vmlinux(&linker, files, text)) && link_modules(&linker, files);

	boot_patches_sort(&files->boot_patches);
	vec_free(&linker.exports.addresses);
	index_map_free(&linker.exports.index);
	return linked;
}
