/* The BPF_PROG_INFO feature, in which perf saves the machine code of BPF programs. */
#include "formats/read/perf/reading.h"

/* Offsets in the kernel's bpf_prog_info. perf turns each pointer into an offset in what follows. */
enum {
	INFO_TAG = 8,
	INFO_CODE_SIZE = 16,
	INFO_CODE = 24,
	INFO_FUNCTION_COUNT = 104,
	INFO_ADDRESSES = 112,
	INFO_SIZES = 120,
	INFO_TAG_COUNT = 180,
	INFO_TAGS = 184,
};

enum {
	HAS_CODE = 1 << 0,
	HAS_ADDRESSES = 1 << 3,
	HAS_SIZES = 1 << 4,
	HAS_TAGS = 1 << 8,
	NEEDED = HAS_CODE | HAS_ADDRESSES | HAS_SIZES,
	TAG_SIZE = 8,
};

static const char NAME_START[] = "bpf_prog_";

static struct cursor from(struct cursor bytes, uint64_t offset)
{
	take_bytes(&bytes, offset);
	return bytes;
}

static uint32_t number_at(struct cursor info, uint64_t offset)
{
	info = from(info, offset);
	return take32(&info);
}

static struct cursor array_at(struct cursor info, uint64_t offset, struct cursor data)
{
	info = from(info, offset);
	return from(data, take64(&info));
}

/* Programs reuse addresses, so the tag, which is a hash of the program, is part of the key. */
static uint64_t key_of(uint64_t address, uint64_t size, uint64_t tag)
{
	return hash_bytes((uint64_t[]){ address, size, tag }, 3 * sizeof(uint64_t));
}

/* The bytes will follow those that the capture has. */
static bool note_code(struct reading *reading, uint64_t address, uint64_t size, const uint8_t *tag)
{
	return index_map_put(&reading->bpf_code,
			     key_of(address, size, __builtin_bswap64(load64(tag))),
			     (uint32_t)reading->capture->kernel_bytes.count);
}

static bool read_program(struct reading *reading, struct cursor info, struct cursor data,
			 bool has_tags)
{
	struct capture *capture = reading->capture;
	struct cursor code = array_at(info, INFO_CODE, data);
	struct cursor addresses = array_at(info, INFO_ADDRESSES, data);
	struct cursor sizes = array_at(info, INFO_SIZES, data);
	struct cursor tags = has_tags && number_at(info, INFO_TAG_COUNT)
				     ? array_at(info, INFO_TAGS, data)
				     : from(info, INFO_TAG);

	code = take_cursor(&code, number_at(info, INFO_CODE_SIZE));
	for (uint32_t i = 0; i < number_at(info, INFO_FUNCTION_COUNT); i++) {
		uint64_t address = take64(&addresses), size = take32(&sizes);
		const uint8_t *tag = take_bytes(&tags, TAG_SIZE), *bytes = take_bytes(&code, size);

		if (!tag || !bytes || !size || addresses.failed)
			break;
		/* Most kernels name the first function by the whole program's tag. */
		if (!vec_reserve(&capture->kernel_bytes, size) ||
		    !note_code(reading, address, size, tag) ||
		    (!i && !note_code(reading, address, size, info.at + INFO_TAG)))
			return fail_memory(reading->error);
		memcpy(capture->kernel_bytes.items + capture->kernel_bytes.count, bytes, size);
		capture->kernel_bytes.count += size;
	}
	return true;
}

bool read_bpf_programs(struct reading *reading, struct cursor *bytes)
{
	for (uint32_t count = take32(bytes); count && !bytes->failed; count--) {
		uint32_t info_size = take32(bytes), data_size = take32(bytes);
		uint64_t arrays = take64(bytes);
		struct cursor info = take_cursor(bytes, info_size);
		struct cursor data = take_cursor(bytes, data_size);

		if (!bytes->failed && (arrays & NEEDED) == NEEDED &&
		    reading->capture->kernel_bytes.count < INT32_MAX &&
		    !read_program(reading, info, data, arrays & HAS_TAGS))
			return false;
	}
	return true;
}

void apply_bpf_programs(struct reading *reading)
{
	const struct capture *capture = reading->capture;

	vec_foreach (file, &capture->code_files) {
		if (file->kind < CODE_KERNEL_MADE_EARLIER || !begins_with(file->name, NAME_START))
			continue;

		uint64_t tag = strtoull(file->name + strlen(NAME_START), NULL, 16);
		uint32_t at =
			index_map_get(&reading->bpf_code, key_of(file->start, file->size, tag));

		if (at != NO_INDEX && file->size <= capture->kernel_bytes.count - at)
			file->bytes = capture->kernel_bytes.items + at;
	}
}
