/* What the packet targets share: wrap trace in a recording of one thread over fixed code. */
#pragma once

#include "decoder/backends/coresight/stretches.h"
#include "decoder/run/pass.h"
#include "tests/fuzz/decoding.h"

#include <linux/perf_event.h>

enum {
	CODE_ADDRESS = 0x1000,
	TRACE_PMU = 8,
	THREAD = 11,
	FORMAT_RAW = 0x100, /* in the flags of an AUX record */
	RECORD_ATTR = 64,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_TIME_CONV = 79,
};

#define BOTH_IDS ((uint64_t)THREAD << 32 | THREAD)

/* Those of tests/test_pt_packets.py and tests/test_arm_packets.py, whose traces are seeds. */
static const char X86_CODE[] = "\x90\x75\xfd\xe8\x04\0\0\0\xff\xe0\x0f\x05\x90\xc3\x90\xeb\xfd"
			       "\xb8\0\0\xff\xe0\x40\xff\xe0\xe9\0\x10\0\0";
static const uint32_t ARM_CODE[] = {
	0xd503201f, 0x54ffffe1, 0x94000003, 0xd61f0000, 0xd4000001, 0xd503201f, 0xd65f03c0,
	0x14000000, 0xe320f000, 0x1afffffd, 0xe12fff10,
	/* At 0x2c, T32: it eq; bx lr; blx 0x20; le 0x2c; bx r0; pop {pc} */
	0x4770bf08, 0xeff6f7ff, 0xc007f00f, 0xbd004700
};

struct trace_setup {
	const void *code;
	size_t code_size;
	uint64_t config, aux_flags;
	const uint64_t *info;
	size_t info_size;
	bool uses_library, is_cortex_m;
	bool is_two_snapshots; /* of half the trace each, which can overlap */
	bool has_wrapped;      /* so that their offsets do not show if they do */
};

static void put_record(int fd, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER,
					    (uint16_t)(sizeof header + size) };

	require(write_all(fd, &header, sizeof header) && write_all(fd, body, size));
}

static void put_setup(int fd, const struct trace_setup *setup, const struct memory_file *code)
{
	static const uint64_t start[] = { 0x32454c4946524550, 16 }, clock[] = { 0, 1, 0 };
	struct perf_event_attr attr = {
		.type = TRACE_PMU, .size = sizeof attr, .config = setup->config, .exclude_kernel = 1
	};
	struct {
		uint64_t ids, start, size, offset;
		char name[sizeof code->path];
	} map = { BOTH_IDS, CODE_ADDRESS, setup->code_size, 0, "" };

	memcpy(map.name, code->path, sizeof map.name);
	require(write_all(fd, start, sizeof start));
	put_record(fd, RECORD_ATTR, &attr, sizeof attr);
	put_record(fd, RECORD_TIME_CONV, clock, sizeof clock);
	put_record(fd, RECORD_AUXTRACE_INFO, setup->info, setup->info_size);
	put_record(fd, PERF_RECORD_MMAP, &map, sizeof map);
}

static void put_trace(int fd, uint64_t flags, bool has_wrapped, const uint8_t *trace, size_t from,
		      size_t end)
{
	uint64_t aux[] = { flags & PERF_AUX_FLAG_OVERWRITE ? end : from, end - from, flags };
	uint64_t payload[] = { end - from, has_wrapped ? 0 : from, 0, (uint64_t)THREAD << 32,
			       UINT32_MAX };

	put_record(fd, PERF_RECORD_AUX, aux, sizeof aux);
	put_record(fd, RECORD_AUXTRACE, payload, sizeof payload);
	require(write_all(fd, trace + from, end - from));
}

/* As if the code were also a kernel's, whose first instruction is a jump label. */
static void solve_patches(const struct auxflow_capture *capture)
{
	const uint64_t address = -(uint64_t)CODE_ADDRESS;
	const struct image image = { .memory = (const uint8_t *)ARM_CODE, .size = sizeof ARM_CODE };
	struct boot_patches patches = { 0 };
	struct auxflow_error error;

	require(add_linked_text(&patches,
				(struct linked_text){ &image, { 0, image.size, address, true } }) &&
		add_jump_label(&patches, address, address + 8, 0) &&
		settle_boot_patches(&patches, &capture->split, &capture->recorded, &error));
	boot_patches_deinit(&patches);
}

static void exercise_input(const char *path, const struct auxflow_input *input,
			   const struct trace_setup *setup)
{
	bool uses_library = setup->uses_library;
	struct auxflow_error error;
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_capture *capture =
		code ? auxflow_open_input(path, input, code, &error) : NULL;

	require(capture);
	/* Only a snapshot can say this. */
	vec_foreach (etm, &capture->recorded.etms)
		etm->m_profile = setup->is_cortex_m;
	if (capture->recorded.pmu == PMU_CORESIGHT)
		solve_patches(capture);

	struct auxflow_summary *counted = decode_every_way(capture, uses_library, &error);

	/* A trace port that sent only syncs leaves an empty copy. */
	bool is_idle = capture->recorded.is_bare && !vec_last(&capture->recorded.files)->size;

	require(counted || (uses_library && error.status == AUXFLOW_ERROR_UNSUPPORTED) ||
		(is_idle && error.status == AUXFLOW_ERROR_NO_TRACE));
	auxflow_summary_free(counted);
	auxflow_close(capture);
	auxflow_code_release(code);
}

static void exercise_decoder(const struct trace_setup *setup, const uint8_t *trace, size_t size)
{
	struct memory_file code = memory_file(setup->code, setup->code_size);
	struct memory_file file = memory_file("", 0);
	size_t half = setup->is_two_snapshots ? size / 2 : 0;
	uint64_t flags = setup->aux_flags | (half ? PERF_AUX_FLAG_OVERWRITE : 0);

	put_setup(file.fd, setup, &code);
	if (half)
		put_trace(file.fd, flags, setup->has_wrapped, trace, 0, half);
	put_trace(file.fd, flags, setup->has_wrapped, trace, half, size);
	exercise_input(file.path, NULL, setup);
	close(file.fd);
	close(code.fd);
}
