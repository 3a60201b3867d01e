/* Samples, which can also carry trace or stand for a context switch. */
#include "formats/read/perf/ibs.h"
#include "formats/read/perf/reading.h"

enum {
	/* Samples are only shown beside trace. After so many, none is going to be announced. */
	SAMPLES_WITHOUT_TRACE = 65536
};

static bool is_sched_switch(const struct reading *reading, const struct event *event)
{
	return reading->switches_by_tracepoint && event->type == EVENT_TRACEPOINT &&
	       (!event->name || !strcmp(event->name, "sched:sched_switch"));
}

static bool add_ibs(struct reading *reading, const struct record *record, struct sample *sample)
{
	struct event *event = &reading->capture->events.items[record->event];
	struct ibs_sample ibs;

	if (!record->sample.raw.left)
		return true;
	event->pmu = pmu_name(reading, event->type);
	if (!decode_ibs(event, record->sample.raw, &ibs))
		return true;
	if (!sample->data_address)
		sample->data_address = ibs.data_address;
	return intern(reading->capture, ibs.text, &sample->detail, reading->error);
}

bool read_sample(struct reading *reading, const struct record *record)
{
	struct capture *capture = reading->capture;

	if (record->event == NO_INDEX)
		return warn(capture, reading->error,
			    "samples whose id belongs to no event were skipped");

	struct event *event = &capture->events.items[record->event];
	struct sample sample = { .moment = reading->moment,
				 .time = record->origin.time,
				 .ip = record->sample.ip,
				 .period = record->sample.period,
				 .data_address = record->sample.address,
				 .pid = record->origin.pid,
				 .tid = record->origin.tid,
				 .cpu = record->origin.cpu,
				 .event = record->event,
				 .exact = record->header.misc & MISC_EXACT_IP };

	event->samples++;
	if (record->sample.aux.left && !read_aux_sample(reading, record))
		return false;
	if (is_sched_switch(reading, event))
		return read_sched_switch(reading, record);
	if (capture->pmu == PMU_NONE && capture->samples.count >= SAMPLES_WITHOUT_TRACE)
		return true;
	return add_ibs(reading, record, &sample) &&
	       (vec_push(&capture->samples, sample) || fail_memory(reading->error));
}
