/*
 * The first run is the kernel, and the others are modules. With --remap the others are what pokes
 * make of the first. As a trampoline, a run is written by a poke into memory that KSYMBOL names.
 */
#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "code/code.h"
#include "encode/options.h"

enum {
	SLOT_SIZE = 2 << 20, /* KASLR moves the kernel by these, and each module gets one */
	SLOTS = 200,
	LARGEST_POKE = 30000,
};

static const uint8_t handler_code[] = { 0x90, 0x48, 0xcf }; /* NOP, IRETQ */
static uint64_t handler_address;

uint64_t kernel_handler_address(void)
{
	return handler_address;
}

static void add_handler(struct text text)
{
	size_t offset = text.size - sizeof(handler_code);
	memcpy(text.image->content.data + text.mapping->file_offset + offset, handler_code,
	       sizeof(handler_code));
	handler_address = text.mapping->address + offset + 1;
}

static void move_run(struct run *run, uint64_t address)
{
	uint64_t distance = address - run->mappings.items->address;
	run->mappings.items->address = address;
	vec_foreach (block, &run->blocks) {
		block->address += distance;
		block->next_address += distance;
	}
}

void write_kcore_file(const char *name, struct bytes *content)
{
	char *path = format_string("%s/kcore_dir/%s", options.output, name);
	write_whole_file(path, content);
	free(path);
	bytes_free(content);
}

static void put_line(struct bytes *out, char *line)
{
	put_data(out, line, strlen(line));
	free(line);
}

void put_elf(struct bytes *out, uint16_t type, enum arch arch, const struct text *texts,
	     size_t count)
{
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = type,
		.e_machine = arch == ARCH_X86_64 ? EM_X86_64 : EM_AARCH64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = (uint16_t)count,
	};
	uint64_t offset = sizeof(header) + count * sizeof(Elf64_Phdr);
	put_data(out, &header, sizeof(header));
	for (size_t i = 0; i < count; i++) {
		Elf64_Phdr segment = { .p_type = PT_LOAD,
				       .p_flags = PF_R | PF_W | PF_X,
				       .p_offset = offset,
				       .p_vaddr = texts[i].mapping->address,
				       .p_filesz = texts[i].size,
				       .p_memsz = texts[i].size };
		put_data(out, &segment, sizeof(segment));
		offset += texts[i].size;
	}
	for (size_t i = 0; i < count; i++)
		put_data(out, texts[i].bytes, texts[i].size);
}

void write_kcore(enum arch arch, const struct text *texts, size_t count)
{
	struct bytes kcore = { 0 };
	put_elf(&kcore, ET_CORE, arch, texts, count);
	write_kcore_file("kcore", &kcore);
}

static void write_lists(const struct run *runs, size_t count)
{
	struct bytes kallsyms = { 0 }, modules = { 0 };
	put_line(&kallsyms,
		 format_string("%016" PRIx64 " T _text\n", runs->mappings.items->address));
	for (size_t i = 0; i < count; i++) {
		struct text text = text_of(&runs[i]);
		char *module = i ? format_string("\t[%s]", runs[i].comm) : format_string("%s", "");
		vec_foreach (function, &text.image->functions)
			put_line(&kallsyms, format_string("%016" PRIx64 " t %s%s\n",
							  function->address + text.slide,
							  function->name, module));
		free(module);
		if (i)
			put_line(&modules, format_string("%s %" PRIu64 " 0 - Live 0x%" PRIx64 "\n",
							 runs[i].comm, text.mapping->size,
							 text.mapping->address));
	}
	if (handler_address)
		put_line(&kallsyms, format_string("%016" PRIx64 " T entry_SYSCALL_64\n%016" PRIx64
						  " T asm_common_interrupt\n",
						  handler_address - 1, handler_address));
	write_kcore_file("kallsyms", &kallsyms);
	write_kcore_file("modules", &modules);
}

void kernel_prepare(struct run *runs)
{
	uint64_t kernel = runs->arch == ARCH_X86_64 ? 0xffffffff81000000 : 0xffff800080000000;
	kernel += random_below(SLOTS) * SLOT_SIZE;
	for (size_t i = 0; i < options.run_count; i++) {
		bool is_module = i && !options.remap;
		move_run(&runs[i], kernel + (is_module ? (SLOTS + i) * SLOT_SIZE : 0));
		rename_mapping(runs[i].mappings.items,
			       is_module ? format_string("/lib/modules/synth/%s.ko", runs[i].comm)
					 : format_string("[kernel.kallsyms]"));
	}
	if (options.unit == TRACE_BTS)
		add_handler(text_of(runs));
	/* A reader cannot know when kcore was copied, so copy it among the pokes. */
	size_t count = options.remap ? 1 : options.run_count;
	struct text *texts = allocate(count, sizeof(*texts));
	for (size_t i = 0; i < count; i++)
		texts[i] = text_of(&runs[options.remap ? options.run_count / 2 : i]);
	write_kcore(runs->arch, texts, count);
	free(texts);
	if (options.code == CODE_KERNEL)
		write_lists(runs, count);
}

/* A poke has only the bytes that differ, so it can end inside an instruction. */
static void poke_differences(struct moment *at, struct text old, struct text new,
			     const struct function *function)
{
	size_t start = function->address + new.slide - new.mapping->address;
	size_t limit = start + function->size;
	if (limit > MIN(old.size, new.size) || function->size > LARGEST_POKE)
		die_usage("--remap cannot poke %s into the program before it", function->name);
	for (size_t end = start; start < limit; start = ++end) {
		while (end < limit && old.bytes[end] != new.bytes[end])
			end++;
		if (end == start)
			continue;
		at->time++;
		emit_text_poke(at, new.mapping->address + start, old.bytes + start, end - start,
			       new.bytes + start, end - start);
	}
}

void kernel_load(struct moment *at, const struct run *run, const struct run *previous)
{
	struct text text = text_of(run);
	at->time += RECORD_TICKS;
	if (options.code == CODE_TRAMPOLINE) {
		if (text.size > LARGEST_POKE)
			die_usage("%s is too large for a trampoline", run->comm);
		emit_ksymbol(at, text.mapping->address, text.size, run->comm);
		emit_text_poke(at, text.mapping->address, NULL, 0, text.bytes, text.size);
	} else if (previous) {
		vec_foreach (function, &text.image->functions)
			poke_differences(at, text_of(previous), text, function);
	} else {
		emit_kernel_mmap(at, text.mapping);
	}
}
