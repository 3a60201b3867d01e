#include "formats/write/script/reports.h"

#include "formats/base/numbers.h"

#include <inttypes.h>

static void describe_clock_ratio(char *text, const struct capture *capture, uint64_t ratio)
{
	const struct time_conversion *conversion = &capture->time_conversion;
	uint64_t nominal = capture->pt.max_non_turbo_ratio, kilohertz = 0, percent = 0;

	if (nominal && conversion->multiplier) {
		uint64_t hertz = (uint64_t)(((unsigned __int128)NANOSECONDS << conversion->shift) /
					    conversion->multiplier);

		kilohertz = ratio * (hertz / nominal / 1000);
		percent = (1000 * ratio / nominal + 5) / 10;
	}
	snprintf(text, LONGEST_PAYLOAD,
		 " cbr: %2" PRIu64 " freq: %4" PRIu64 " MHz (%3" PRIu64 "%%) ", ratio,
		 (kilohertz + 500) / 1000, percent);
}

bool event_of_mark(struct script_event *event, char payload[LONGEST_PAYLOAD],
		   const struct script_style *style, const struct step *mark)
{
	if (!style->request.itrace.power)
		return false;
	if (mark->kind == MARK_SYNC)
		snprintf(payload, LONGEST_PAYLOAD, " psb offs: %#" PRIx64, mark->to);
	else
		describe_clock_ratio(payload, &style->capture->recorded, mark->to);
	event->name = mark->kind == MARK_SYNC ? "psb" : "cbr";
	event->type = TYPE_SYNTH;
	event->payload = payload;
	event->period = 1;
	event->row.ip = mark->ip;
	return true;
}

/* An operand that spells printable characters is shown as text too. */
static void describe_ptwrite(char *text, const struct trace_report *report)
{
	char word[sizeof report->value + 1] = "";

	for (size_t i = 0; i < sizeof report->value && report->value >> 8 * i; i++) {
		word[i] = (char)(report->value >> 8 * i);
		if (word[i] < ' ' || word[i] > '~') {
			word[0] = '\0';
			break;
		}
	}
	snprintf(text, LONGEST_PAYLOAD, " IP: %d payload: %#" PRIx64 " %s ", report->exact,
		 report->value, word);
}

static unsigned bits(uint64_t value, unsigned first, unsigned count)
{
	return (unsigned)(value >> first) & ((1U << count) - 1);
}

/* Gives the event's name, or NULL if @report is not about power. */
static const char *describe_power(char *text, const struct trace_report *report)
{
	uint64_t value = report->value;

	switch (report->type) {
	case AUXFLOW_REPORT_MWAIT:
		snprintf(text, LONGEST_PAYLOAD, " hints: %#x extensions: %#x ", bits(value, 0, 8),
			 bits(value, 32, 2));
		return "mwait";
	case AUXFLOW_REPORT_PWRE:
		snprintf(text, LONGEST_PAYLOAD, " hw: %u cstate: %u sub-cstate: %u ",
			 bits(value, 7, 1), bits(value, 12, 4), bits(value, 8, 4));
		return "pwre";
	case AUXFLOW_REPORT_EXSTOP:
		snprintf(text, LONGEST_PAYLOAD, " IP: %d ", report->exact);
		return "exstop";
	case AUXFLOW_REPORT_PWRX:
		snprintf(text, LONGEST_PAYLOAD,
			 " deepest cstate: %u last cstate: %u wake reason: %#x ", bits(value, 0, 4),
			 bits(value, 4, 4), bits(value, 8, 4));
		return "pwrx";
	default:
		return NULL;
	}
}

static const char *const event_data_names[] = { "PFA", "VMXQ", "VMXR" };

const struct trace_report *merge_event_data(struct pebs_registers *held,
					    const struct trace_report *report,
					    struct trace_report *merged)
{
	if (report->type == AUXFLOW_REPORT_EVENT_DATA) {
		if (report->value < ARRAY_COUNT(event_data_names)) {
			held->present |= 1U << report->value;
			held->values[report->value] = report->data;
		}
		return report;
	}
	if (report->type != AUXFLOW_REPORT_EVENT)
		return report;
	*merged = *report;
	merged->registers = *held;
	held->present = 0;
	return merged;
}

static void describe_event(char *text, const struct trace_report *report)
{
	static const char *const names[32] = { [1] = "INTR",  "IRET",     "SMI",          "RSM",
					       "SIPI",        "INIT",     "VMENTRY",      "VMEXIT",
					       "VMEXIT_INTR", "SHUTDOWN", [12] = "UINTR", "UIRET" };
	const char *name = names[report->value % ARRAY_COUNT(names)];

	text += name ? sprintf(text, " cfe: %s", name)
		     : sprintf(text, " cfe: %" PRIu64, report->value);
	text += sprintf(text, " IP: %d vector: %" PRIu64, report->exact, report->data);
	for (unsigned type = 0; type < ARRAY_COUNT(event_data_names); type++)
		if (report->registers.present >> type & 1)
			text += sprintf(text, " %s: %#" PRIx64, event_data_names[type],
					report->registers.values[type]);
}

static uint64_t period_of_event(const struct capture *capture, const char *name)
{
	vec_foreach (event, &capture->events)
		if (event->name == name && !event->by_frequency)
			return event->period;
	return 1;
}

bool event_of_report(struct script_event *event, char payload[LONGEST_PAYLOAD],
		     const struct script_style *style, const struct trace_report *report)
{
	const struct itrace *itrace = &style->request.itrace;

	event->period = 1;
	event->row.ip = report->ip;
	switch (report->type) {
	case AUXFLOW_REPORT_TSX_BEGIN:
	case AUXFLOW_REPORT_TSX_COMMIT:
		event->name = "transactions";
		event->data_address = report->data; /* where an abort leads */
		return itrace->transactions;
	case AUXFLOW_REPORT_PEBS:
		event->name = report->event ? report->event : "pebs";
		event->period = period_of_event(&style->capture->recorded, report->event);
		event->data_address = report->data;
		event->weight = report->latency;
		return itrace->other_events;
	case AUXFLOW_REPORT_PTWRITE:
		describe_ptwrite(payload, report);
		event->name = itrace->ptwrites ? "ptwrite" : NULL;
		break;
	case AUXFLOW_REPORT_EVENT:
		describe_event(payload, report);
		event->name = itrace->event_trace ? "evt" : NULL;
		break;
	case AUXFLOW_REPORT_INTERRUPT_FLAG:
		snprintf(payload, LONGEST_PAYLOAD, " IFLAG: %d->%d %s branch", !report->value,
			 !!report->value, report->data ? "via" : "non");
		event->name = itrace->event_trace ? "iflag" : NULL;
		event->data_address = report->data;
		break;
	default:
		event->name = itrace->power ? describe_power(payload, report) : NULL;
	}
	event->type = TYPE_SYNTH;
	event->payload = payload;
	return event->name;
}
