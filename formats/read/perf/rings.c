/* Sorts payloads and AUX records into rings, which are known by their CPU or thread. */
#include "formats/read/perf/reading.h"

/* NULL on failure. AUXTRACE's idx is not used, as simpleperf does not keep it apart. */
static struct ring *ring_of(struct reading *reading, struct ring_owner owner)
{
	struct capture *capture = reading->capture;

	if (owner.cpu != AUXFLOW_UNKNOWN)
		owner.tid = AUXFLOW_UNKNOWN;

	uint64_t key = pair_key(owner.cpu, owner.tid);
	struct ring *ring = vec_find(&capture->rings, &reading->ring_by_owner, key);

	if (!ring && capture->rings.count == MAX_RINGS)
		explain_limit(reading->error, capture->name, MAX_RINGS, "AUX rings");
	else if (!ring && !(ring = vec_add(&capture->rings, &reading->ring_by_owner, key,
					   (struct ring){ .cpu = owner.cpu, .tid = owner.tid })))
		fail_memory(reading->error);
	return ring;
}

static bool add_payload(struct reading *reading, struct ring_owner owner, struct payload payload)
{
	struct ring *ring = ring_of(reading, owner);

	return ring && (vec_push(&ring->payloads, payload) || fail_memory(reading->error));
}

bool read_id_index(struct reading *reading, const struct record *record)
{
	for (struct cursor entries = record->content.bytes; entries.left;) {
		uint64_t id = take64(&entries);
		struct ring_owner owner;

		take64(&entries); /* idx */
		owner.cpu = (int32_t)take64(&entries);
		owner.tid = (int32_t)take64(&entries);
		if (owner.cpu < AUXFLOW_UNKNOWN || owner.cpu >= MAX_CPUS)
			continue;
		if (reading->owners.count == MAX_EVENT_IDS)
			return fail_limit(reading->error, reading->capture->name, MAX_EVENT_IDS,
					  "event ids");
		if (!vec_add(&reading->owners, &reading->owner_by_id, id, owner))
			return fail_memory(reading->error);
	}
	return true;
}

int32_t cpu_of_record(const struct reading *reading, const struct record *record)
{
	const struct ring_owner *owner =
		record->origin.id && record->origin.cpu == AUXFLOW_UNKNOWN
			? vec_find(&reading->owners, &reading->owner_by_id, record->origin.id)
			: NULL;

	return owner ? owner->cpu : record->origin.cpu;
}

bool read_aux(struct reading *reading, const struct record *record)
{
	struct unplaced_record unplaced = {
		.record = { .offset = record->aux.offset,
			    .size = record->aux.size,
			    .flags = record->aux.flags,
			    .moment = reading->moment,
			    .file_offset = record->file_offset,
			    .cpu = record->origin.cpu,
			    .tid = record->origin.tid },
		.id = record->origin.id,
		.event = record->event,
	};

	return vec_push(&reading->unplaced_records, unplaced) || fail_memory(reading->error);
}

bool read_auxtrace(struct reading *reading, const struct record *record)
{
	struct payload payload = { .file = record->file,
				   .file_offset = record->file_offset + record->header.size,
				   .size = record->payload_size,
				   .offset = record->auxtrace.offset,
				   .reference = record->auxtrace.reference,
				   .record_number = record->number,
				   .cut_short = record->payload_cut,
				   .tid = AUXFLOW_UNKNOWN };

	return add_payload(reading, (struct ring_owner){ record->auxtrace.cpu, record->tid },
			   payload);
}

bool read_aux_sample(struct reading *reading, const struct record *record)
{
	struct cursor bytes = record->sample.aux;
	struct unplaced_payload unplaced = {
		.payload = { .record_number = record->number,
			     .in_sample = true,
			     .moment = reading->moment,
			     .tid = record->origin.tid },
		.id = record->origin.id,
		.cpu = record->origin.cpu,
	};
	struct payload *payload = &unplaced.payload;

	if (!record->unpacked) {
		payload->file = record->file;
		payload->file_offset = record->file_offset + (uint64_t)(bytes.at - record->bytes);
		payload->size = bytes.left;
	} else if (!spool_payload(reading, payload, bytes)) {
		return false;
	}
	return vec_push(&reading->unplaced_payloads, unplaced) || fail_memory(reading->error);
}

/* What the payloads show of the rings. */
struct ring_kinds {
	bool per_cpu, per_thread;
	bool only_one;
};

/* @trailer is where the record was written, which for a per-thread ring can be any CPU. */
static struct ring_owner owner_of(const struct reading *reading, struct ring_kinds kinds,
				  struct ring_owner trailer, uint64_t id)
{
	if (kinds.per_cpu && trailer.cpu != AUXFLOW_UNKNOWN)
		return trailer;

	uint32_t index = id ? index_map_get(&reading->owner_by_id, id) : NO_INDEX;

	if (index != NO_INDEX)
		return reading->owners.items[index];
	if (kinds.per_thread)
		trailer.cpu = AUXFLOW_UNKNOWN;
	if (kinds.only_one) {
		const struct ring *ring = &reading->capture->rings.items[0];

		if (kinds.per_cpu || trailer.tid == AUXFLOW_UNKNOWN || ring->tid == AUXFLOW_UNKNOWN)
			return (struct ring_owner){ ring->cpu, ring->tid };
	}
	return trailer;
}

/* SPE has a PMU for each kind of core, and perf records no other trace beside it. */
static bool is_of_other_pmu(const struct reading *reading, const struct unplaced_record *unplaced)
{
	return reading->capture->pmu != PMU_ARM_SPE && reading->has_trace_event && unplaced->id &&
	       unplaced->event != NO_INDEX &&
	       reading->capture->events.items[unplaced->event].type != reading->trace_event_type;
}

static bool place_record(struct reading *reading, struct ring_kinds kinds,
			 const struct unplaced_record *unplaced)
{
	struct ring_owner trailer = { unplaced->record.cpu, unplaced->record.tid };
	struct ring *ring = ring_of(reading, owner_of(reading, kinds, trailer, unplaced->id));

	return ring && (vec_push(&ring->records, unplaced->record) || fail_memory(reading->error));
}

static const struct event *only_pebs_event(const struct reading *reading)
{
	const struct event *found = NULL;

	for (size_t i = 0; i < reading->capture->events.count; i++) {
		if (!(reading->header.events.attrs.items[i].flags & ATTR_AUX_OUTPUT))
			continue;
		if (found)
			return NULL;
		found = &reading->capture->events.items[i];
	}
	return found;
}

/* With PT, a hardware id is the counter of an event whose PEBS records go into the trace. */
static bool place_counters(struct reading *reading, struct ring_kinds kinds)
{
	struct pt_setup *pt = &reading->capture->pt;
	size_t kept = 0;

	pt->only_pebs_event = only_pebs_event(reading);
	/* A thread's counters are dealt out as its events start, and each stop ends a fragment. */
	pt->counters_last_a_fragment = kinds.per_thread && !reading->capture->snapshot_mode &&
				       !reading->unplaced_payloads.count;
	vec_foreach (id, &reading->hardware_ids) {
		struct ring_owner owner =
			owner_of(reading, kinds, (struct ring_owner){ id->cpu, id->tid }, id->id);
		struct counter_use use = { owner.cpu,
					   owner.cpu == AUXFLOW_UNKNOWN ? owner.tid
									: AUXFLOW_UNKNOWN,
					   (uint32_t)id->value, id->event, id->moment };

		if (id->value < 64 && id->event != NO_INDEX && !vec_push(&pt->counter_uses, use))
			return fail_memory(reading->error);
	}
	vec_sort(&pt->counter_uses, compare_counter_uses);
	vec_foreach (use, &pt->counter_uses) {
		const struct counter_use *last = &pt->counter_uses.items[kept ? kept - 1 : 0];

		if (!kept || !same_counter(last, use) || last->event != use->event)
			pt->counter_uses.items[kept++] = *use;
	}
	pt->counter_uses.count = kept;
	return true;
}

bool place_in_rings(struct reading *reading)
{
	struct capture *capture = reading->capture;
	struct ring_kinds kinds = { .only_one = capture->rings.count == 1 };
	bool other_pmu = false;

	vec_foreach (ring, &capture->rings)
		kinds.per_cpu |= ring->cpu != AUXFLOW_UNKNOWN;
	kinds.per_thread = capture->rings.count ? !kinds.per_cpu : reading->per_thread;

	if (capture->pmu == PMU_INTEL_PT && !place_counters(reading, kinds))
		return false;
	vec_foreach (unplaced, &reading->unplaced_payloads) {
		struct ring_owner trailer = { unplaced->cpu, unplaced->payload.tid };

		if (!add_payload(reading, owner_of(reading, kinds, trailer, unplaced->id),
				 unplaced->payload))
			return false;
	}
	vec_foreach (unplaced, &reading->unplaced_records) {
		if (is_of_other_pmu(reading, unplaced))
			other_pmu = true;
		else if (!place_record(reading, kinds, unplaced))
			return false;
	}
	return !other_pmu || warn(capture, reading->error,
				  "AUX records of a second PMU were skipped; record one at a time");
}
