#include "library/records.h"

void describe_event(struct auxflow_record *record, const struct piece *piece)
{
	if (piece->gap) {
		record->kind = AUXFLOW_KIND_GAP;
		record->ip = piece->gap->address;
		record->gap.end_time = piece->gap->end_time;
		record->gap.file_offset = piece->gap->file_offset;
		record->gap.cause = piece->gap->cause;
	} else if (piece->report) {
		const struct trace_report *report = piece->report;

		record->kind = (uint8_t)report_kind(report->type);
		record->ip = report->ip;
		record->report = (__typeof__(record->report)){ report->exact, (uint8_t)report->type,
							       report->latency, report->value,
							       report->data };
	} else if (piece->note->sample) {
		record->kind = AUXFLOW_KIND_SAMPLE;
		record->ip = piece->note->sample->ip;
		record->exact = piece->note->sample->exact;
	} else {
		record->kind = AUXFLOW_KIND_SWITCH;
		record->preempted = piece->note->switch_out->context_switch.preempted;
	}
}
