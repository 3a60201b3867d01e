/* The files that maps name, each once, and their build ids. */
#include "formats/perf/reading.h"

static const char KERNEL[] = "[kernel.kallsyms]";

bool find_code_file(struct reading *reading, const struct map_fields *map, uint32_t *index)
{
	struct capture *capture = reading->capture;
	struct code_file file = { .build_id = map->build_id };

	if (!intern(capture, map->name, &file.name, reading->error))
		return false;

	/* A file that was replaced while recording has one name and two ids. */
	uint64_t key = (uintptr_t)file.name ^ hash_bytes(file.build_id.bytes, file.build_id.size);

	for (; (*index = index_map_get(&reading->code_file_by_hash, key)) != NO_INDEX; key++) {
		const struct code_file *known = &capture->code_files.items[*index];

		if (known->name == file.name &&
		    !memcmp(&known->build_id, &file.build_id, sizeof file.build_id))
			return true;
	}
	*index = (uint32_t)capture->code_files.count;
	return (vec_push(&capture->code_files, file) &&
		index_map_put(&reading->code_file_by_hash, key, *index)) ||
	       fail_memory(reading->error);
}

bool note_build_id(struct reading *reading, struct record_header header,
		   const struct map_fields *entry)
{
	uint32_t index = (uint32_t)reading->build_ids.count;
	const char *name;

	if (is_guest(header))
		return true;
	if (index == MAX_MAPS)
		return fail_limit(reading->error, reading->capture->name, MAX_MAPS, "build ids");
	if (!intern(reading->capture, entry->name, &name, reading->error))
		return false;
	return (vec_push(&reading->build_ids, entry->build_id) &&
		index_map_put(&reading->build_id_by_name, (uintptr_t)name, index)) ||
	       fail_memory(reading->error);
}

bool apply_build_ids(struct reading *reading)
{
	const char *kernel;

	if (!intern(reading->capture, KERNEL, &kernel, reading->error))
		return false;
	vec_foreach (file, &reading->capture->code_files) {
		/* The kernel's map has the name of a symbol appended. */
		const char *name =
			strncmp(file->name, KERNEL, strlen(KERNEL)) ? file->name : kernel;
		uint32_t index = index_map_get(&reading->build_id_by_name, (uintptr_t)name);

		if (!file->build_id.size && index != NO_INDEX)
			file->build_id = reading->build_ids.items[index];
	}
	return true;
}
