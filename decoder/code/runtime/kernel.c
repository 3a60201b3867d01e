#include "decoder/code/runtime/kernel.h"

#include "decoder/code/find/kernel_objects.h"
#include "decoder/code/runtime/linked_kernel.h"
#include "decoder/code/sections.h"
#include "decoder/code/symbols/listed_symbols.h"
#include "decoder/code/text_lines.h"

#include <dirent.h>
#include <errno.h>

/* ---- The files ---- */

static struct image *open_in(struct auxflow_code *store, const char *folder, const char *name)
{
	char path[PATH_MAX];

	return path_under(path, folder, name) ? store_open(store, path) : NULL;
}

static bool refuse(struct kernel_files *files, struct image *image, struct fit fit)
{
	if (!files->refused) {
		files->refused = image;
		files->refusal = fit;
	}
	return false;
}

/* A symbol is appended to the name of the kernel's map. */
static const char *anchor_name(const struct kernel_files *files)
{
	const char *end = files->main ? strchr(files->main->file->name, ']') : NULL;

	if (end && end[1])
		return end + 1;
	/* The kallsyms of arm64 may lack _text. */
	return files->kallsyms && files->main && !files->main->file->file_offset &&
			       !kallsyms_address(files->kallsyms, "_text")
		       ? "_stext"
		       : "_text";
}

/* perf gives its address as the map's offset, and simpleperf as its start. */
static uint64_t recorded_anchor(const struct kernel_files *files)
{
	const struct code_file *file = files->main ? files->main->file : NULL;

	if (file && files->main->capture->by_simpleperf && strchr(file->name, ']')[1])
		return file->file_offset ?: file->start;
	return file ? file->file_offset : 0;
}

static bool is_of_this_boot(struct kernel_files *files, struct image *kallsyms)
{
	uint64_t recorded = recorded_anchor(files);

	if (!kallsyms || !recorded || kallsyms_address(kallsyms, anchor_name(files)) == recorded)
		return true;
	return refuse(files, kallsyms,
		      (struct fit){ AUXFLOW_FILE_CHANGED,
				    "is from another boot: it has the kernel at another address" });
}

static bool try_kcore_folder(struct auxflow_code *store, struct kernel_files *files,
			     const char *folder, bool cached)
{
	struct image *kcore = open_in(store, folder, "kcore");
	struct image *kallsyms = open_in(store, folder, "kallsyms");

	if ((cached && !(kcore && kallsyms && recorded_anchor(files))) ||
	    !is_of_this_boot(files, kallsyms))
		return false;
	files->kallsyms = kallsyms;
	if (!kcore || !kcore->is_elf)
		return false;
	files->kcore = kcore;
	files->kcore_is_cached = cached;
	files->modules = open_in(store, folder, "modules");
	return true;
}

/* `perf buildid-cache --kcore` makes a folder for each copy, named by its date. */
static void try_cached_kcores(struct auxflow_code *store, struct kernel_files *files,
			      const char *root)
{
	char parent[PATH_MAX], folder[PATH_MAX];
	struct dirent **dates = NULL;
	int count = 0;

	if (!files->kcore && path_format(parent, "%s/[kernel.kcore]/%s", root,
					 build_id_text(&files->main->file->build_id).text))
		count = scandir(parent, &dates, NULL, alphasort);
	store_check(store, count >= 0 || errno != ENOMEM);
	while (count-- > 0) {
		if (!files->kcore && path_under(folder, parent, dates[count]->d_name))
			try_kcore_folder(store, files, folder, true);
		free(dates[count]);
	}
	free((void *)dates);
}

static void try_kallsyms(struct kernel_files *files, struct image *kallsyms)
{
	if (!files->kallsyms && is_of_this_boot(files, kallsyms))
		files->kallsyms = kallsyms;
}

/* perf record keeps a copy in its cache, and perf archive takes it along. */
static void try_cached_kallsyms(struct auxflow_code *store, struct kernel_files *files,
				const char *root)
{
	struct image *refused = files->refused;
	char path[PATH_MAX];

	if (!files->kallsyms &&
	    path_by_build_id(path, root, &files->main->file->build_id, "/kallsyms"))
		try_kallsyms(files, store_open(store, path));
	files->refused = refused; /* it is of the first boot that was recorded: no one's mistake */
}

typedef void cache_visitor(struct auxflow_code *store, struct kernel_files *files,
			   const char *root);

static void try_caches_in(struct auxflow_code *store, struct kernel_files *files,
			  const char *folder, cache_visitor *visit)
{
	char hidden[PATH_MAX];

	if (!folder || !path_under(hidden, folder, ".debug"))
		return;
	visit(store, files, folder);
	visit(store, files, hidden);
}

/* Those that the search for any other file looks in, and in its order. */
static void try_caches(struct auxflow_code *store, struct kernel_files *files, cache_visitor *visit)
{
	if (!files->main || !files->main->file->build_id.size)
		return;
	vec_foreach (folder, &store->symfs)
		try_caches_in(store, files, *folder, visit);
	try_caches_in(store, files, files->main->capture->folder, visit);
	if (store->perf_cache)
		visit(store, files, store->perf_cache);
}

static uint64_t elf_address_of(const struct image *image, const char *wanted)
{
	for_each_symbol (symbol, image, find_section(image, ".symtab"))
		if (!strcmp(symbol.name, wanted))
			return symbol.entry.st_value;
	return 0;
}

static const struct load_segment *first_code(const struct image *image, uint64_t start,
					     uint64_t end)
{
	const struct load_segment *first = NULL;

	vec_foreach (segment, &image->segments)
		if (segment->executable && segment->address < end &&
		    start < segment->address + segment->size &&
		    (!first || segment->address < first->address))
			first = segment;
	return first;
}

static bool try_vmlinux(struct kernel_files *files, struct image *vmlinux)
{
	if (!vmlinux || !files->main)
		return false;

	const char *anchor = anchor_name(files);
	const struct load_segment *text = first_code(vmlinux, 0, UINT64_MAX);
	struct fit fit = check_identity(files->main, vmlinux);
	uint64_t loaded = recorded_anchor(files) ?: kallsyms_address(files->kallsyms, anchor);

	if (fit.state != AUXFLOW_FILE_FOUND)
		return refuse(files, vmlinux, fit);
	if (!text)
		return refuse(files, vmlinux,
			      (struct fit){ AUXFLOW_FILE_MISSING, "is no uncompressed kernel" });

	uint64_t linked = elf_address_of(vmlinux, anchor);

	if (!linked && !strcmp(anchor, "_text"))
		linked = text->address;
	if (!loaded || !linked)
		return refuse(files, vmlinux,
			      (struct fit){ AUXFLOW_FILE_MISSING,
					    "cannot be placed: it needs its symbols, and the "
					    "recording or --kallsyms the kernel's address" });
	files->vmlinux = vmlinux;
	files->slide = loaded - linked;
	return true;
}

static bool is_arm64(const struct image *image)
{
	GElf_Ehdr header;

	return gelf_getehdr(image->elf, &header) && header.e_machine == EM_AARCH64;
}

static void link_files(struct auxflow_code *store, struct kernel_files *files,
		       const struct capture *capture)
{
	struct load_segment text = { 0 };

	if (files->main && !files->vmlinux && !store->vmlinux)
		find_vmlinux(store, files, try_vmlinux);
	if (files->vmlinux && is_arm64(files->vmlinux)) {
		text = *first_code(files->vmlinux, 0, UINT64_MAX);
		text.address += files->slide;
		text.size = MIN(text.size,
				files->vmlinux->size - MIN(files->vmlinux->size, text.file_offset));
	}
	store_check(store, find_modules(store, files, capture) &&
				   link_kernel(store, files, capture, text));
}

static void find_files(struct auxflow_code *store, struct kernel_files *files,
		       const struct capture *capture)
{
	char packed[PATH_MAX];
	bool may_be_packed = capture->folder && path_under(packed, capture->folder, BINARY_CACHE);

	if (capture->kcore_dir)
		try_kcore_folder(store, files, capture->kcore_dir, false);
	try_caches(store, files, try_cached_kcores);
	try_kallsyms(files, store->kallsyms);
	if (!files->kallsyms && capture->kallsyms && *capture->kallsyms)
		files->kallsyms = store_adopt(
			store, image_copy(capture->kallsyms, strlen(capture->kallsyms)));
	if (may_be_packed)
		try_kallsyms(files, open_in(store, packed, "kallsyms"));
	try_caches(store, files, try_cached_kallsyms);
	if (files->kcore)
		return;
	if (store->vmlinux) {
		files->refused = NULL; /* what the user named matters most */
		try_vmlinux(files, store->vmlinux);
	} else if (may_be_packed) {
		try_vmlinux(files, open_in(store, packed, "vmlinux"));
	}
	if (capture->pmu == PMU_CORESIGHT && capture->traces_kernel)
		link_files(store, files, capture);
}

void kernel_find_files(struct auxflow_code *store, struct kernel_files *files,
		       const struct capture *capture)
{
	pthread_mutex_lock(&store->lock);
	if (!files->searched)
		find_files(store, files, capture);
	files->searched = true;
	pthread_mutex_unlock(&store->lock);
}

void kernel_files_deinit(struct kernel_files *files)
{
	vec_foreach (module, &files->modules_found)
		free(module->offsets);
	vec_free(&files->modules_found);
	boot_patches_deinit(&files->boot_patches);
}

const struct symbol_table *kallsyms_symbols(struct auxflow_code *store, struct image *kallsyms)
{
	if (!kallsyms->symbols)
		kallsyms->symbols = symbols_of_kallsyms(kallsyms);
	store_check(store, kallsyms->symbols);
	return kallsyms->symbols;
}

/* ---- One map's share of them ---- */

/* "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS". The name has underscores for its file's dashes. */
static bool lists_module(const struct image *modules, const struct code_file *file)
{
	const char *name = basename(file->name) + (file->name[0] == '[');
	struct line_reader reader = { .file = modules };

	while (next_line(&reader)) {
		const char *address = strstr(reader.line, " 0x");
		size_t same = 0;

		while (name[same] && reader.line[same] == (name[same] == '-' ? '_' : name[same]))
			same++;
		if (address && reader.line[same] == ' ' && strchr(".]", name[same]) &&
		    strtoull(address, NULL, 16) == file->start)
			return true;
	}
	return false;
}

static bool kcore_can_hold(const struct kernel_files *files, const struct code_file *file)
{
	if (!files->kcore || file->kind == CODE_KERNEL_MADE_LATER)
		return false;
	return !files->kcore_is_cached || file->kind == CODE_KERNEL ||
	       lists_module(files->modules, file);
}

/* An image of just @text, which lies in @file unless that is NULL. */
static struct image *excerpt(struct auxflow_code *store, const struct image *file,
			     struct load_segment text, const struct image *names)
{
	return store_adopt(store, image_excerpt(file, text, names ? names->symbols : NULL));
}

/* For code that is no part of the kernel's image or of a module. */
static void make_names(struct auxflow_code *store, struct dso *dso)
{
	const struct code_file *file = dso->file;
	struct image *names = store_adopt(store, calloc(1, sizeof *names));

	struct symbol_table *table = names ? symbols_empty() : NULL;

	if (!store_check(store, table))
		return;
	names->symbols = table;
	if (store_check(store, dso->is_unmapped
				       ? add_unmapped_symbols(dso, table)
				       : symbols_add(table, file->start, file->size, file->name)))
		dso->names = names;
}

/* Takes the part of the DSO's map that @file has, when it is moved by @slide. */
static bool take_text(struct dso *dso, const struct image *file, uint64_t slide)
{
	uint64_t start = dso->file->start, end = start + dso->file->size;
	const struct load_segment *segment =
		slide ? first_code(file, 0, UINT64_MAX) : first_code(file, start, end);

	if (!segment || segment->file_offset > file->size)
		return false;

	uint64_t address = segment->address + slide;

	start = MAX(start, address);
	end = MIN(end, address + MIN(segment->size, file->size - segment->file_offset));
	if (start >= end)
		return false;
	dso->text = (struct load_segment){ segment->file_offset + (start - address),
					   MIN(end - start, INT32_MAX), start, true };
	return true;
}

static bool was_written_by_pokes(const struct dso *dso)
{
	const struct code_file *file = dso->file;

	vec_foreach (poke, &dso->capture->pokes)
		if (poke->address - file->start < file->size && poke->moment >= file->moment)
			return true;
	return false;
}

static const struct module *module_of(const struct kernel_files *files,
				      const struct code_file *file)
{
	vec_foreach (module, &files->modules_found)
		if (module->file == file)
			return module;
	return NULL;
}

static const char *remedy_for(const struct dso *dso)
{
	if (dso->capture->pmu != PMU_CORESIGHT || dso->file->kind > CODE_KERNEL_MODULE)
		return dso->file->kind == CODE_KERNEL
			       ? "is not in the recording; record with --kcore, or give --vmlinux"
			       : "is not in the recording; record with --kcore";
	if (dso->capture->by_simpleperf)
		return "was not found; name a folder that has vmlinux and the .ko files with "
		       "--symfs";
	return "is not in the recording; record with --kcore, or name a folder that has vmlinux "
	       "and the uncompressed .ko files with --symfs";
}

void kernel_find(struct auxflow_code *store, struct dso *dso)
{
	const struct fit found = { AUXFLOW_FILE_FOUND, NULL };
	const struct code_file *file = dso->file;
	struct kernel_files *files = dso->kernel;
	struct image *image = NULL, *holder = NULL;

	kernel_find_files(store, files, dso->capture);
	if (dso->is_unmapped || file->kind >= CODE_KERNEL_MADE_EARLIER) {
		make_names(store, dso);
	} else if ((dso->names = files->kallsyms)) {
		kallsyms_symbols(store, dso->names);
	}

	const struct module *module = module_of(files, file);

	if (dso->is_unmapped || (kcore_can_hold(files, file) && take_text(dso, files->kcore, 0))) {
		holder = files->kcore ?: files->vmlinux;
		image = excerpt(store, holder, dso->text, dso->names);
	} else if (module && module->text) {
		dso->text = (struct load_segment){ 0, module->size, file->start, true };
		holder = module->object;
		image = module->text;
	} else if (file->bytes) {
		const struct image *copy = store_adopt(store, image_copy(file->bytes, file->size));

		dso->text = (struct load_segment){ 0, file->size, file->start, true };
		image = copy ? excerpt(store, copy, dso->text, dso->names) : NULL;
	} else if (dso == files->main && files->vmlinux &&
		   take_text(dso, files->vmlinux, files->slide)) {
		image = holder = files->vmlinux;
		if (dso->names && !elf_address_of(holder, anchor_name(files))) /* it is stripped */
			image = excerpt(store, holder, dso->text, dso->names);
	} else if (file->kind == CODE_KERNEL_MADE_LATER && was_written_by_pokes(dso)) {
		dso->text = (struct load_segment){ 0, file->size, file->start, true };
		image = excerpt(store, NULL, dso->text, dso->names);
	}

	if (image)
		dso_consider(store, dso, image, holder ? holder->path : "the recording", found);
	else if (dso == files->main && files->refused)
		dso_consider(store, dso, NULL, files->refused->path, files->refusal);
	else if (module && module->fit.reason)
		dso_consider(store, dso, NULL, module->object->path, module->fit);
	else if (module)
		dso_consider(
			store, dso, NULL, module->object->path,
			(struct fit){ AUXFLOW_FILE_MISSING, "cannot be placed; give --kallsyms" });
	else if (file->kind == CODE_KERNEL_MADE_LATER)
		dso_explain(store, dso,
			    "was made during the recording, and perf did not save it; load it "
			    "before perf record --kcore starts");
	else if (!files->kcore && dso->capture->traces_kernel)
		dso_explain(store, dso, remedy_for(dso));
}
