/* The input is a byte that chooses the kind of file, and then the file. */
#include "decoder/calls/choice.h"
#include "decoder/calls/roles.h"
#include "decoder/code/dwarf/line_table.h"
#include "decoder/code/dwarf/source_lines.h"
#include "decoder/code/find/apk.h"
#include "decoder/code/isa/disassembly.h"
#include "decoder/code/runtime/jitdump.h"
#include "decoder/code/runtime/linked_kernel.h"
#include "decoder/code/runtime/patch_solver.h"
#include "decoder/code/runtime/trampoline.h"
#include "decoder/code/symbols/landing_pads.h"
#include "decoder/code/symbols/listed_symbols.h"
#include "decoder/code/symbols/names.h"
#include "formats/read/raw/raw.h"
#include "tests/fuzz/folder.h"

static const struct capture no_capture;

static void check_symbols(struct auxflow_code *store, const struct symbol_table *table)
{
	require(table);
	vec_foreach (symbol, &table->symbols) {
		uint64_t same_until;

		require(symbol == table->symbols.items || symbol[-1].address < symbol->address);
		require(symbol_at(table, symbol->address, &same_until) == symbol);
		fputs(symbol_name(store, symbol, "file"), nowhere());
	}
}

/* As for --image. */
static void map_by_address(const struct image *image)
{
	struct memory_file file = memory_file(image_bytes(image, 0, image->size), image->size);
	struct auxflow_input input = { .images = &(struct auxflow_image){ .path = file.path },
				       .image_count = 1 };
	struct capture capture = { 0 };
	struct auxflow_error error = { 0 };

	if (!add_images(&capture, &input, &error))
		require_explained(&error);
	capture_deinit(&capture);
	close(file.fd);
}

/* As the call stacks do. */
static void read_functions(struct auxflow_code *store, const struct dso *dso)
{
	vec_foreach (symbol, &store_symbols(store, dso->image)->symbols) {
		const char *name = symbol_name(store, symbol, "file");
		struct function function = { .name = name,
					     .short_name = name_shorten(name),
					     .linkage_name = symbol->name,
					     .dso = dso,
					     .symbol = symbol };

		find_role(&function);
		require(function.short_name && decide_if_chosen(&function, "space::work(int)"));
		free((char *)function.short_name);
		is_landing_pad(dso->image,
			       landing_pad_of(dso->image, symbol->address + symbol->size / 4));
	}
}

static void read_elf(struct auxflow_code *store, struct image *image)
{
	struct code_file file = { .mapped_until = 4096 };
	struct dso dso = { .file = &file, .capture = &no_capture };

	check_identity(&dso, image);
	check_unchanged(&dso, image, "");
	check_symbols(store, store_symbols(store, image));
	dso.image = image;
	read_functions(store, &dso);
	store_debug_image(store, image);
	map_by_address(image);
}

static void read_source_lines(struct auxflow_code *store, struct image *image)
{
	source_row_list rows = { 0 };
	struct source_line lines[4];

	require(source_rows_of(store, image, &rows) && source_definitions_of(store, image, &rows));
	for (size_t i = 0; i < MIN(rows.count, 64); i++) {
		size_t count =
			source_lines_at(store, image, rows.items[i].low, lines, ARRAY_COUNT(lines));

		while (count--)
			fputs(lines[count].file, nowhere());
		for (const struct inlined_source *call =
			     source_inlined_at(store, image, rows.items[i].low, &(uint64_t){ 0 });
		     call; call = call->caller)
			fputs(call->name ?: "", nowhere());

		struct source_call calls[4];

		for (count = source_calls_at(store, image, rows.items[i].low, calls,
					     ARRAY_COUNT(calls));
		     count--;)
			fputs(calls[count].name, nowhere());
	}
	vec_free(&rows);
}

/* A program and the other files of its DWARF, with four form feeds between them. */
static void read_dwarf_parts(struct auxflow_code *store, struct image *image)
{
	static const char *const names[] = { "code", "code.dwp", "part.dwo", NULL };
	struct folder folder;
	char path[PATH_MAX];

	fill_folder(&folder, names, "\f\f\f\f", image_bytes(image, 0, image->size), image->size);
	if (join_path(path, folder.path, *names) && (image = store_open(store, path)))
		read_source_lines(store, image);
	remove_folder(&folder);
}

static void read_line_table(struct auxflow_code *store, struct image *image)
{
	(void)store;
	for (int is_big_endian = 0; is_big_endian < 2; is_big_endian++) {
		line_table rows = { 0 };

		require(line_table_read(&rows, image_bytes(image, 0, image->size), image->size,
					is_big_endian));
		vec_foreach (row, &rows) {
			const struct line_row *found = line_table_find(&rows, row->low);

			require(!found || (found->low <= row->low && row->low < found->high));
		}
		vec_free(&rows);
	}
}

static void read_kallsyms(struct auxflow_code *store, struct image *image)
{
	kallsyms_address(image, "_text");
	image->symbols = symbols_of_kallsyms(image);
	check_symbols(store, image->symbols);
}

static void read_perf_map(struct auxflow_code *store, struct image *image)
{
	image->symbols = symbols_of_perf_map(image);
	check_symbols(store, image->symbols);
}

static void read_jitdump(struct auxflow_code *store, struct image *image)
{
	struct jitdump dump = { 0 };

	if (check_jitdump(&(struct dso){ .capture = &no_capture }, image).reason)
		return;
	require(jitdump_read(&dump, store, image));
	vec_foreach (function, &dump.functions)
		require(function->size <= image->size &&
			function->file_offset <= image->size - function->size);
	check_symbols(store, image->symbols);
	vec_free(&dump.functions);
}

static void read_apk(struct auxflow_code *store, struct image *image)
{
	struct apk_member members[] = { apk_find(store, image, "lib/a.so", 0),
					apk_find(store, image, NULL, 64) };

	for (size_t i = 0; i < ARRAY_COUNT(members); i++)
		require(!members[i].image ||
			members[i].image->size <= image->size - members[i].offset);
}

/* As a vmlinux if it has a segment, and else as a module. */
static void link_files(struct auxflow_code *store, struct image *image)
{
	const struct code_file file = { .start = UINT64_C(0xffff800000000000), .size = 1 << 16 };
	struct kernel_files files = { .vmlinux = image };
	struct load_segment text =
		image->segments.count ? *image->segments.items : (struct load_segment){ 0 };
	struct patch_solver solver = { .patches = &files.boot_patches };

	if (!image->is_elf)
		return;
	text.size = MIN(text.size, image->size - MIN(image->size, text.file_offset));
	require(text.size ||
		vec_push(&files.modules_found, (struct module){ .file = &file, .object = image }));
	require(link_kernel(store, &files, &no_capture, text));
	vec_foreach (site, &files.boot_patches.sites) {
		uint8_t code[64] = { 0 };

		boot_patches_apply(&files.boot_patches, true, site->address, code, sizeof code);
		require(site->address % 4 ||
			patch_solver_add(&solver, &(struct stretch){ .start = site->address,
								     .atoms = { 5 },
								     .count = 3,
								     .isa = ISA_A64 }));
	}
	patch_solver_finish(&solver);
	kernel_files_deinit(&files);
}

/* The exit path is taken to lie 2 KB into the first segment. */
static void read_trampoline(struct auxflow_code *store, struct image *image)
{
	struct memory_file file = memory_file(image_bytes(image, 0, image->size), image->size);
	const struct image *kernel = store_open(store, file.path);

	if (kernel && kernel->segments.count) {
		struct load_segment text =
			find_trampoline(kernel, 0, kernel->segments.items->address + 2048,
					&(struct boot_patches){ 0 })
				.text;

		require(text.file_offset + text.size <= kernel->size);
	}
	close(file.fd);
}

/* An instruction can begin at any of the last bytes, so that some are cut off. */
static void read_instructions(struct auxflow_code *store, struct image *image)
{
	enum isa isa = *image_bytes(image, 0, image->size) % ISA_COUNT;
	char text[LONGEST_ASSEMBLY];

	for (size_t left = MIN(image->size, 24); left; left--) {
		const uint8_t *code = image_bytes(image, 0, image->size) + image->size - left;
		struct instruction ours = instruction_decode(isa, code, left);
		struct instruction zydis =
			isa_is_x86(isa) ? x86_decode_thoroughly(isa, code, left) : ours;

		require(ours.size <= left);
		require(zydis.control >= CONTROL_INVALID ||
			(ours.size == zydis.size && ours.control == zydis.control &&
			 ours.kind == zydis.kind && ours.displacement == zydis.displacement));
		put_assembly(text, store, isa, code, ours.size, 0, 0x1000);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const readers[])(struct auxflow_code *, struct image *) = {
		read_elf,     read_source_lines, read_kallsyms,   read_perf_map,
		read_jitdump, read_instructions, read_line_table, read_apk,
		link_files,   read_dwarf_parts,  read_trampoline,
	};

	if (size < 2)
		return 0;

	struct auxflow_code *store = store_create();
	/* In a mapped file, ASan would not see a read past the end. */
	struct image *image = store ? store_adopt(store, image_copy(data + 1, size - 1)) : NULL;

	require(image);
	readers[*data % ARRAY_COUNT(readers)](store, image);
	store_release(store);
	return 0;
}
