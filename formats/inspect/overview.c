#include "formats/inspect/overview.h"

#include "decoder/split/drivers.h"
#include "formats/inspect/description.h"

const char *auxflow_file_state_name(enum auxflow_file_state state)
{
	static const char *const names[] = {
		[AUXFLOW_FILE_FOUND] = "found",
		[AUXFLOW_FILE_MISSING] = "missing",
		[AUXFLOW_FILE_WRONG_BUILD_ID] = "wrong_build_id",
		[AUXFLOW_FILE_WRONG_ARCHITECTURE] = "wrong_architecture",
		[AUXFLOW_FILE_CHANGED] = "changed",
		[AUXFLOW_FILE_UNREADABLE] = "unreadable",
	};

	return names[state];
}

uint64_t ring_bytes(const struct ring *ring)
{
	uint64_t bytes = 0;

	vec_foreach (payload, &ring->payloads)
		bytes += payload->size;
	return bytes;
}

static void name_trace(struct overview *overview, unsigned formats)
{
	const struct capture *capture = overview->capture;
	char *text = overview->trace;
	size_t size = sizeof overview->trace;

	if (find_driver(capture->pmu, 0))
		snprintf(text, size, "%s", trace_name(capture->pmu, formats));
	else if (capture->pmu == PMU_OTHER && capture->pmu_name)
		snprintf(text, size, "%s", capture->pmu_name);
	else if (capture->pmu == PMU_OTHER)
		snprintf(text, size, "AUXTRACE type %u", capture->auxtrace_type);
}

static void gather_trace(struct overview *overview)
{
	unsigned formats = 0;

	vec_foreach (ring, &overview->capture->rings) {
		overview->trace_bytes += ring_bytes(ring);
		overview->aux_records += ring->records.count;
		vec_foreach (record, &ring->records) {
			overview->truncated += !!(record->flags & AUX_TRUNCATED);
			overview->overwrite += !!(record->flags & AUX_OVERWRITE);
			overview->partial += !!(record->flags & AUX_PARTIAL);
			overview->collision += !!(record->flags & AUX_COLLISION);
			if (record->size && AUX_FORMAT(record->flags) <= AUX_FORMAT_RAW)
				formats |= 1U << AUX_FORMAT(record->flags);
		}
	}
	name_trace(overview, formats);
}

static bool note_thread(struct overview *overview, struct index_map *by_tid,
			const struct sideband *entry)
{
	struct named_thread *thread =
		vec_find_or_add(&overview->threads, by_tid, (uint32_t)entry->tid,
				(struct named_thread){ entry->pid, entry->tid, "", 0 });

	if (!thread)
		return false;
	if (entry->type == SIDEBAND_COMM && entry->moment >= thread->named_at) {
		thread->comm = entry->comm.name;
		thread->named_at = entry->moment;
	} else if (entry->type == SIDEBAND_FORK && !*thread->comm) {
		const struct named_thread *parent =
			vec_find(&overview->threads, by_tid, (uint32_t)entry->fork.parent_tid);

		thread->comm = parent ? parent->comm : "";
	}
	return true;
}

bool overview_gather(struct overview *overview)
{
	struct index_map by_tid = { 0 };
	bool gathered = true;

	gather_trace(overview);
	vec_foreach (entry, &overview->capture->sideband) {
		if (entry->type == SIDEBAND_LOST)
			overview->lost_records += entry->lost.count;
		else if (entry->type == SIDEBAND_SWITCH_OUT)
			overview->switch_outs++;
		else if (entry->type == SIDEBAND_COMM || entry->type == SIDEBAND_FORK ||
			 entry->type == SIDEBAND_TRACE_START)
			gathered = gathered && note_thread(overview, &by_tid, entry);
	}
	index_map_free(&by_tid);
	return gathered;
}
