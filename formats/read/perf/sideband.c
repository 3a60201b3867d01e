/* Threads, maps and context switches. */
#include "formats/read/perf/reading.h"

static bool add(struct reading *reading, const struct sideband *sideband)
{
	return vec_push(&reading->capture->sideband, *sideband) || fail_memory(reading->error);
}

static bool read_map(struct reading *reading, const struct record *record, struct sideband *entry)
{
	const struct map_fields *map = &record->map;
	struct capture *capture = reading->capture;

	if (record->header.misc & MISC_MAPS_TIMED_OUT &&
	    !warn(capture, reading->error,
		  "perf gave up listing the maps of a process; raise its --proc-map-timeout"))
		return false;
	if (!map->executable || !map->size || is_guest(record->header))
		return true;
	/* simpleperf lays this under all memory, to name any BPF code. It says nothing. */
	if (!map->start && !strcmp(map->name, "[bpf]"))
		return true;
	if (++reading->map_count > MAX_MAPS)
		return fail_limit(reading->error, capture->name, MAX_MAPS, "executable maps");
	if ((record->header.misc & MISC_CPU_MODE) == MODE_KERNEL)
		entry->pid = PID_KERNEL;
	entry->type = SIDEBAND_MAP;
	entry->map.start = map->start;
	entry->map.size = MIN(map->size, UINT64_MAX - map->start);
	entry->map.file_offset = map->file_offset;
	return find_code_file(reading, record, &entry->map.file) && add(reading, entry);
}

bool read_sideband(struct reading *reading, const struct record *record)
{
	uint16_t misc = record->header.misc;
	struct sideband entry = { .moment = reading->moment,
				  .pid = record->pid,
				  .tid = record->tid,
				  .cpu = cpu_of_record(reading, record) };
	struct record map;

	switch (record->header.type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return read_map(reading, record, &entry);
	case RECORD_KSYMBOL:
		entry.tid = AUXFLOW_UNKNOWN;
		return !ksymbol_as_map(reading, record, &map) || read_map(reading, &map, &entry);
	case RECORD_TEXT_POKE:
		return read_text_poke(reading, record);
	case RECORD_COMM:
		entry.type = SIDEBAND_COMM;
		entry.comm.exec = misc & MISC_COMM_EXEC;
		if (!intern(reading->capture, record->comm, &entry.comm.name, reading->error))
			return false;
		break;
	case RECORD_FORK:
	case RECORD_EXIT:
		entry.type = record->header.type == RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT;
		entry.fork.parent_pid = MAX(record->parent.pid, AUXFLOW_UNKNOWN);
		entry.fork.parent_tid = record->parent.tid;
		entry.fork.inherits_maps = !(misc & MISC_FORK_EXEC);
		break;
	case RECORD_ITRACE_START:
		entry.type = SIDEBAND_TRACE_START;
		break;
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		entry.type = misc & MISC_SWITCH_OUT ? SIDEBAND_SWITCH_OUT : SIDEBAND_SWITCH_IN;
		entry.pid = record->origin.pid;
		entry.tid = record->origin.tid;
		entry.context_switch.preempted =
			misc & MISC_SWITCH_OUT && misc & MISC_SWITCH_OUT_PREEMPT;
		entry.context_switch.cpu_wide = record->header.type == RECORD_SWITCH_CPU_WIDE;
		entry.context_switch.other_pid = record->pid;
		entry.context_switch.other_tid = record->tid;
		break;
	case RECORD_LOST:
		reading->capture->may_lack_maps = true;
		entry.type = SIDEBAND_LOST;
		entry.pid = record->origin.pid;
		entry.tid = record->origin.tid;
		entry.lost.count = record->lost.count;
		entry.lost.file_offset = record->file_offset;
		break;
	default:
		return true;
	}
	return add(reading, &entry);
}

/*
 * Before Linux 4.3 had switch records, perf used the sched_switch tracepoint. Its layout is taken
 * to be the usual one, which the leaving thread's id confirms.
 */
bool read_sched_switch(struct reading *reading, const struct record *record)
{
	struct cursor raw = record->sample.raw;
	bool wide = raw.left >= 64;

	take_bytes(&raw, 8 + 16); /* common fields, the leaving thread's name */

	int32_t leaving = (int32_t)take32(&raw);

	take32(&raw); /* priority */

	uint64_t state = wide ? take64(&raw) : take32(&raw);

	take_bytes(&raw, 16); /* the arriving thread's name */

	int32_t arriving = (int32_t)take32(&raw);
	struct sideband out = { .moment = reading->moment,
				.type = SIDEBAND_SWITCH_OUT,
				.pid = record->origin.pid,
				.tid = leaving,
				.cpu = record->origin.cpu,
				.context_switch = { .preempted = !(state & 0xff),
						    .cpu_wide = true,
						    .other_pid = AUXFLOW_UNKNOWN,
						    .other_tid = arriving } };
	struct sideband in = { .moment = out.moment,
			       .type = SIDEBAND_SWITCH_IN,
			       .pid = AUXFLOW_UNKNOWN,
			       .tid = arriving,
			       .cpu = out.cpu,
			       .context_switch = { false, true, out.pid, leaving } };

	if (raw.failed || (leaving != record->origin.tid && record->origin.tid != AUXFLOW_UNKNOWN))
		return warn(reading->capture, reading->error,
			    "the sched_switch tracepoint has an unknown layout, so trace may be "
			    "given to the wrong thread; record with --per-thread");
	return add(reading, &out) && add(reading, &in);
}

/* The tracepoint names no process for the thread that arrives, but other records do. */
bool complete_switches(struct reading *reading)
{
	struct index_map pid_by_tid = { 0 };
	bool ok = true;

	if (!reading->switches_by_tracepoint)
		return true;
	vec_foreach (entry, &reading->capture->sideband)
		if (ok && entry->pid >= 0)
			ok = index_map_put(&pid_by_tid, (uint32_t)entry->tid, (uint32_t)entry->pid);
	vec_foreach (entry, &reading->capture->sideband) {
		/* NO_INDEX converts to AUXFLOW_UNKNOWN. */
		if (entry->type == SIDEBAND_SWITCH_IN)
			entry->pid = (int32_t)index_map_get(&pid_by_tid, (uint32_t)entry->tid);
		else if (entry->type == SIDEBAND_SWITCH_OUT)
			entry->context_switch.other_pid = (int32_t)index_map_get(
				&pid_by_tid, (uint32_t)entry->context_switch.other_tid);
	}
	index_map_free(&pid_by_tid);
	return ok || fail_memory(reading->error);
}
