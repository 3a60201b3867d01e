/* The files that maps name, each once, and their build ids. */
#include "formats/read/perf/reading.h"

static const char KERNEL[] = "[kernel.kallsyms]";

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
		return begins_with(map->name, KERNEL) ? CODE_KERNEL : CODE_KERNEL_MODULE;
	if (begins_with(map->name, "[vdso"))
		return CODE_VDSO;
	if (is_anonymous(map->name) && !map->build_id.size)
		return CODE_ANONYMOUS;
	return is_jitdump(map->name) ? CODE_JITDUMP : CODE_FILE;
}

/* What tells two files of one name apart, besides a build id. */
static uint64_t variant_of(const struct code_file *file)
{
	switch (file->kind) {
	case CODE_FILE:
		return 0;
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

	for (; (*index = index_map_get(&reading->code_file_by_hash, key)) != NO_INDEX; key++) {
		struct code_file *known = &capture->code_files.items[*index];

		if (known->name == file.name && known->kind == file.kind &&
		    variant_of(known) == variant_of(&file) &&
		    !memcmp(&known->build_id, &file.build_id, sizeof file.build_id)) {
			known->mapped_from = MIN(known->mapped_from, file.mapped_from);
			known->mapped_until = MAX(known->mapped_until, file.mapped_until);
			return true;
		}
	}
	*index = (uint32_t)capture->code_files.count;
	return vec_add(&capture->code_files, &reading->code_file_by_hash, key, file) ||
	       fail_memory(reading->error);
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
	return vec_add(&reading->build_ids, &reading->build_id_by_name, (uintptr_t)name,
		       entry->build_id) ||
	       fail_memory(reading->error);
}

bool apply_build_ids(struct reading *reading)
{
	const char *kernel, *vdso32;

	if (!intern(reading->capture, KERNEL, &kernel, reading->error) ||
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

		if (!file->build_id.size && index != NO_INDEX)
			file->build_id = reading->build_ids.items[index];
	}
	return true;
}
