/* A JIT that lists each function in jit-PID.dump and perf-PID.map, beside the capture. */
#include <elf.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "code/code.h"
#include "encode/options.h"
#include "hardware/clock.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	HEADER_SIZE = 40,
	FLAG_TIMES_ARE_TICKS = 1,
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	/* Every other function is made this far from where it runs, and then moved. */
	NURSERY_DISTANCE = 1 << 28,
};

static void append(const char *name, const struct bytes *content, bool is_first)
{
	char *capture = format_string("%s", options.output);
	char *path = format_string("%s/%s", dirname(capture), name);
	FILE *file = open_file(path, is_first ? "wb" : "ab");
	fwrite(content->data, 1, content->size, file);
	close_file(file, path);
	free(path);
	free(capture);
}

static void put_time(struct bytes *dump, const struct moment *at)
{
	put_u64(dump, options.monotonic ? ticks_to_ns(at->time) : at->time);
}

static void put_header(struct bytes *dump, const struct moment *at, enum arch arch)
{
	put_u32(dump, JITDUMP_MAGIC);
	put_u32(dump, 1); /* version */
	put_u32(dump, HEADER_SIZE);
	put_u32(dump, arch == ARCH_X86_64 ? EM_X86_64 : EM_AARCH64);
	put_u32(dump, 0);
	put_u32(dump, at->task.pid);
	put_time(dump, at);
	put_u64(dump, options.monotonic ? 0 : FLAG_TIMES_ARE_TICKS);
}

static void put_record_start(struct bytes *dump, const struct moment *at, unsigned type,
			     uint64_t size, uint64_t address)
{
	put_u32(dump, type);
	put_u32(dump, size);
	put_time(dump, at);
	put_u32(dump, at->task.pid);
	put_u32(dump, at->task.tid);
	put_u64(dump, address);
}

static void put_function(struct bytes *dump, struct moment *at, struct text text,
			 const struct function *function)
{
	static uint64_t index;
	uint64_t address = function->address + text.slide;
	uint64_t made_at = address + (++index % 2 ? NURSERY_DISTANCE : 0);
	size_t name_size = strlen(function->name) + 1;
	at->time++;
	put_record_start(dump, at, CODE_LOAD, 56 + name_size + function->size, made_at);
	put_u64(dump, made_at);
	put_u64(dump, function->size);
	put_u64(dump, index);
	put_data(dump, function->name, name_size);
	put_data(dump, text.bytes + (address - text.mapping->address), function->size);
	if (made_at == address)
		return;
	at->time++;
	put_record_start(dump, at, CODE_MOVE, 64, address);
	put_u64(dump, made_at);
	put_u64(dump, address);
	put_u64(dump, function->size);
	put_u64(dump, index);
}

void jit_load(struct moment *at, const struct run *run, const struct run *previous)
{
	struct text text = text_of(run);
	struct bytes dump = { 0 }, map = { 0 };
	char *dump_path = format_string("/tmp/jit-%u.dump", at->task.pid);
	char *map_name = format_string("perf-%u.map", at->task.pid);
	if (!previous) {
		put_header(&dump, at, run->arch);
		emit_mmap(at, &(struct mapping){
				      .address = 0x7f0000000000, .size = 4096, .path = dump_path });
	}
	vec_foreach (function, &text.image->functions) {
		char *line = format_string("%" PRIx64 " %" PRIx64 " JIT %s\n",
					   function->address + text.slide, function->size,
					   function->name);
		put_data(&map, line, strlen(line));
		free(line);
		put_function(&dump, at, text, function);
	}
	append(strrchr(dump_path, '/') + 1, &dump, !previous);
	append(map_name, &map, !previous);
	bytes_free(&dump);
	bytes_free(&map);
	free(dump_path);
	free(map_name);
}
