/* The events that perf makes of what the trace tells besides the flow. */
#pragma once

#include "formats/script/lines.h"

enum {
	LONGEST_PAYLOAD = 96
};

/* These fill in @event, which may point to @payload. False if --itrace does not ask for it. */
bool event_of_mark(struct script_event *event, char payload[LONGEST_PAYLOAD],
		   const struct script_style *style, const struct step *mark);
bool event_of_report(struct script_event *event, char payload[LONGEST_PAYLOAD],
		     const struct script_style *style, const struct trace_report *report);
