#include "formats/write/text/events.h"

#include "formats/base/escape.h"
#include "formats/base/numbers.h"
#include "formats/write/text/event_line.h"

#include <inttypes.h>

/* A sentence has at most three names, each of which may grow fourfold by escaping. */
enum {
	LONGEST_SENTENCE = 3 * 4 * (LONGEST_NAME / 2) + 512
};

static void describe_gap(struct event_line *line, const struct gap *gap)
{
	line->row.kind = AUXFLOW_KIND_GAP;
	line->label_key = "cause";
	line->label = auxflow_cause_name(gap->cause);
	line->has_end = true;
	line->end_time = gap->end_time ? MAX(gap->end_time, line->row.time) : 0;
	line->file_offset = gap->file_offset;
	add_fact(line, (struct fact){ "address", FACT_HEX, gap->address, NULL });
	add_fact(line,
		 (struct fact){ "file", FACT_WORDS, 0, gap->dso ? gap->dso->file->name : NULL });
	line->remark = auxflow_cause_meaning(gap->cause);
}

static void describe_address(struct event_line *line, uint64_t ip, struct auxflow_code *store)
{
	line->row.ip = ip;
	line->row.has_ip = ip;
	if (!ip)
		return;
	*put_location(line->location, &line->row.context->view, store, ip) = '\0';
	state_fact(line, (struct fact){ "address", FACT_HEX, ip, NULL });
	state_fact(line, (struct fact){ "in", FACT_WORDS, 0, line->location });
}

static void describe_sample(struct event_line *line, const struct sample *sample,
			    const struct capture *capture, struct auxflow_code *store)
{
	line->row.kind = AUXFLOW_KIND_SAMPLE;
	line->label_key = "event";
	line->label = capture->events.items[sample->event].name;
	describe_address(line, sample->ip, store);
	add_fact(line, (struct fact){ "exact", FACT_FLAG, sample->exact, "inexact" });
	add_fact(line, (struct fact){ "period", FACT_NUMBER, sample->period, NULL });
	add_fact(line, (struct fact){ "data", FACT_HEX, sample->data_address, NULL });
	line->remark = sample->detail;
}

static void describe_switch(struct event_line *line, const struct sideband *record)
{
	line->row.kind = AUXFLOW_KIND_SWITCH;
	line->label_key = "direction";
	line->label = "out";
	add_fact(line, (struct fact){ "preempted", FACT_FLAG, record->context_switch.preempted,
				      "blocked" });
}

static char *put_text(char *out, const char *text, enum auxflow_syntax syntax)
{
	return escape(out, text, strnlen(text, LONGEST_NAME / 2), syntax);
}

static char *put_time_or_unknown(char *out, uint64_t time)
{
	return time ? put_seconds(out, time) : stpcpy(out, "?");
}

static char *put_id(char *out, const char *name, int32_t id)
{
	out = stpcpy(out, name);
	return id == AUXFLOW_UNKNOWN ? stpcpy(out, "?") : put_decimal(out, id);
}

static char *put_hundredths(char *out, uint64_t number)
{
	return out + sprintf(out, "%" PRIu64 ".%02" PRIu64, number / 100, number % 100);
}

/* All that follows the kind, for people. It begins with a space. */
static char *put_sentence(char *out, const struct event_line *line)
{
	if (line->label)
		out = put_text(stpcpy(out, " "), line->label, AUXFLOW_TEXT);
	if (line->row.time || line->end_time) {
		out = put_time_or_unknown(stpcpy(out, " "), line->row.time);
		if (line->has_end)
			out = put_time_or_unknown(stpcpy(out, ".."), line->end_time);
	}
	out = put_id(put_id(out, " cpu ", line->row.context->cpu), " tid ", line->row.context->tid);
	if (line->has_end)
		out = put_hex(stpcpy(out, " at 0x"), line->file_offset);
	for (const struct fact *fact = line->facts; fact < line->facts + line->fact_count; fact++) {
		out = stpcpy(stpcpy(out, " "),
			     fact->type == FACT_FLAG && !fact->number ? fact->words : fact->key);
		if (fact->type == FACT_HEX)
			out = put_hex(stpcpy(out, " 0x"), fact->number);
		else if (fact->type == FACT_NUMBER)
			out = put_unsigned(stpcpy(out, " "), fact->number);
		else if (fact->type == FACT_HUNDREDTHS)
			out = put_hundredths(stpcpy(out, " "), fact->number);
		else if (fact->type == FACT_WORDS)
			out = put_text(stpcpy(out, " "), fact->words, AUXFLOW_TEXT);
	}
	return line->remark ? put_text(stpcpy(out, ": "), line->remark, AUXFLOW_TEXT) : out;
}

static char *put_object(char *out, const struct event_line *line)
{
	const struct context *context = line->row.context;

	out += sprintf(out, "{\"kind\":\"%s\"", auxflow_kind_name(line->row.kind));
	if (line->label)
		out = put_text(out + sprintf(out, ",\"%s\":", line->label_key), line->label,
			       AUXFLOW_JSON);
	out = stpcpy(out, ",\"time\":");
	out = line->row.time ? put_seconds(out, line->row.time) : stpcpy(out, "null");
	if (line->has_end) {
		out = stpcpy(out, ",\"end_time\":");
		out = line->end_time ? put_seconds(out, line->end_time) : stpcpy(out, "null");
		out += sprintf(out, ",\"file_offset\":%" PRIu64, line->file_offset);
	}
	out += sprintf(out, ",\"cpu\":%d,\"pid\":%d,\"tid\":%d", context->cpu, context->pid,
		       context->tid);
	for (const struct fact *fact = line->facts; fact < line->facts + line->fact_count; fact++) {
		out += sprintf(out, ",\"%s\":", fact->key);
		if (fact->type == FACT_FLAG)
			out = stpcpy(out, fact->number ? "true" : "false");
		else if (fact->type == FACT_HUNDREDTHS)
			out = put_hundredths(out, fact->number);
		else if (fact->type == FACT_WORDS)
			out = put_text(out, fact->words, AUXFLOW_JSON);
		else
			out += sprintf(out, fact->type == FACT_HEX ? "\"%" PRIx64 "\"" : "%" PRIu64,
				       fact->number);
	}
	return line->remark ? put_text(stpcpy(out, ",\"detail\":"), line->remark, AUXFLOW_JSON)
			    : out;
}

bool render_event(const struct line_format *format, const struct history *history,
		  const struct capture *capture, const struct span_view *span, byte_buffer *out)
{
	struct event_line line;
	char sentence[LONGEST_SENTENCE];

	/* Not by assignment, which would also clear the arrays. */
	memset(&line, 0, offsetof(struct event_line, facts));
	line.row = (struct row){ .time = span->time, .context = span->context };
	if (span->report)
		describe_address(&line, span->report->ip, history->store);
	if (span->gap)
		describe_gap(&line, span->gap);
	else if (span->report)
		describe_report(&line, span->report);
	else if (span->note->sample)
		describe_sample(&line, span->note->sample, capture, history->store);
	else
		describe_switch(&line, span->note->switch_out);
	if (!vec_reserve(out, (size_t)FIELD_COUNT * LONGEST_CELL))
		return false;

	char *end = out->items + out->count;

	if (format->syntax == AUXFLOW_TEXT) {
		end = stpcpy(stpcpy(end, "# "), auxflow_kind_name(line.row.kind));
		end = put_sentence(end, &line);
	} else if (format->syntax == AUXFLOW_JSON) {
		end = put_object(end, &line);
	} else {
		*put_sentence(sentence, &line) = '\0';
		line.row.detail = sentence + 1;
		for (unsigned i = 0; i < format->column_count; i++)
			end = put_cell(end, format, &format->columns[i], &line.row, history->store);
	}
	out->count = (size_t)(stpcpy(end, format->ending) - out->items);
	return true;
}
