/*
 * perf.data, in all its layouts.
 *
 *	header -> walk -> record -+-> reader: features, trace_setup, rings, sideband, samples
 *	           |              +-> dump
 *	         unpack
 */
#pragma once

#include "formats/read/reader.h"

enum {
	PERF_MAGIC_SIZE = 8
};

bool is_perf_magic(const uint8_t bytes[PERF_MAGIC_SIZE]);

/* capture->files holds the perf.data file, and then any data.N files. */
bool read_perf(struct capture *capture, struct auxflow_error *error);
bool dump_perf(const struct capture *capture, payload_dumper *dump_payload, void *context,
	       FILE *out, struct auxflow_error *error);
