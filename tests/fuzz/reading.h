/* What the two reader targets share: read a capture, check what it promises, and print it. */
#pragma once

#include "formats/inspect/description.h"
#include "formats/read/reader.h"
#include "tests/fuzz/target.h"

static bool check_payload(void *context, const struct ring *ring, const struct payload *payload,
			  FILE *out)
{
	const struct capture *capture = context;

	(void)out;
	require(ring->cpu >= AUXFLOW_UNKNOWN && ring->cpu < MAX_CPUS);
	require(payload->file < capture->files.count);

	uint64_t file_size = capture->files.items[payload->file].size;

	require(payload->size <= file_size && payload->file_offset <= file_size - payload->size);
	return true;
}

static void check_indexes(const struct capture *capture)
{
	vec_foreach (entry, &capture->sideband) {
		require(entry->cpu >= AUXFLOW_UNKNOWN && entry->cpu < MAX_CPUS);
		if (entry->type == SIDEBAND_MAP)
			require(entry->map.file < capture->code_files.count &&
				entry->map.start + entry->map.size >= entry->map.start);
	}
	vec_foreach (sample, &capture->samples)
		require(sample->event < capture->events.count);
	vec_foreach (etm, &capture->etms)
		require(etm->cpu >= AUXFLOW_UNKNOWN && etm->cpu < MAX_CPUS && etm->trace_id < 0x80);
}

static void print_capture(struct capture *capture)
{
	size_t count = capture->code_files.count;
	struct auxflow_file *files = calloc(count + 1, sizeof *files);
	FILE *out = nowhere();
	struct auxflow_error error;

	require(files);
	for (size_t i = 0; i < count; i++)
		files[i].name = capture->code_files.items[i].name;
	describe_capture(capture, files, count, AUXFLOW_TEXT, out);
	describe_capture(capture, files, count, AUXFLOW_JSON, out);
	require(dump_container(capture, check_payload, capture, out, &error));
	free(files);
}

static void exercise_reader(const char *path)
{
	struct capture capture = { 0 };
	struct auxflow_error error = { 0 };

	looks_like_capture(path);
	if (read_input(&capture, path, &(struct auxflow_input){ 0 }, &error)) {
		check_indexes(&capture);
		print_capture(&capture);
	} else {
		require_explained(&error);
	}
	capture_deinit(&capture);
}
