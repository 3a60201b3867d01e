/* The capture's list of events, and what they and their PMUs are called. */
#include "formats/read/perf/ibs.h"
#include "formats/read/perf/reading.h"

#include <inttypes.h>

bool list_new_events(struct reading *reading)
{
	struct capture *capture = reading->capture;

	while (capture->events.count < reading->header.events.attrs.count) {
		const struct attr *attr =
			&reading->header.events.attrs.items[capture->events.count];
		struct event event = { .type = attr->type,
				       .config = attr->config,
				       .sample_type = attr->sample_type,
				       .period = attr->period,
				       .by_frequency = attr->flags & ATTR_FREQUENCY,
				       .precise = attr_precision(attr) };

		if (!vec_push(&capture->events, event))
			return fail_memory(reading->error);
	}
	return true;
}

bool name_pmu(struct reading *reading, uint32_t type, const char *name)
{
	if (!*name || reading->pmu_names.count == MAX_EVENTS)
		return true;
	if (!intern(reading->capture, name, &name, reading->error))
		return false;
	return vec_add(&reading->pmu_names, &reading->pmu_by_type, type, name) ||
	       fail_memory(reading->error);
}

const char *pmu_name(const struct reading *reading, uint32_t type)
{
	uint32_t index = index_map_get(&reading->pmu_by_type, type);

	return index == NO_INDEX ? NULL : reading->pmu_names.items[index];
}

bool name_event(struct reading *reading, uint32_t event, const char *name)
{
	struct capture *capture = reading->capture;

	return event >= capture->events.count || !*name ||
	       intern(capture, name, &capture->events.items[event].name, reading->error);
}

bool read_event_name(struct reading *reading, const struct record *record)
{
	uint64_t key = record->event_name.key;
	uint32_t event = NO_INDEX;

	if (record->header.type == RECORD_EVENT_UPDATE) {
		event = index_map_get(&reading->header.events.by_id, key);
	} else if (reading->event_types_seen < reading->capture->events.count) {
		/* These come in the order of the attrs. */
		if (reading->capture->events.items[reading->event_types_seen].config == key)
			event = reading->event_types_seen++;
	}
	return !record->event_name.name || name_event(reading, event, record->event_name.name);
}

static const char *generic_name(const struct event *event)
{
	static const char *const hardware[] = {
		"cycles",   "instructions",  "cache-references", "cache-misses",
		"branches", "branch-misses", "bus-cycles",
	};
	static const char *const software[] = {
		"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",
	};

	if (event->type == EVENT_HARDWARE && event->config < ARRAY_COUNT(hardware))
		return hardware[event->config];
	if (event->type == EVENT_SOFTWARE && event->config < ARRAY_COUNT(software))
		return software[event->config];
	return NULL;
}

bool finish_events(struct reading *reading)
{
	vec_foreach (event, &reading->capture->events) {
		const char *pmu = event->pmu = pmu_name(reading, event->type);
		char text[128];

		if (!event->period)
			event->period = ibs_period(event);
		if (!event->name)
			event->name = generic_name(event);
		if (event->name)
			continue;
		if (!pmu && reading->has_trace_event && event->type == reading->trace_event_type)
			pmu = reading->capture->pmu_name;
		if (pmu)
			snprintf(text, sizeof text, "%.64s/config=%#" PRIx64 "/", pmu,
				 event->config);
		else
			snprintf(text, sizeof text, "type%u/config=%#" PRIx64 "/", event->type,
				 event->config);
		if (!intern(reading->capture, text, &event->name, reading->error))
			return false;
	}
	return true;
}
