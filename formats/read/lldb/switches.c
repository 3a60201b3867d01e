/* lldb saves a CPU's ring of perf records as it is. Each ends in a thread and a time. */
#include "decoder/base/bytes.h"
#include "decoder/base/file.h"
#include "formats/base/input.h"
#include "formats/read/lldb/bundle.h"
#include "formats/read/perf/format.h"

#include <inttypes.h>

enum {
	TRAILER_SIZE = 16,
	LONGEST_USED = RECORD_HEADER_SIZE + 16 + TRAILER_SIZE, /* that of LOST */
	BUFFER_SIZE = 16 << 10,
};

static int32_t id_at(const uint8_t *at)
{
	return MAX((int32_t)load32(at), AUXFLOW_UNKNOWN);
}

static bool add_record(struct capture *capture, int32_t cpu, const uint8_t *record, uint64_t offset)
{
	uint32_t type = load32(record);
	uint16_t misc = load16(record + 4), size = load16(record + 6);
	size_t body = type == RECORD_LOST ? 16 : type == RECORD_SWITCH_CPU_WIDE ? 8 : 0;

	if ((!body && type != RECORD_SWITCH) || size < RECORD_HEADER_SIZE + body + TRAILER_SIZE)
		return true;

	const uint8_t *fields = record + RECORD_HEADER_SIZE, *trailer = fields + body;
	struct sideband entry = { .moment = load64(trailer + 8),
				  .pid = id_at(trailer),
				  .tid = id_at(trailer + 4),
				  .cpu = cpu };

	if (type == RECORD_LOST) {
		entry.type = SIDEBAND_LOST;
		entry.lost.count = load64(fields + 8);
		entry.lost.file_offset = offset;
	} else {
		entry.type = misc & MISC_SWITCH_OUT ? SIDEBAND_SWITCH_OUT : SIDEBAND_SWITCH_IN;
		entry.context_switch.preempted =
			misc & MISC_SWITCH_OUT && misc & MISC_SWITCH_OUT_PREEMPT;
		entry.context_switch.cpu_wide = body;
		entry.context_switch.other_pid = body ? id_at(fields) : AUXFLOW_UNKNOWN;
		entry.context_switch.other_tid = body ? id_at(fields + 4) : AUXFLOW_UNKNOWN;
	}
	return vec_push(&capture->sideband, entry);
}

bool read_bundle_switches(struct capture *capture, int32_t cpu, struct auxflow_error *error)
{
	const struct trace_file *file = vec_last(&capture->files);
	uint8_t buffer[BUFFER_SIZE];
	uint64_t start = 0, end = 0;

	for (uint64_t at = 0, size; at < file->size; at += size) {
		if (at + LONGEST_USED > end && end < file->size) {
			start = at;
			end = MIN(at + sizeof buffer, file->size);
			if (!read_exactly(file->fd, buffer, end - start, start))
				return fail_read(error, file->name);
		}
		size = file->size - at < RECORD_HEADER_SIZE ? 0 : load16(buffer + (at - start) + 6);
		if (size < RECORD_HEADER_SIZE || size > file->size - at) {
			/* Anyone may have run from then on. */
			struct sideband lost = { .moment = UINT64_MAX - 1,
						 .type = SIDEBAND_LOST,
						 .pid = AUXFLOW_UNKNOWN,
						 .tid = AUXFLOW_UNKNOWN,
						 .cpu = cpu };

			return (vec_push(&capture->sideband, lost) || fail_memory(error)) &&
			       warn(capture, error,
				    "%s is cut short or corrupt from %#" PRIx64 " on", file->name,
				    at);
		}
		if (!add_record(capture, cpu, buffer + (at - start), at))
			return fail_memory(error);
	}
	return true;
}
