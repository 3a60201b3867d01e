/* The input is a byte that chooses the kind of trace, a byte of settings, and then the trace. */
#include "decoder/backends/bts/record.h"
#include "decoder/base/compiler.h"
#include "formats/base/input.h"
#include "formats/read/raw/trace_port.h"
#include "tests/fuzz/recording.h"

enum kind {
	BTS,
	SPE,
	ETM3,
	PTM,
	BARE_PT,
	BARE_ETR,
	BARE_TRBE,
	KIND_COUNT
};

static void exercise_records(enum kind kind, uint8_t settings, const uint8_t *trace, size_t size)
{
	enum {
		AUXTRACE_BTS = 2,
		AUXTRACE_SPE = 4,
		BTS_SNAPSHOT_WORD = 6,
	};
	uint64_t info[] = { kind == BTS ? AUXTRACE_BTS : AUXTRACE_SPE,
			    TRACE_PMU, [BTS_SNAPSHOT_WORD] = settings & 128 };
	struct trace_setup setup = {
		.code = kind == BTS ? (const void *)X86_CODE : ARM_CODE,
		.code_size = kind == BTS ? sizeof X86_CODE - 1 : sizeof ARM_CODE,
		.config = settings >> 4 & 1, /* SPE's timestamps */
		.aux_flags = settings & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL),
		.info = info,
		.info_size = sizeof info,
		.is_two_snapshots = settings & 128,
	};

	/* Snapshots without one whole record are rightly refused, as holding no trace. */
	if (kind != BTS || !setup.is_two_snapshots || size / 2 >= BTS_RECORD_SIZE)
		exercise_decoder(&setup, trace, size);
}

static void exercise_armv7(enum kind kind, uint8_t settings, const uint8_t *trace, size_t size)
{
	enum {
		CYCLE_ACCURATE = 1 << 12,
		CONTEXT_ID_AND_TIME = 3 << 14 | 1 << 28,
		RETURN_STACK = 1 << 29,
	};
	/* A32: nop, bne, bl, svc, bx lr. Then T32: nop, bne, bl, bx lr. */
	static const uint32_t code[] = { 0xe320f000, 0x1afffffd, 0xeb000000, 0xef000000,
					 0xe12fff1e, 0xd1fdbf00, 0xf800f000, 0x4770bf00 };
	uint64_t control = (settings & 1 ? CONTEXT_ID_AND_TIME : 0) |
			   (settings & 2 ? RETURN_STACK : 0) | (settings & 4 ? CYCLE_ACCURATE : 0);
	uint64_t info[] = { 3,
			    1,
			    (uint64_t)TRACE_PMU << 32 | 1,
			    0,
			    0x3030303030303030,
			    0,
			    4,
			    control,
			    0x10,
			    0x34c01ac2,
			    kind == PTM ? 0x411cf312 : 0x410cf250 };
	struct trace_setup setup = { .code = code,
				     .code_size = sizeof code,
				     .aux_flags = settings & 64 ? 0 : FORMAT_RAW,
				     .info = info,
				     .info_size = sizeof info };

	exercise_decoder(&setup, trace, size);
}

static struct auxflow_counts feed_in_pieces(struct auxflow_feed *feed, const uint8_t *trace,
					    size_t size, size_t piece)
{
	struct auxflow_error error;

	for (size_t at = 0; at < size; at += piece)
		require(auxflow_feed_bytes(feed, trace + at, MIN(piece, size - at), &error));

	const struct auxflow_counts *counts = auxflow_feed_end(feed, &error);

	require(counts);
	return *counts;
}

/* Neither the cuts nor an earlier buffer may change the result. */
static void exercise_feed(const struct auxflow_input *input, size_t piece, const uint8_t *trace,
			  size_t size)
{
	struct auxflow_error error;
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_feed *feed = code ? auxflow_feed_create(input, NULL, code, &error) : NULL;

	require(feed);

	struct auxflow_counts whole = feed_in_pieces(feed, trace, size, size);
	struct auxflow_counts cut = feed_in_pieces(feed, trace, size, piece);

	require(whole.instructions == cut.instructions && whole.gap_count == cut.gap_count &&
		whole.edge_count == cut.edge_count);
	auxflow_feed_destroy(feed);
	auxflow_code_release(code);
}

/* From a file, or fed in pieces of @piece bytes unless that is 0. */
static void exercise_bare(enum auxflow_raw raw, size_t piece, const uint8_t *trace, size_t size)
{
	struct memory_file file = memory_file(trace, size);
	struct memory_file code = raw == AUXFLOW_RAW_PT ? memory_file(X86_CODE, sizeof X86_CODE - 1)
							: memory_file(ARM_CODE, sizeof ARM_CODE);
	struct auxflow_image image = { .path = code.path, .address = CODE_ADDRESS };
	struct auxflow_input input = {
		.size = sizeof input, .raw = raw, .images = &image, .image_count = 1
	};

	if (piece)
		exercise_feed(&input, piece, trace, size);
	else
		exercise_input(file.path, &input, &(struct trace_setup){ 0 });
	close(code.fd);
	close(file.fd);
}

/* Only a snapshot can ask for this. */
static void exercise_dstream(const uint8_t *blocks, size_t size)
{
	struct memory_file file = memory_file(blocks, size);
	struct capture capture = { .name = file.path };
	struct auxflow_error error;
	struct aux_record record = { .size = size };
	struct payload payload = { .size = size };
	struct ring ring = { .records = { &record, 1, 1 }, .payloads = { &payload, 1, 1 } };

	require(add_path(&capture, file.path, CONTENT_TRACE, &error) &&
		keep_only_frames(&capture, &ring, PORT_DSTREAM, &error));
	require(payload.size == capture.files.items[payload.file].size);
	capture_deinit(&capture);
	close(file.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 3)
		return 0;

	enum kind kind = *data % KIND_COUNT;

	if (kind <= SPE)
		exercise_records(kind, data[1], data + 2, size - 2);
	else if (kind <= PTM)
		exercise_armv7(kind, data[1], data + 2, size - 2);
	else if (kind == BARE_ETR && data[1] >= 0xf0)
		exercise_dstream(data + 2, size - 2);
	else if (kind == BARE_TRBE && data[1] >= 0xf0)
		exercise_bare(AUXFLOW_RAW_SPE +
				      data[1] % (AUXFLOW_RAW_ETR_CORTEX_M - AUXFLOW_RAW_TRBE),
			      0, data + 2, size - 2);
	else
		exercise_bare(AUXFLOW_RAW_PT + (kind - BARE_PT), data[1] % 8, data + 2, size - 2);
	return 0;
}
