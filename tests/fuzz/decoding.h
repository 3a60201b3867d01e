/*
 * What the two packet targets share: wrap the input in a recording of one thread over fixed code,
 * and decode it every way. Its first byte chooses the settings, and the rest is trace.
 */
#pragma once

#include "decoder/base/file.h"

#include <auxflow.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	CODE_ADDRESS = 0x1000,
	TRACE_PMU = 8,
	THREAD = 11,
	RECORD_ATTR = 64,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_TIME_CONV = 79,
};

#define BOTH_IDS ((uint64_t)THREAD << 32 | THREAD)

struct recording {
	const void *code;
	size_t code_size;
	uint64_t config, aux_flags;
	const uint64_t *info;
	size_t info_size;
	bool uses_library;
};

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void put_record(int fd, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER,
					    (uint16_t)(sizeof header + size) };

	require(write_all(fd, &header, sizeof header) && write_all(fd, body, size));
}

static void put_code(int fd, const struct recording *recording)
{
	static int code = -1;
	struct {
		uint64_t ids, start, size, offset;
		char name[32];
	} map = { BOTH_IDS, CODE_ADDRESS, recording->code_size, 0, "" };

	if (code < 0) {
		code = memfd_create("code", 0);
		require(code >= 0 && write_all(code, recording->code, recording->code_size));
	}
	snprintf(map.name, sizeof map.name, "/proc/self/fd/%d", code);
	put_record(fd, PERF_RECORD_MMAP, &map, sizeof map);
}

static void put_recording(int fd, const struct recording *recording, const uint8_t *trace,
			  size_t size)
{
	static const uint64_t start[] = { 0x32454c4946524550, 16 }, clock[] = { 0, 1, 0 };
	struct perf_event_attr attr = { .type = TRACE_PMU,
					.size = sizeof attr,
					.config = recording->config,
					.exclude_kernel = 1 };
	uint64_t aux[] = { 0, size, recording->aux_flags };
	uint64_t payload[] = { size, 0, 0, (uint64_t)THREAD << 32, UINT32_MAX };

	require(write_all(fd, start, sizeof start));
	put_record(fd, RECORD_ATTR, &attr, sizeof attr);
	put_record(fd, RECORD_TIME_CONV, clock, sizeof clock);
	put_record(fd, RECORD_AUXTRACE_INFO, recording->info, recording->info_size);
	put_code(fd, recording);
	put_record(fd, PERF_RECORD_AUX, aux, sizeof aux);
	put_record(fd, RECORD_AUXTRACE, payload, sizeof payload);
	require(write_all(fd, trace, size));
}

static uint64_t gaps_of(const struct auxflow_summary *summary)
{
	uint64_t gaps = 0;

	for (unsigned i = 0; i < AUXFLOW_CAUSE_COUNT; i++)
		gaps += summary->gaps[i];
	return gaps;
}

static void decode_every_way(struct auxflow_capture *capture, bool uses_library, FILE *out)
{
	struct auxflow_options options = { .size = sizeof options,
					   .jobs = 1,
					   .engine = uses_library ? AUXFLOW_ENGINE_LIBRARY
								  : AUXFLOW_ENGINE_FAST };
	struct auxflow_output output = { .size = sizeof output, .show = AUXFLOW_SHOW_INSTRUCTIONS };
	struct auxflow_error error;
	struct auxflow_summary *counted = auxflow_count(capture, &options, &error);

	if (!counted) {
		require(uses_library && error.status == AUXFLOW_ERROR_UNSUPPORTED);
		return;
	}

	struct auxflow_summary *shown =
		auxflow_export(capture, &options, &output, fileno(out), &error);
	const __typeof__(counted->trace_bytes) *bytes = &counted->trace_bytes;

	require(shown && auxflow_dump(capture, out, &error));
	require(!bytes->excluded &&
		bytes->fast + bytes->library + bytes->undecoded == bytes->total);
	require(!gaps_of(counted) == !gaps_of(shown));
	require(gaps_of(counted) || counted->instructions == shown->instructions);
	auxflow_summary_free(counted);
	auxflow_summary_free(shown);
}

static void exercise_decoder(const struct recording *recording, const uint8_t *trace, size_t size)
{
	struct auxflow_error error;
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	FILE *out = fopen("/dev/null", "w");
	int fd = memfd_create("input", 0);
	char path[32];

	require(code && out && fd >= 0);
	put_recording(fd, recording, trace, size);
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

	struct auxflow_capture *capture = auxflow_open(path, code, &error);

	require(capture);
	decode_every_way(capture, recording->uses_library, out);
	auxflow_close(capture);
	auxflow_code_release(code);
	fclose(out);
	close(fd);
}
