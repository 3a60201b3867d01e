#include "record/record.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/image.h"
#include "record/isa.h"
#include "record/qemu_log.h"

enum {
	MAX_COMM_LENGTH = 15
};

static const char usage[] =
	"usage: auxflow-synth record -o RUN --symfs DIR [options] -- PROGRAM [ARGUMENT...]\n"
	"  --as PATH        the path that captures give for PROGRAM (default: its real path)\n"
	"  --stand-in FILE  run this twin, which has jumps for PTWRITE and TSX instructions\n"
	"  --sysroot DIR    where the libraries of a dynamically linked PROGRAM are";

static struct {
	const char *output, *symfs, *sysroot, *recorded_path;
	char *stand_in;
	char **command;
} settings = { .sysroot = "/" };

static struct {
	struct run run;
	struct image *program;
	VEC(struct image *) images;                /* one for each mapping of the run */
	VEC(struct instruction) last_instructions; /* one for each block of the run */
	uint32_t current_block;
	uint64_t instructions;
} recording;

/* Like QEMU, prefers the file under the sysroot. */
static struct image *open_guest_file(const char *path)
{
	char *rooted = format_string("%s/%s", settings.sysroot, path);
	struct image *image = image_open(access(rooted, R_OK) ? path : rooted, path);
	free(rooted);
	return image;
}

static void map_image(struct image *image, uint64_t bias)
{
	vec_foreach (segment, &image->segments) {
		struct mapping mapping = *segment;
		mapping.address += bias;
		mapping.path = image->path;
		mapping.build_id = image->build_id;
		vec_foreach (old, &recording.run.mappings)
			if (old->address < mapping.address + mapping.size &&
			    mapping.address < old->address + old->size)
				die("cannot record %s being mapped over %s", image->path,
				    old->path);
		vec_push(&recording.run.mappings, mapping);
		vec_push(&recording.images, image);
	}
	char *copy = format_string("%s/%s", settings.symfs, image->path);
	write_whole_file(copy, &image->content);
	free(copy);
}

static void on_loaded(uint64_t code_start, uint64_t entry)
{
	map_image(recording.program, code_start - recording.program->code_start);
	if (recording.program->interpreter) {
		struct image *interpreter = open_guest_file(recording.program->interpreter);
		/* On Arm, an entry in T32 is odd. */
		map_image(interpreter, round_up(entry - interpreter->entry, 2));
	}
}

static void on_mapped_code(const char *path, uint64_t address, uint64_t file_offset)
{
	struct image *image = open_guest_file(path);
	if (!image->segments.count || image->segments.items->file_offset != file_offset)
		die("%s is not mapped from its first code segment", path);
	map_image(image, address - image->segments.items->address);
}

/* In a 32-bit x86 program, which must not be relocated, the symbols tell. */
static enum mode mode_at(uint64_t address, uint64_t qemu_state)
{
	enum {
		QEMU_THUMB = 1 << 23
	};
	static const char prefix_of_16_bit_code[] = "code16_";
	enum arch arch = recording.run.arch;
	if (arch == ARCH_X86_64 || arch == ARCH_AARCH64)
		return MODE_64;
	if (arch == ARCH_ARM)
		return qemu_state & QEMU_THUMB ? MODE_16 : MODE_32;
	vec_foreach (function, &recording.program->functions)
		if (address - function->address < function->size &&
		    !strncmp(function->name, prefix_of_16_bit_code, strlen(prefix_of_16_bit_code)))
			return MODE_16;
	return MODE_32;
}

static struct instruction instruction_at(uint64_t address, enum mode mode)
{
	for (size_t i = 0; i < recording.images.count; i++) {
		const struct mapping *mapping = &recording.run.mappings.items[i];
		const struct bytes *file = &recording.images.items[i]->content;
		uint64_t offset = address - mapping->address + mapping->file_offset;
		if (address - mapping->address < mapping->size && offset < file->size)
			return isa_decode(recording.run.arch, mode, address, file->data + offset,
					  file->size - offset);
	}
	die("the code at %" PRIx64 " is in no file", address);
}

static uint32_t on_translated(uint64_t address, size_t instructions, uint64_t qemu_state)
{
	struct block block = { .address = address,
			       .next_address = address,
			       .mode = mode_at(address, qemu_state) };
	struct instruction last = { .kind = END_PLAIN };
	while (block.lengths.size < instructions) {
		if (last.kind != END_PLAIN)
			die("QEMU's block at %" PRIx64 " runs past a branch", address);
		last = instruction_at(block.next_address, block.mode);
		put_u8(&block.lengths, last.length);
		block.next_address += last.length;
	}
	block.end = last.kind;
	if (block.end == END_XABORT) {
		if (!--block.lengths.size)
			die("XABORT at %" PRIx64 " must not begin a block", address);
		block.next_address -= last.length;
	}
	vec_push(&recording.run.blocks, block);
	vec_push(&recording.last_instructions, last);
	return (uint32_t)recording.run.blocks.count - 1;
}

static bool can_reach(const struct block *from, const struct instruction *last, uint64_t address)
{
	if (recording.run.arch == ARCH_ARM && from->end != END_PLAIN)
		return true;
	switch (from->end) {
	case END_PLAIN:
	case END_SYSCALL ... END_XEND:
		return address == from->next_address;
	case END_CONDITIONAL:
		return address == from->next_address || address == last->target;
	case END_JUMP:
	case END_CALL:
		return address == last->target;
	default:
		return true;
	}
}

static void on_executed(uint32_t id)
{
	const struct block *block = &recording.run.blocks.items[id];
	if (recording.instructions) {
		const struct block *from = &recording.run.blocks.items[recording.current_block];
		const struct instruction *last =
			&recording.last_instructions.items[recording.current_block];
		/* QEMU runs each further round of a REP instruction as a block of its own. */
		if (last->repeats && block->address == from->next_address - last->length)
			return;
		if (!can_reach(from, last, block->address))
			die("the block at %" PRIx64 " cannot lead to %" PRIx64, from->address,
			    block->address);
		run_add_step(&recording.run, recording.current_block, id);
	}
	recording.current_block = id;
	recording.instructions += block->lengths.size;
}

static pid_t start_qemu(int log_fd)
{
	static char *const emulators[] = {
		[ARCH_X86_64] = "qemu-x86_64",
		[ARCH_AARCH64] = "qemu-aarch64",
		[ARCH_I386] = "qemu-i386",
		[ARCH_ARM] = "qemu-arm",
	};
	char *qemu = emulators[recording.run.arch];
	char *log_path = format_string("/dev/fd/%d", log_fd);
	char *options[] = {
		qemu, "-d", QEMU_LOG_ITEMS, "-D", log_path, "-L", (char *)settings.sysroot,
	};
	VEC(char *) arguments = { 0 };
	for (size_t i = 0; i < COUNT_OF(options); i++)
		vec_push(&arguments, options[i]);
	for (char **word = settings.command; *word; word++)
		vec_push(&arguments, *word);
	vec_push(&arguments, NULL);

	pid_t pid;
	int error = posix_spawnp(&pid, qemu, NULL, NULL, arguments.items, environ);
	if (error)
		die("cannot start %s (Debian package qemu-user): %s", qemu, strerror(error));
	free(arguments.items);
	free(log_path);
	return pid;
}

static pid_t running_qemu;

/* A refused program could else run on for ever. */
static void stop_qemu(void)
{
	if (running_qemu && !kill(running_qemu, SIGKILL))
		waitpid(running_qemu, NULL, 0);
}

static void run_under_qemu(void)
{
	static const struct qemu_listener listener = {
		.loaded = on_loaded,
		.mapped_code = on_mapped_code,
		.translated = on_translated,
		.executed = on_executed,
	};
	int log_pipe[2];
	if (pipe(log_pipe))
		die("cannot make a pipe: %s", strerror(errno));
	fcntl(log_pipe[0], F_SETFD, FD_CLOEXEC);
	fcntl(log_pipe[0], F_SETPIPE_SZ, 1 << 20);
	atexit(stop_qemu);
	running_qemu = start_qemu(log_pipe[1]);
	close(log_pipe[1]);
	qemu_log_read(log_pipe[0], &listener);
	close(log_pipe[0]);

	int status;
	bool has_ended = waitpid(running_qemu, &status, 0) > 0;

	running_qemu = 0;
	if (!has_ended || !WIFEXITED(status) || !recording.instructions ||
	    recording.run.blocks.items[recording.current_block].end != END_SYSCALL)
		die("%s did not run to its exit", settings.command[0]);
	if (WEXITSTATUS(status))
		fprintf(stderr, "%s exited with status %d\n", settings.command[0],
			WEXITSTATUS(status));
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option known[] = {
		{ "symfs", required_argument, NULL, 's' },
		{ "sysroot", required_argument, NULL, 'r' },
		{ "as", required_argument, NULL, 'a' },
		{ "stand-in", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	for (int option; (option = getopt_long(argc, argv, "+o:", known, NULL)) != -1;) {
		switch (option) {
		case 'o':
			settings.output = optarg;
			break;
		case 's':
			settings.symfs = optarg;
			break;
		case 'r':
			settings.sysroot = optarg;
			break;
		case 'a':
			settings.recorded_path = optarg;
			break;
		case 'i':
			settings.stand_in = optarg;
			break;
		case 'h':
			puts(usage);
			exit(0);
		default:
			die_usage("%s", usage);
		}
	}
	if (!settings.output || !settings.symfs || optind == argc)
		die_usage("%s", usage);
	settings.command = argv + optind;
}

void record_command(int argc, char **argv)
{
	parse_arguments(argc, argv);
	char file[PATH_MAX];
	if (!realpath(settings.command[0], file))
		die("cannot find %s: %s", settings.command[0], strerror(errno));
	recording.program = image_open(file, settings.recorded_path ?: file);
	recording.run.arch = recording.program->arch;
	recording.run.comm =
		format_string("%.*s", MAX_COMM_LENGTH, basename(recording.program->path));

	settings.command[0] = settings.stand_in ?: settings.command[0];
	run_under_qemu();
	run_save(&recording.run, settings.output);
	fprintf(stderr, "%s: %" PRIu64 " instructions in %zu blocks\n", settings.output,
		recording.instructions, recording.run.blocks.count);
}
