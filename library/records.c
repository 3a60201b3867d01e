#include "library/records.h"

void describe_event(struct auxflow_record *record, const struct span_view *span)
{
	if (span->gap) {
		record->kind = AUXFLOW_KIND_GAP;
		record->ip = span->gap->address;
		record->gap.end_time = span->gap->end_time;
		record->gap.file_offset = span->gap->file_offset;
		record->gap.cause = span->gap->cause;
	} else if (span->report) {
		const struct trace_report *report = span->report;

		record->kind = (uint8_t)report_kind(report->type);
		record->ip = report->ip;
		record->report = (__typeof__(record->report)){ report->exact, (uint8_t)report->type,
							       report->latency, report->value,
							       report->data };
	} else if (span->note->sample) {
		record->kind = AUXFLOW_KIND_SAMPLE;
		record->ip = span->note->sample->ip;
		record->exact = span->note->sample->exact;
	} else {
		record->kind = AUXFLOW_KIND_SWITCH;
		record->preempted = span->note->switch_out->context_switch.preempted;
	}
}
