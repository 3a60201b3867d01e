#include "formats/write/script/records.h"

#include "formats/base/numbers.h"
#include "formats/write/script/lines.h"

#include <inttypes.h>

static bool is_asked_for(const struct auxflow_script *options, enum sideband_type type)
{
	switch (type) {
	case SIDEBAND_MAP:
		return options->mmap_events;
	case SIDEBAND_COMM:
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		return options->task_events;
	case SIDEBAND_SWITCH_IN:
	case SIDEBAND_SWITCH_OUT:
		return options->switch_events;
	default:
		return false;
	}
}

DEFINE_ORDER(compare_records, const struct sideband *,
	     COMPARE((*a)->moment, (*b)->moment) ?: COMPARE(*a, *b))

static struct context context_of(const struct history *history, const struct sideband *record)
{
	bool is_fork = record->type == SIDEBAND_FORK;

	return (struct context){
		.cpu = record->cpu,
		.pid = is_fork ? record->fork.parent_pid : record->pid,
		.tid = is_fork ? record->fork.parent_tid : record->tid,
		.comm = history_identity(history, record->tid, record->moment).comm
	};
}

/* Whether that can be compared with the time of the other lines. */
static bool records_have_time(const struct script_style *style)
{
	return style->request.options.no_itrace ? style->capture->recorded.sideband_has_time
						: style->capture->split.common_clock;
}

bool record_queue_init(struct record_queue *queue, const struct script_style *style,
		       const struct auxflow_options *filters, const struct time_ranges *ranges)
{
	const struct auxflow_capture *capture = style->capture;

	*queue = (struct record_queue){ .style = style };
	vec_foreach (record, &capture->recorded.sideband) {
		if (!is_asked_for(&style->request.options, record->type))
			continue;

		uint64_t time = records_have_time(style) ? record->moment : 0;
		struct context context = context_of(&capture->history, record);

		if (filter_keeps_context(filters, &context) && time_ranges_keep(ranges, time) &&
		    filter_keeps_time(filters, time, time) && !vec_push(&queue->records, record))
			return false;
	}
	vec_sort(&queue->records, compare_records);
	return true;
}

static char *put_map(char *out, const struct capture *capture, const struct sideband *record)
{
	const struct code_file *file = &capture->code_files.items[record->map.file];
	const struct inode *inode = &file->inode;

	out += sprintf(out, "MMAP2 %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64 " ", record->pid,
		       record->tid, record->map.start, record->map.size, record->map.file_offset);
	out += sprintf(out, "%02x:%02x %" PRIu64 " %" PRIu64 "]: r-xp ", inode->major, inode->minor,
		       inode->number, inode->generation);
	return put_escaped(out, file->name);
}

static char *put_switch(char *out, const struct sideband *record)
{
	bool leaves = record->type == SIDEBAND_SWITCH_OUT;
	bool cpu_wide = record->context_switch.cpu_wide;

	out += sprintf(out, "SWITCH%s %-11s", cpu_wide ? "_CPU_WIDE" : "",
		       !leaves                            ? "IN"
		       : record->context_switch.preempted ? "OUT preempt"
							  : "OUT");
	if (cpu_wide)
		out += sprintf(out, "  %s pid/tid: %5d/%-5d", leaves ? "next" : "prev",
			       record->context_switch.other_pid, record->context_switch.other_tid);
	return out;
}

static char *put_record(char *out, const struct capture *capture, const struct sideband *record)
{
	out = stpcpy(out, "PERF_RECORD_");
	switch (record->type) {
	case SIDEBAND_MAP:
		return put_map(out, capture, record);
	case SIDEBAND_COMM:
		out = put_escaped(stpcpy(out, record->comm.exec ? "COMM exec: " : "COMM: "),
				  record->comm.name);
		return out + sprintf(out, ":%d/%d", record->pid, record->tid);
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		return out + sprintf(out, "%s(%d:%d):(%d:%d)",
				     record->type == SIDEBAND_FORK ? "FORK" : "EXIT", record->pid,
				     record->tid, record->fork.parent_pid, record->fork.parent_tid);
	default:
		return put_switch(out, record);
	}
}

bool write_record(const struct script_style *style, const struct sideband *record, byte_buffer *out)
{
	const struct script_request *request = &style->request;
	const struct capture *capture = &style->capture->recorded;
	struct context context = context_of(&style->capture->history, record);
	/* These lines have a CPU and a time even where the recording has none. */
	uint32_t fields = request->fields[TYPE_HARDWARE] |
			  ((SHOW_CPU | SHOW_TIME) & ~request->named[TYPE_HARDWARE]);
	char *fraction;

	if (!vec_reserve(out, (size_t)LONGEST_PREFIXES + LONGEST_CELL))
		return false;

	char *end = put_origin(out->items + out->count, style, fields,
			       capture->sideband_has_time ? record->moment : UINT64_MAX, &context,
			       &fraction);

	out->count = (size_t)(stpcpy(put_record(end, capture, record), "\n") - out->items);
	return true;
}

/* Without a common clock, all that is known is that a thread's flow comes before its exit. */
static bool comes_before(const struct record_queue *queue, const struct sideband *record,
			 const struct span_view *span)
{
	if (queue->style->request.options.no_itrace)
		return record->moment <= span->note->moment;
	if (queue->style->capture->split.common_clock)
		return record->moment <= span->time;
	return record->type != SIDEBAND_EXIT;
}

const struct sideband *next_record(struct record_queue *queue, const struct span_view *span)
{
	if (queue->next == queue->records.count ||
	    (span && !comes_before(queue, queue->records.items[queue->next], span)))
		return NULL;
	return queue->records.items[queue->next++];
}

/* The numbers and words that parsers of perf's errors know. */
static const char *error_of(enum auxflow_cause cause, const struct itrace *itrace)
{
	switch (cause) {
	case AUXFLOW_CAUSE_CORRUPT:
	case AUXFLOW_CAUSE_UNSUPPORTED:
		return "3: Bad packet";
	case AUXFLOW_CAUSE_MISSING_CODE:
	case AUXFLOW_CAUSE_AMBIGUOUS_CODE:
		return "5: Failed to get instruction";
	case AUXFLOW_CAUSE_WRONG_CODE:
		return "6: Trace doesn't match instruction";
	case AUXFLOW_CAUSE_OVERFLOW:
		return itrace->hides_overflows ? NULL : "7: Overflow packet";
	default:
		return itrace->hides_losses ? NULL : "8: Lost trace data";
	}
}

bool write_error(const struct script_style *style, const struct span_view *span, byte_buffer *out)
{
	enum {
		LONGEST_ERROR = 256
	};
	const struct itrace *itrace = &style->request.itrace;
	const struct gap *gap = span->gap;
	bool has_time = style->capture->recorded.sideband_has_time ||
			style->request.fields[TYPE_HARDWARE] & SHOW_TIME;
	const char *error = itrace->errors ? error_of(gap->cause, itrace) : NULL;

	if (!error)
		return true;
	if (!vec_reserve(out, LONGEST_ERROR))
		return false;

	char *end = stpcpy(out->items + out->count, " instruction trace error type 1 time ");

	end = has_time && gap->start.time ? put_seconds(end, gap->start.time) : stpcpy(end, "0");
	end += sprintf(end, " cpu %d pid %d tid %d ip %#" PRIx64 " code %s\n", gap->cpu,
		       id_or_zero(span->context->pid), id_or_zero(gap->tid), gap->address, error);
	out->count = (size_t)(end - out->items);
	return true;
}
