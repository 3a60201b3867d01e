#include "decoder/code/image.h"
#include "formats/base/input.h"
#include "formats/read/raw/raw.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static bool add_map(struct capture *capture, uint32_t file, int32_t pid, uint64_t start,
		    uint64_t offset, uint64_t size)
{
	struct sideband map = { .type = SIDEBAND_MAP,
				.pid = pid,
				.tid = AUXFLOW_UNKNOWN,
				.cpu = AUXFLOW_UNKNOWN,
				.map = { start, MIN(size, UINT64_MAX - start), offset, file } };
	struct code_file *mapped = &capture->code_files.items[file];

	if (!mapped->size) {
		mapped->start = start;
		mapped->size = map.map.size;
		mapped->file_offset = offset;
	}
	return !map.map.size || vec_push(&capture->sideband, map);
}

bool add_elf_maps(struct capture *capture, const struct image *elf, uint32_t file, int32_t pid,
		  uint64_t address)
{
	uint64_t lowest = UINT64_MAX;

	vec_foreach (segment, &elf->segments)
		lowest = MIN(lowest, segment->address);
	vec_foreach (segment, &elf->segments)
		if (segment->executable &&
		    !add_map(capture, file, pid,
			     segment->address + (address ? address - lowest : 0),
			     segment->file_offset, segment->size))
			return false;
	return true;
}

static bool map_file(struct capture *capture, const struct auxflow_image *image, int fd,
		     uint64_t file_size, struct auxflow_error *error)
{
	size_t maps = capture->sideband.count;
	uint32_t index = (uint32_t)capture->code_files.count - 1;

	if (image->offset > file_size || image->size > file_size - image->offset)
		return fail(error, AUXFLOW_ERROR_READ,
			    "%s has only %" PRIu64 " bytes; give an offset and size inside it",
			    image->path, file_size);

	bool is_whole = !image->size && !image->offset;
	struct image *file = is_whole ? image_create(fd, image->path, NULL) : NULL;

	if (is_whole && !file && errno == ENOMEM)
		return fail_memory(error);

	bool mapped = file && file->is_elf
			      ? add_elf_maps(capture, file, index, PID_KERNEL, image->address)
			      : add_map(capture, index, PID_KERNEL, image->address, image->offset,
					image->size ? image->size : file_size - image->offset);

	image_destroy(file);
	if (!mapped)
		return fail_memory(error);
	return capture->sideband.count > maps ||
	       fail(error, AUXFLOW_ERROR_READ,
		    "%s has no code to load; name a linked program, or give an offset and size",
		    image->path);
}

static bool add_image(struct capture *capture, const struct auxflow_image *image,
		      struct auxflow_error *error)
{
	struct code_file file = { 0 };
	uint64_t size;
	int fd = open_regular(image->path, &size);

	if (fd < 0)
		return fail_read(error, image->path);

	bool added = intern(capture, image->path, &file.name, error);

	file.path = file.name;
	added = added && (vec_push(&capture->code_files, file) || fail_memory(error)) &&
		map_file(capture, image, fd, size, error);
	close(fd);
	return added;
}

bool add_images(struct capture *capture, const struct auxflow_input *input,
		struct auxflow_error *error)
{
	for (size_t i = 0; i < input->image_count; i++)
		if (!add_image(capture, &input->images[i], error))
			return false;
	return true;
}
