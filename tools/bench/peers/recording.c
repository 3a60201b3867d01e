#include "recording.h"

#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_IDS (1 << 22) /* Linux's limit for thread ids */
#define MAX_FILES 1024

enum {
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	AUX_FLAG_RAW = 0x100,
};

static struct recording recording;
static const char *symfs;
static uint64_t sample_type;
static struct code_file files[MAX_FILES];
static size_t file_count;
static struct process *processes[MAX_IDS];
static uint8_t *rings[MAX_IDS];
static size_t capture_size;

void *checked(void *pointer)
{
	if (!pointer)
		errx(1, "out of memory, or the library refused its settings");
	return pointer;
}

static uint32_t u32_at(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof value);
	return value;
}

static uint64_t u64_at(const uint8_t *bytes)
{
	return u32_at(bytes) | (uint64_t)u32_at(bytes + 4) << 32;
}

uint64_t info_word(const struct recording *from, size_t index)
{
	return u64_at(from->info + 8 * index);
}

static const uint8_t *map_file(const char *path, size_t *size)
{
	int fd = open(path, O_RDONLY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		err(1, "%s", path);
	*size = (size_t)status.st_size;
	const uint8_t *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return bytes;
}

static const struct code_file *find_file(const char *name)
{
	for (size_t i = 0; i < file_count; i++)
		if (strcmp(files[i].path + strlen(symfs), name) == 0)
			return &files[i];
	if (file_count == MAX_FILES)
		errx(1, "too many code files");
	struct code_file *file = &files[file_count++];

	if (asprintf(&file->path, "%s%s", symfs, name) < 0)
		err(1, "%s", name);
	file->bytes = map_file(file->path, &file->size);
	return file;
}

struct process *process_of(uint32_t tid)
{
	struct process **process = &processes[tid % MAX_IDS];

	if (!*process)
		*process = checked(calloc(1, sizeof **process));
	return *process;
}

static void add_mapping(const uint8_t *record)
{
	const char *name = (const char *)record + 72;

	if (name[0] != '/')
		return;
	struct process *process = process_of(u32_at(record + 8));
	struct mapping mapping = { u64_at(record + 16), u64_at(record + 24), u64_at(record + 32),
				   find_file(name) };

	if (mapping.size > mapping.file->size - mapping.offset)
		mapping.size = mapping.file->size - mapping.offset;
	process->mappings = checked(
		reallocarray(process->mappings, process->mapping_count + 1, sizeof mapping));
	process->mappings[process->mapping_count++] = mapping;
}

/* Both libraries want a ring's trace in one piece. Pages that are not touched cost nothing. */
static uint8_t *ring_of(uint32_t owner)
{
	uint8_t **ring = &rings[owner % MAX_IDS];

	if (!*ring)
		*ring = mmap(NULL, capture_size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (*ring == MAP_FAILED)
		err(1, "mmap");
	return *ring;
}

static void add_fragment(const uint8_t *record)
{
	const uint8_t *trailer = record + 32; /* it starts with pid, tid and perhaps the time */
	const uint64_t before_cpu =
		PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
	size_t cpu_offset = 8 * (size_t)__builtin_popcountll(sample_type & before_cpu);
	size_t count = recording.fragment_count++;
	struct fragment fragment = {
		.offset = u64_at(record + 8),
		.size = u64_at(record + 16),
		.raw = u64_at(record + 24) & AUX_FLAG_RAW,
		.tid = u32_at(trailer + 4),
		.time = sample_type & PERF_SAMPLE_TIME ? u64_at(trailer + 8) : 0,
		.owner = u32_at(trailer + (sample_type & PERF_SAMPLE_CPU ? cpu_offset : 4)),
	};

	if (!(count & (count - 1)))
		recording.fragments =
			checked(reallocarray(recording.fragments, 2 * count + 1, sizeof fragment));
	recording.fragments[count] = fragment;
}

/* Gives the size of the payload. */
static size_t add_payload(const uint8_t *record)
{
	uint64_t size = u64_at(record + 8), offset = u64_at(record + 16);
	uint32_t tid = u32_at(record + 36), cpu = u32_at(record + 40);

	recording.per_cpu = cpu != UINT32_MAX;
	if (offset + size > capture_size)
		errx(1, "a ring is longer than the capture");
	memcpy(ring_of(recording.per_cpu ? cpu : tid) + offset, record + 48, size);
	return size;
}

static void read_records(const uint8_t *record, const uint8_t *end)
{
	while (record < end) {
		uint32_t type = u32_at(record);
		size_t size = u32_at(record + 4) >> 16;

		if (type == PERF_RECORD_MMAP2)
			add_mapping(record);
		else if (type == PERF_RECORD_ITRACE_START)
			processes[u32_at(record + 12) % MAX_IDS] = process_of(u32_at(record + 8));
		else if (type == PERF_RECORD_AUX)
			add_fragment(record);
		else if (type == RECORD_AUXTRACE_INFO)
			recording.info = record + 16;
		else if (type == RECORD_AUXTRACE)
			size += add_payload(record);
		if (!size)
			errx(1, "the capture is damaged");
		record += size;
	}
}

const struct recording *read_recording(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: %s CAPTURE SYMFS", argv[0]);
	symfs = argv[2];
	const uint8_t *file = map_file(argv[1], &capture_size);

	if (capture_size < 104 || memcmp(file, "PERFILE2", 8) != 0 || u64_at(file + 8) != 104)
		errx(1, "%s is not a plain perf.data file", argv[1]);
	const uint8_t *attr = file + u64_at(file + 24), *data = file + u64_at(file + 40);

	recording.config = u64_at(attr + offsetof(struct perf_event_attr, config));
	sample_type = u64_at(attr + offsetof(struct perf_event_attr, sample_type));
	read_records(data, data + u64_at(file + 48));
	if (!recording.info)
		errx(1, "%s has no trace", argv[1]);
	for (size_t i = 0; i < recording.fragment_count; i++) {
		struct fragment *fragment = &recording.fragments[i];

		if (!recording.per_cpu)
			fragment->owner = fragment->tid;
		fragment->bytes = ring_of(fragment->owner) + fragment->offset;
	}
	return &recording;
}
