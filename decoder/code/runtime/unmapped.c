#include "decoder/code/runtime/unmapped.h"

#include "decoder/base/bytes.h"
#include "decoder/code/runtime/kernel.h"
#include "decoder/code/runtime/trampoline.h"
#include "decoder/code/symbols/listed_symbols.h"
#include "decoder/code/text_lines.h"

enum {
	PAGE = 4096
};

#define A64_FILL 0xd4202000U /* brk #0x100 */

static void add_part(struct kernel_files *kernel, const struct capture *capture, const char *name,
		     struct load_segment text)
{
	struct unmapped_code *unmapped = &kernel->unmapped;

	if (unmapped->count == MAX_UNMAPPED_PARTS)
		return;

	struct code_file *file = &unmapped->files[unmapped->count];
	struct dso *dso = &unmapped->dsos[unmapped->count++];

	*file = (struct code_file){
		.name = name, .kind = CODE_KERNEL, .start = text.address, .size = text.size
	};
	dso->file = file;
	dso->capture = capture;
	dso->kernel = kernel;
	dso->in_kernel = dso->is_unmapped = true;
	dso->text = text;
}

static bool add_trampoline(struct kernel_files *kernel, const struct capture *capture)
{
	struct boot_patches *patches = &kernel->boot_patches;
	uint64_t exit_path = kernel->exit_path ?: kallsyms_address(kernel->kallsyms, EXIT_PATH);
	struct trampoline trampoline = find_trampoline(kernel->kcore ?: kernel->vmlinux,
						       kernel->slide, exit_path, patches);

	if (!trampoline.text.size)
		return true;
	kernel->unmapped.trampoline_exit = trampoline.text.address + trampoline.vectors_size;
	add_part(kernel, capture, "[kernel.trampoline]", trampoline.text);

	bool added =
		kernel->kcore ||
		add_linked_text(patches, (struct linked_text){ kernel->vmlinux, trampoline.text });

	boot_patches_sort(patches);
	return added;
}

static bool is_covered(const struct code_file *files, size_t count, struct load_segment text)
{
	for (size_t i = 0; i < count; i++)
		if (files[i].kind >= CODE_KERNEL && files[i].start - text.address < PAGE &&
		    files[i].size >= text.size - MIN(text.size, PAGE - 1))
			return true;
	return false;
}

size_t unmapped_code_add(struct auxflow_code *store, struct kernel_files *kernel,
			 const struct capture *capture, struct dso *dsos)
{
	struct unmapped_code *unmapped = &kernel->unmapped;

	if (!capture->traces_kernel)
		return 0;
	unmapped->dsos = dsos;
	kernel_find_files(store, kernel, capture);

	const struct image *kcore = kernel->kcore;

	if ((kcore || kernel->vmlinux) && capture->architecture == ARCHITECTURE_ARM)
		store_check(store, add_trampoline(kernel, capture));
	/* A copy from another time has other generated code. */
	if (!kcore || kernel->kcore_is_cached)
		return unmapped->count;
	for (size_t i = 0; i < MIN(kcore->segments.count, MAX_UNMAPPED_PARTS); i++) {
		struct load_segment text = kcore->segments.items[i];

		text.size = MIN(text.size, kcore->size - MIN(kcore->size, text.file_offset));
		text.size = MIN(text.size, MIN(INT32_MAX, UINT64_MAX - text.address));
		if (text.size && text.executable &&
		    !is_covered(capture->code_files.items, capture->code_files.count, text) &&
		    !is_covered(unmapped->files, unmapped->count, text))
			add_part(kernel, capture, "[kernel.kcore]", text);
	}
	return unmapped->count;
}

/* Free memory reads as zeros, or as traps. What ran there came after kcore was copied. */
static bool is_free(const uint8_t *code, enum architecture architecture)
{
	if (architecture == ARCHITECTURE_X86)
		return !load16(code) || load16(code) == 0xcccc;
	return !load32(code) || load32(code) == A64_FILL;
}

struct dso *unmapped_code_at(const struct kernel_files *kernel, uint64_t address)
{
	for (size_t i = 0; i < kernel->unmapped.count; i++) {
		struct dso *dso = &kernel->unmapped.dsos[i];
		uint64_t at = address - dso->text.address;

		if (at >= dso->text.size)
			continue;

		const uint8_t *code = image_bytes(kernel->kcore ?: kernel->vmlinux,
						  dso->text.file_offset + at, 4);

		/* If it cannot be read, the search for this code reports that. */
		if (!code || dso->text.size - at < 4 || !is_free(code, dso->capture->architecture))
			return dso;
	}
	return NULL;
}

bool is_trampoline(const struct dso *dso)
{
	return dso->kernel->unmapped.trampoline_exit - dso->text.address < dso->text.size;
}

bool add_unmapped_symbols(const struct dso *dso, struct symbol_table *table)
{
	uint64_t start = dso->text.address, exit = dso->kernel->unmapped.trampoline_exit;
	struct line_reader reader = { .file = dso->kernel->kallsyms };
	bool added = true;

	if (is_trampoline(dso))
		return symbols_add(table, start, exit - start, "tramp_vectors") &&
		       symbols_add(table, exit, start + dso->text.size - exit, "tramp_exit");
	/* Only generated code: a module's last function would lend its name to all after it. */
	skip_to_line_with(&reader, "\t");
	while (added && next_line(&reader)) {
		char *owner =
			strstr(reader.line, "\t[__builtin__") ?: strstr(reader.line, "\t[bpf]");

		if (!owner)
			continue;
		*owner = '\0';

		const char *name = strrchr(reader.line, ' ');

		added = !name ||
			symbols_add(table, strtoull(reader.line, NULL, 16), PAGE, name + 1);
	}
	return added && symbols_keep_best(table);
}
