#include "perf/file.h"

#include <zstd.h>

#include "encode/options.h"
#include "hardware/clock.h"
#include "perf/auxtrace_info.h"
#include "perf/events.h"
#include "perf/features.h"
#include "perf/records.h"

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */

enum {
	PIPE_HEADER_SIZE = 16,
	FILE_HEADER_SIZE = 104,
	SECTION_SIZE = 16,
	RINGS_PER_ID_INDEX = 512,
	/* Small and odd, so that inner records span outer ones even in a small capture. */
	COMPRESSION_CHUNK = 1021,
};

static struct {
	char *path;
	FILE *stream;
	uint64_t position;
	struct bytes staged; /* what flush() will write */
	struct file_span attrs, data;
	struct feature_facts facts;
	ZSTD_CCtx *compressor;
} file;

static struct bytes *const out = &file.staged;

static void write_data(const void *data, size_t size)
{
	if (size)
		fwrite(data, 1, size, file.stream);
	file.position += size;
}

static void flush(void)
{
	write_data(out->data, out->size);
	out->size = 0;
}

static void put_section(struct file_span section)
{
	put_u64(out, section.offset);
	put_u64(out, section.size);
}

static void put_file_header(void)
{
	put_u64(out, PERF_MAGIC);
	put_u64(out, FILE_HEADER_SIZE);
	put_u64(out, options.attr_size + SECTION_SIZE);
	put_section(file.attrs);
	put_section(file.data);
	put_section((struct file_span){ 0 }); /* event types */
	put_u64(out, feature_bitmap());
	put_fill(out, 0, 3 * sizeof(uint64_t));
}

/* The data size stays 0 until file_end(), as it does when perf is killed. */
static void put_file_prologue(void)
{
	uint64_t ids_size = file.facts.ring_count * sizeof(uint64_t);
	file.attrs.offset = FILE_HEADER_SIZE + event_count() * ids_size;
	file.attrs.size = event_count() * (options.attr_size + SECTION_SIZE);
	file.data.offset = file.attrs.offset + file.attrs.size;

	put_file_header();
	for (enum event event = 0; event < event_count(); event++)
		put_event_ids(out, event, file.facts.ring_count);
	for (enum event event = 0; event < event_count(); event++) {
		put_event_attr(out, event);
		put_section((struct file_span){ FILE_HEADER_SIZE + event * ids_size, ids_size });
	}
}

static void put_pipe_prologue(void)
{
	put_u64(out, PERF_MAGIC);
	put_u64(out, PIPE_HEADER_SIZE);
	for (enum event event = 0; event < event_count(); event++) {
		size_t start = begin_record(out, RECORD_HEADER_ATTR, 0);
		put_event_attr(out, event);
		put_event_ids(out, event, file.facts.ring_count);
		end_record(out, start);
	}
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!(feature_bitmap() & BIT(feature)))
			continue;
		size_t start = begin_record(out, RECORD_HEADER_FEATURE, 0);
		put_u64(out, feature);
		put_feature(out, feature, &file.facts);
		end_record(out, start);
	}
}

static void put_time_conv(void)
{
	size_t start = begin_record(out, RECORD_TIME_CONV, 0);
	put_u64(out, CLOCK_SHIFT);
	put_u64(out, CLOCK_MULT);
	put_u64(out, CLOCK_ZERO_NS);
	put_fill(out, 0, 2 * sizeof(uint64_t)); /* cycles and mask of a short counter */
	put_u8(out, true);                      /* cap_user_time_zero */
	put_fill(out, 0, 7);
	end_record(out, start);
}

static void put_id_index(const struct ring *rings, size_t count)
{
	size_t start = begin_record(out, RECORD_ID_INDEX, 0);
	put_u64(out, count * event_count());
	for (const struct ring *ring = rings; ring < rings + count; ring++) {
		for (enum event event = 0; event < event_count(); event++) {
			put_u64(out, event_id(event, ring->index));
			put_u64(out, ring->index);
			put_u64(out, (uint64_t)(int32_t)ring->cpu);
			put_u64(out, (uint64_t)(int32_t)ring->tid);
		}
	}
	end_record(out, start);
}

void file_begin(const struct run *runs, const struct ring *rings, size_t ring_count)
{
	/* With the kernel, the capture is a folder that also has kcore_dir. */
	file.path = format_string(options.code >= CODE_KERNEL || options.enters_kernel ? "%s/data"
										       : "%s",
				  options.output);
	make_parent_directories(file.path);
	file.stream = open_file(file.path, "wb");
	file.facts.runs = runs;
	file.facts.ring_count = ring_count;
	out->big_endian = options.big_endian;
	if (options.compress && !(file.compressor = ZSTD_createCCtx()))
		die("out of memory");

	if (options.pipe)
		put_pipe_prologue();
	else
		put_file_prologue();
	put_time_conv();
	for (size_t first = 0; first < ring_count; first += RINGS_PER_ID_INDEX)
		put_id_index(rings + first, MIN(ring_count - first, RINGS_PER_ID_INDEX));
	size_t start = begin_record(out, RECORD_AUXTRACE_INFO, 0);
	put_auxtrace_info(out);
	end_record(out, start);
	flush();
}

/* All chunks form one zstd stream, which is flushed but never ended. */
static void put_compressed(const uint8_t *data, size_t size)
{
	uint8_t packed[2 * COMPRESSION_CHUNK];
	ZSTD_inBuffer input = { .src = data, .size = size };
	ZSTD_outBuffer output = { .dst = packed, .size = sizeof(packed) };
	if (ZSTD_compressStream2(file.compressor, &output, &input, ZSTD_e_flush))
		die("cannot compress the records");

	bool padded = options.compress == COMPRESS_TYPE_83;
	size_t start = begin_record(out, padded ? RECORD_COMPRESSED2 : RECORD_COMPRESSED, 0);
	if (padded)
		put_u64(out, output.pos);
	put_data(out, packed, output.pos);
	if (padded)
		put_fill(out, 0, -output.pos % 8);
	end_record(out, start);
}

void file_write_kernel_records(const struct bytes *records)
{
	if (!options.compress) {
		write_data(records->data, records->size);
		return;
	}
	for (size_t done = 0; done < records->size; done += COMPRESSION_CHUNK)
		put_compressed(records->data + done, MIN(records->size - done, COMPRESSION_CHUNK));
	flush();
}

void file_write_auxtrace(const struct ring *ring, uint64_t offset, const uint8_t *data, size_t size,
			 uint64_t time)
{
	size_t padding = -size % 8;
	size_t start = begin_record(out, RECORD_AUXTRACE, 0);
	put_u64(out, size + padding);
	put_u64(out, offset);
	put_u64(out, time);
	put_u32(out, ring->index);
	put_u32(out, ring->tid);
	put_u32(out, ring->cpu);
	put_u32(out, 0);
	end_record(out, start);
	vec_push(&file.facts.auxtrace_records, (struct file_span){ file.position, out->size });
	flush();
	write_data(data, size);
	put_fill(out, 0, padding);
	flush();
}

void file_finish_round(void)
{
	if (options.unknown_records) {
		size_t start = begin_record(out, RECORD_UNKNOWN_OF_PERF, 0);
		put_fill(out, 0x5a, 8 * random_below(8));
		end_record(out, start);
	}
	end_record(out, begin_record(out, RECORD_FINISHED_ROUND, 0));
	flush();
}

static void write_features(void)
{
	uint64_t bitmap = feature_bitmap();
	uint64_t table_size = (uint64_t)__builtin_popcountll(bitmap) * SECTION_SIZE;
	struct bytes content = { .big_endian = options.big_endian };
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!(bitmap & BIT(feature)))
			continue;
		size_t start = content.size;
		put_feature(&content, feature, &file.facts);
		put_section((struct file_span){ file.position + table_size + start,
						content.size - start });
	}
	flush();
	write_data(content.data, content.size);
	bytes_free(&content);
}

void file_end(void)
{
	if (!options.pipe && !options.killed) {
		file.data.size = file.position - file.data.offset;
		write_features();
		if (fseek(file.stream, 0, SEEK_SET))
			die("cannot finish %s: it is full, or needs --pipe", options.output);
		put_file_header();
		flush();
	}
	close_file(file.stream, file.path);
}
