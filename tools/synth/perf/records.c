#include "perf/records.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "encode/options.h"
#include "hardware/clock.h"
#include "hardware/topology.h"
#include "perf/events.h"

enum {
	RECORD_SIZE_OFFSET = 6,
	FIRST_STREAM_ID = 1 << 30, /* the id of an inherited event, which is in no table */
	FIRST_SINK_ID = 0x51c0,
	KSYMBOL_OUT_OF_LINE = 2,
};

size_t begin_record(struct bytes *out, enum record_type type, unsigned misc)
{
	size_t start = out->size;
	put_u32(out, type);
	put_u16(out, misc);
	put_u16(out, 0);
	return start;
}

void end_record(struct bytes *out, size_t start)
{
	if (out->size - start > UINT16_MAX)
		die("a record is over 64 KiB; use fewer CPUs or threads");
	set_integer(out, start + RECORD_SIZE_OFFSET, out->size - start, 2);
}

static void put_task(struct bytes *out, struct task task)
{
	put_u32(out, task.pid);
	put_u32(out, task.tid);
}

/* The fields that samples and trailers share. Only a sample has ADDR among them. */
static void put_identity(const struct moment *at, enum event event, bool is_sample)
{
	struct bytes *out = &at->ring->records;
	uint64_t type = event_sample_type(event);
	put_task(out, at->task);
	if (type & SAMPLE_TIME)
		put_u64(out, ticks_to_ns(at->time));
	if (is_sample && (type & SAMPLE_ADDR))
		put_u64(out, 0);
	if (type & SAMPLE_ID)
		put_u64(out, event_id(event, at->ring->index));
	if (type & SAMPLE_STREAM_ID)
		put_u64(out, FIRST_STREAM_ID + at->task.tid);
	if (type & SAMPLE_CPU) {
		put_u32(out, at->cpu);
		put_u32(out, 0);
	}
}

static void put_identifier(const struct moment *at, enum event event)
{
	if (event_sample_type(event) & SAMPLE_IDENTIFIER)
		put_u64(&at->ring->records, event_id(event, at->ring->index));
}

static void commit(const struct moment *at, size_t start)
{
	end_record(&at->ring->records, start);
	ring_note_record(at->ring, at->time);
}

static void commit_with_trailer(const struct moment *at, size_t start, enum event event)
{
	put_identity(at, event, false);
	put_identifier(at, event);
	commit(at, start);
}

void emit_exec(const struct moment *at, const char *comm)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_COMM, MISC_COMM_EXEC);
	put_task(out, at->task);
	put_padded_string(out, comm, 8);
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

void emit_mmap(const struct moment *at, const struct mapping *mapping)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_MMAP2, MISC_USER);
	put_task(out, at->task);
	put_u64(out, mapping->address);
	put_u64(out, mapping->size);
	put_u64(out, mapping->file_offset);
	put_u32(out, major(mapping->device));
	put_u32(out, minor(mapping->device));
	put_u64(out, mapping->inode);
	put_u64(out, 0); /* generation */
	put_u32(out, PROT_READ | PROT_EXEC);
	put_u32(out, MAP_PRIVATE);
	put_padded_string(out, mapping->path, 8);
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

/* The kernel's own map is named after a symbol, whose address stands for the offset. */
void emit_kernel_mmap(const struct moment *at, const struct mapping *mapping)
{
	struct bytes *out = &at->ring->records;
	bool is_module = mapping->path[0] == '/';
	size_t start = begin_record(out, RECORD_MMAP, MISC_KERNEL);
	put_task(out, (struct task){ UINT32_MAX, 0 });
	put_u64(out, mapping->address);
	put_u64(out, mapping->size);
	put_u64(out, is_module ? 0 : mapping->address);
	put_padded_string(out, is_module ? mapping->path : "[kernel.kallsyms]_text", 8);
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

void emit_ksymbol(const struct moment *at, uint64_t address, uint64_t size, const char *name)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_KSYMBOL, 0);
	put_u64(out, address);
	put_u32(out, size);
	put_u16(out, KSYMBOL_OUT_OF_LINE);
	put_u16(out, 0); /* flags */
	put_padded_string(out, name, 8);
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

void emit_text_poke(const struct moment *at, uint64_t address, const uint8_t *old, size_t old_size,
		    const uint8_t *new, size_t new_size)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_TEXT_POKE, MISC_KERNEL);
	put_u64(out, address);
	put_u16(out, old_size);
	put_u16(out, new_size);
	if (old_size)
		put_data(out, old, old_size);
	put_data(out, new, new_size);
	put_fill(out, 0, (start - out->size) % 8);
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

static void emit_task_event(const struct moment *at, enum record_type type, struct task task,
			    struct task parent)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, type, 0);
	put_u32(out, task.pid);
	put_u32(out, parent.pid);
	put_u32(out, task.tid);
	put_u32(out, parent.tid);
	put_u64(out, ticks_to_ns(at->time));
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

void emit_fork(const struct moment *at, struct task child)
{
	emit_task_event(at, RECORD_FORK, child, at->task);
}

void emit_exit(const struct moment *at, struct task parent)
{
	emit_task_event(at, RECORD_EXIT, at->task, parent);
}

void emit_switch(const struct moment *at, unsigned misc, struct task other)
{
	struct bytes *out = &at->ring->records;
	bool cpu_wide = options.switches == SWITCH_CPU_WIDE;
	size_t start = begin_record(out, cpu_wide ? RECORD_SWITCH_CPU_WIDE : RECORD_SWITCH, misc);
	if (cpu_wide)
		put_task(out, other);
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

void emit_itrace_start(const struct moment *at)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_ITRACE_START, 0);
	put_task(out, at->task);
	commit_with_trailer(at, start, EVENT_TRACE);
}

void emit_hw_id(const struct moment *at)
{
	uint64_t hw_id = options.pebs ? PEBS_COUNTER : cpu_trace_id(at->cpu);
	if (options.hw_id == HW_ID_MINOR_1)
		hw_id |= BIT(56) | (uint64_t)(FIRST_SINK_ID + cpu_sink_leader(at->cpu)) << 8;
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_AUX_OUTPUT_HW_ID, 0);
	put_u64(out, hw_id);
	commit_with_trailer(at, start, options.pebs ? EVENT_SAMPLES : EVENT_TRACE);
}

void emit_aux(const struct moment *at, uint64_t offset, uint64_t size, uint64_t flags)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_AUX, 0);
	put_u64(out, offset);
	put_u64(out, size);
	put_u64(out, flags);
	commit_with_trailer(at, start, EVENT_TRACE);
}

void emit_lost(const struct moment *at)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_LOST, 0);
	put_u64(out, event_id(EVENT_TRACE, at->ring->index));
	put_u64(out, 1);
	commit_with_trailer(at, start, EVENT_TRACE);
}

void emit_unknown(const struct moment *at)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_UNKNOWN_OF_KERNEL, 0);
	put_fill(out, 0x5a, 8 * random_below(8));
	commit_with_trailer(at, start, EVENT_SIDEBAND);
}

void emit_sample(const struct moment *at, uint64_t ip, bool exact, const struct bytes *trace)
{
	struct bytes *out = &at->ring->records;
	size_t start = begin_record(out, RECORD_SAMPLE, MISC_USER | (exact ? MISC_EXACT_IP : 0));
	put_identifier(at, EVENT_SAMPLES);
	put_u64(out, ip);
	put_identity(at, EVENT_SAMPLES, true);
	put_u64(out, options.samples);
	if (trace) {
		put_u64(out, trace->size);
		put_data(out, trace->data, trace->size);
	}
	commit(at, start);
}
