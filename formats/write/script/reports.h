/* The events that perf makes of what the trace tells besides the flow. */
#pragma once

#include "formats/write/script/lines.h"

enum {
	LONGEST_PAYLOAD = 160
};

/*
 * perf shows the data of Event Trace on the line of the event that follows. So it waits in @held,
 * which the event then carries as its `registers`, by type. Gives @report or @merged.
 */
const struct trace_report *merge_event_data(struct pebs_registers *held,
					    const struct trace_report *report,
					    struct trace_report *merged);

/* These fill in @event, which may point to @payload. False if --itrace does not ask for it. */
bool event_of_mark(struct script_event *event, char payload[LONGEST_PAYLOAD],
		   const struct script_style *style, const struct step *mark);
bool event_of_report(struct script_event *event, char payload[LONGEST_PAYLOAD],
		     const struct script_style *style, const struct trace_report *report);
