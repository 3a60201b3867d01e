#include "code/stubs.h"

#include <elf.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "code/code.h"
#include "encode/options.h"

enum {
	PAGE_SIZE = 4096,
	MOST_INSTRUCTIONS = 3,
	CODE_OFFSET = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr), /* in the handler's file */
};

#define HANDLER_PATH "/signal-handler" /* in the capture's folder, which is its symfs */
#define HANDLER_ADDRESS UINT64_C(0x7000000000)

/* Each stub follows the one before it. Its instructions are in hex, as they lie in memory. */
struct listing {
	enum block_end end;
	const char *x86[MOST_INSTRUCTIONS], *arm[MOST_INSTRUCTIONS];
};

static const struct listing listings[STUB_COUNT] = {
	[STUB_ENTRY] = { END_CONDITIONAL, { "90", "7402" }, { "1f2003d5", "40000054" } },
	[STUB_EXIT] = { END_INDIRECT_JUMP, { "48cf" }, { "e0039fd6" } },
	[STUB_SCHEDULE] = { END_CONDITIONAL, { "90", "75fd" }, { "1f2003d5", "e1ffff54" } },
	[STUB_CALL_SWITCH] = { END_CALL, { "e805000000" }, { "04000094" } },
	[STUB_FINISH] = { END_CONDITIONAL, { "90", "75fd" }, { "1f2003d5", "e1ffff54" } },
	[STUB_JUMP_TO_EXIT] = { END_JUMP, { "ebf1" }, { "faffff17" } },
	/* It sets the current task, or the context id. */
	[STUB_SWITCH_OLD] = { END_PLAIN, { "90", "6548891d00000000" }, { "20d018d5", "df3f03d5" } },
	[STUB_SWITCH_NEW] = { END_RETURN, { "90", "c3" }, { "1f2003d5", "c0035fd6" } },
	[STUB_HANDLER] = { END_SYSCALL,
			   { "90", "b80f000000", "0f05" },
			   { "1f2003d5", "681180d2", "010000d4" } },
};

static struct block blocks[STUB_COUNT];
static struct mapping kernel, handler;
static bool has_announced_kernel;

const struct block *stub_block(enum stub stub)
{
	return &blocks[stub];
}

static void assemble(enum stub stub, bool x86, uint64_t base, struct bytes *code)
{
	const char *const *instructions = x86 ? listings[stub].x86 : listings[stub].arm;
	struct block *block = &blocks[stub];
	block->address = base + code->size;
	block->end = stub == STUB_SWITCH_OLD && !x86 ? END_ISB : listings[stub].end;
	for (size_t i = 0; i < MOST_INSTRUCTIONS && instructions[i]; i++) {
		put_u8(&block->lengths, strlen(instructions[i]) / 2);
		for (const char *hex = instructions[i]; *hex; hex += 2)
			put_u8(code, strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16));
	}
	block->next_address = base + code->size;
}

static void prepare_kernel(enum arch arch)
{
	struct bytes code = { 0 }, kallsyms = { 0 };
	kernel = (struct mapping){ .address = arch == ARCH_X86_64 ? 0xffffffff81000000
								  : 0xffff800080000000,
				   .size = PAGE_SIZE,
				   .path = format_string("[kernel.kallsyms]") };
	for (enum stub stub = 0; stub < STUB_HANDLER; stub++)
		assemble(stub, arch == ARCH_X86_64, kernel.address, &code);
	write_kcore(arch,
		    &(struct text){ .mapping = &kernel, .bytes = code.data, .size = code.size }, 1);

	char *lines = format_string("%016" PRIx64 " T _text\n%016" PRIx64 " T schedule\n%016" PRIx64
				    " T __switch_to\n%016" PRIx64 " T _etext\n",
				    kernel.address, blocks[STUB_SCHEDULE].address,
				    blocks[STUB_SWITCH_OLD].address, kernel.address + code.size);
	put_data(&kallsyms, lines, strlen(lines));
	write_kcore_file("kallsyms", &kallsyms);
	free(lines);
	bytes_free(&code);
}

static void prepare_handler(enum arch arch)
{
	struct bytes code = { 0 };
	char *output = format_string("%s", options.output);
	char *path = format_string("%s" HANDLER_PATH, dirname(output));
	assemble(STUB_HANDLER, arch == ARCH_X86_64, HANDLER_ADDRESS, &code);
	make_parent_directories(path);
	struct bytes file = { 0 };
	put_elf(&file, ET_DYN, arch,
		&(struct text){ .mapping = &(struct mapping){ .address = CODE_OFFSET },
				.bytes = code.data,
				.size = code.size },
		1);
	write_whole_file(path, &file);
	bytes_free(&file);
	handler = (struct mapping){ .address = HANDLER_ADDRESS,
				    .size = PAGE_SIZE,
				    .file_offset = CODE_OFFSET,
				    .path = format_string(HANDLER_PATH) };
	free(path);
	free(output);
	bytes_free(&code);
}

void stubs_prepare(enum arch arch)
{
	if ((options.enters_kernel || options.signals) && arch > ARCH_AARCH64)
		die_usage("--enter-kernel and --signals need 64-bit runs");
	if (options.enters_kernel)
		prepare_kernel(arch);
	if (options.signals)
		prepare_handler(arch);
}

void stubs_load(struct moment *at)
{
	if (options.enters_kernel && !has_announced_kernel)
		emit_kernel_mmap(at, &kernel);
	has_announced_kernel = true;
	if (options.signals)
		emit_mmap(at, &handler);
}
