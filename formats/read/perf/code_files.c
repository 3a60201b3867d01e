/* The files that maps name, each once, and their build ids. */
#include "formats/read/perf/reading.h"

static bool is_anonymous(const char *name)
{
	static const char *const starts[] = { "//anon", "[anon",   "[heap]",    "[stack",
					      "/SYSV",  "/memfd:", "/dev/zero", "/anon_hugepage" };

	for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
		if (begins_with(name, starts[i]))
			return true;
	return false;
}

/* A JIT announces its jit-PID.dump by mapping it. */
static bool is_jitdump(const char *path)
{
	const char *name = basename(path);

	return begins_with(name, "jit-") &&
	       !strcmp(name + 4 + strspn(name + 4, "0123456789"), ".dump");
}

static enum code_kind kind_of(const struct record *record)
{
	const struct map_fields *map = &record->map;

	/* What perf found when it began has neither an id nor a time. */
	if (record->header.type == RECORD_KSYMBOL)
		return record->origin.id || record->origin.time || record->origin.tid > 0
			       ? CODE_KERNEL_MADE_LATER
			       : CODE_KERNEL_MADE_EARLIER;
	if ((record->header.misc & MISC_CPU_MODE) == MODE_KERNEL)
		return begins_with(map->name, KERNEL_NAME) ? CODE_KERNEL : CODE_KERNEL_MODULE;
	if (begins_with(map->name, "[vdso"))
		return CODE_VDSO;
	if (is_anonymous(map->name) && !map->build_id.size)
		return CODE_ANONYMOUS;
	return is_jitdump(map->name) ? CODE_JITDUMP : CODE_FILE;
}

static bool is_apk(const char *path)
{
	const char *ending = strrchr(path, '.');

	return ending && (!strcmp(ending, ".apk") || !strcmp(ending, ".zip"));
}

/* What tells two files of one name apart, besides a build id. */
static uint64_t variant_of(const struct code_file *file)
{
	switch (file->kind) {
	case CODE_FILE:
		return is_apk(file->name) ? file->file_offset : 0; /* it holds many libraries */
	case CODE_VDSO:
		return file->start <= UINT32_MAX; /* a 32-bit process has another */
	case CODE_ANONYMOUS:
	case CODE_JITDUMP:
		return (uint32_t)file->pid;
	case CODE_KERNEL_MADE_LATER:
		return hash_mix(file->start) + file->moment;
	default:
		return file->start;
	}
}

/* What a recorder reads from /proc has no generation, and on an overlay it has another device. */
static bool may_be_one_inode(const struct inode *a, const struct inode *b)
{
	return !a->number || !b->number || !memcmp(a, b, sizeof *a) ||
	       (a->number == b->number && !a->generation != !b->generation);
}

/* If there is none, @key is left at a free one. */
static uint32_t find_known(const struct reading *reading, const struct code_file *file,
			   uint64_t *key, bool by_inode)
{
	for (;; ++*key) {
		uint32_t index = index_map_get(&reading->code_file_by_hash, *key);

		if (index == NO_INDEX)
			return index;

		const struct code_file *known = &reading->capture->code_files.items[index];

		if (known->name == file->name && known->kind == file->kind &&
		    variant_of(known) == variant_of(file) &&
		    !memcmp(&known->build_id, &file->build_id, sizeof file->build_id) &&
		    (!by_inode || may_be_one_inode(&known->inode, &file->inode)))
			return index;
	}
}

static bool add_namesake(struct capture *capture, uint32_t first, uint32_t index)
{
	struct code_file *files = capture->code_files.items;

	if (!files[first].namesakes) {
		if (!vec_push(&capture->namesakes, (struct namesakes){ .count = 1 }) ||
		    !vec_push(&vec_last(&capture->namesakes)->files, first))
			return false;
		files[first].namesakes = (uint32_t)capture->namesakes.count;
	}
	files[index].namesakes = files[first].namesakes;

	struct namesakes *group = &capture->namesakes.items[files[first].namesakes - 1];

	return ++group->count > MAX_NAMESAKES || vec_push(&group->files, index);
}

bool find_code_file(struct reading *reading, const struct record *record, uint32_t *index)
{
	const struct map_fields *map = &record->map;
	struct capture *capture = reading->capture;
	struct code_file file = { .build_id = map->build_id,
				  .kind = kind_of(record),
				  .mapped_from = map->file_offset,
				  .mapped_until = map->file_offset + map->size,
				  .moment = reading->moment,
				  .start = map->start,
				  .size = MIN(map->size, UINT64_MAX - map->start),
				  .file_offset = map->file_offset,
				  .pid = record->pid,
				  .inode = map->inode };

	if (!intern(capture, map->name, &file.name, reading->error))
		return false;

	/* A file that was replaced while recording has one name and two ids. */
	uint64_t key = (uintptr_t)file.name ^ hash_bytes(file.build_id.bytes, file.build_id.size) ^
		       hash_mix(variant_of(&file));
	uint32_t first = *index = find_known(reading, &file, &key, false);

	if (first != NO_INDEX && file.kind == CODE_FILE &&
	    !may_be_one_inode(&capture->code_files.items[first].inode, &file.inode)) {
		key ^= hash_bytes(&file.inode, sizeof file.inode);
		*index = find_known(reading, &file, &key, true);
	}
	if (*index == NO_INDEX) {
		*index = (uint32_t)capture->code_files.count;
		return (vec_add(&capture->code_files, &reading->code_file_by_hash, key, file) &&
			(first == NO_INDEX || add_namesake(capture, first, *index))) ||
		       fail_memory(reading->error);
	}

	struct code_file *known = &capture->code_files.items[*index];

	known->mapped_from = MIN(known->mapped_from, file.mapped_from);
	known->mapped_until = MAX(known->mapped_until, file.mapped_until);
	if (!known->inode.number || (!known->inode.generation && file.inode.generation))
		known->inode = file.inode;
	return true;
}

bool note_build_id(struct reading *reading, struct record_header header,
		   const struct map_fields *entry)
{
	const char *name;

	if (is_guest(header))
		return true;
	if (reading->build_ids.count == MAX_MAPS)
		return fail_limit(reading->error, reading->capture->name, MAX_MAPS, "build ids");
	if (!intern(reading->capture, entry->name, &name, reading->error))
		return false;

	struct listed_id listed = { entry->build_id,
				    index_map_get(&reading->build_id_by_name, (uintptr_t)name) };

	return vec_add(&reading->build_ids, &reading->build_id_by_name, (uintptr_t)name, listed) ||
	       fail_memory(reading->error);
}

static bool list_ids(struct reading *reading, struct namesakes *group)
{
	const char *name = reading->capture->code_files.items[group->files.items[0]].name;

	for (uint32_t i = index_map_get(&reading->build_id_by_name, (uintptr_t)name);
	     i != NO_INDEX && group->ids.count < MAX_NAMESAKES;
	     i = reading->build_ids.items[i].earlier)
		if (!vec_push(&group->ids, reading->build_ids.items[i].id))
			return fail_memory(reading->error);
	return true;
}

bool apply_build_ids(struct reading *reading)
{
	const char *kernel, *vdso32;

	if (!intern(reading->capture, KERNEL_NAME, &kernel, reading->error) ||
	    !intern(reading->capture, "[vdso32]", &vdso32, reading->error))
		return false;

	bool has_vdso32 = index_map_get(&reading->build_id_by_name, (uintptr_t)vdso32) != NO_INDEX;

	vec_foreach (file, &reading->capture->code_files) {
		const char *name = file->name;

		if (file->kind == CODE_KERNEL) /* its map has the name of a symbol appended */
			name = kernel;
		else if (file->kind == CODE_VDSO && variant_of(file) && has_vdso32)
			name = vdso32;

		uint32_t index = index_map_get(&reading->build_id_by_name, (uintptr_t)name);

		if (!file->build_id.size && !file->namesakes && index != NO_INDEX)
			file->build_id = reading->build_ids.items[index].id;
	}
	vec_foreach (group, &reading->capture->namesakes)
		if (!list_ids(reading, group))
			return false;
	return true;
}
