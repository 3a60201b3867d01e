/* The description for programs. docs/json.md lists its keys. */
#include "decoder/code/find/paths.h"
#include "formats/inspect/description.h"
#include "formats/inspect/overview.h"

#include <inttypes.h>

/* Members of the top object and items of its arrays get a line each. */
struct json {
	FILE *out;
	unsigned depth;
	bool needs_comma;
};

/* @key is NULL inside an array. */
static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		fputc(',', json->out);
	if (json->depth == 1 || (json->depth == 2 && !key))
		fprintf(json->out, "\n%*s", (int)json->depth, "");
	else if (json->needs_comma)
		fputc(' ', json->out);
	if (key)
		fprintf(json->out, "\"%s\": ", key);
	json->needs_comma = true;
}

static void open_value(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->needs_comma = false;
}

static void close_value(struct json *json, char bracket)
{
	fputc(bracket, json->out);
	json->depth--;
	json->needs_comma = true;
}

static void put_text(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		auxflow_escape(text, AUXFLOW_JSON, json->out);
	else
		fputs("null", json->out);
}

static void put_number(struct json *json, const char *key, uint64_t number)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRIu64, number);
}

static void put_id(struct json *json, const char *key, int32_t id)
{
	if (id < 0)
		put_text(json, key, NULL);
	else
		put_number(json, key, (uint64_t)id);
}

static void put_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

static void put_pt(struct json *json, const struct pt_setup *pt)
{
	open_value(json, "pt", '{');
	put_bool(json, "branches", pt->branches);
	put_bool(json, "return_compression", pt->return_compression);
	put_bool(json, "tsc", pt->tsc);
	put_bool(json, "mtc", pt->mtc);
	put_bool(json, "cyc", pt->cyc);
	put_number(json, "mtc_period", pt->mtc_period);
	put_number(json, "tsc_ctc_numerator", pt->tsc_ctc_numerator);
	put_number(json, "tsc_ctc_denominator", pt->tsc_ctc_denominator);
	put_number(json, "max_non_turbo_ratio", pt->max_non_turbo_ratio);
	put_bool(json, "address_filters", pt->address_filters);
	put_number(json, "family", pt->family);
	put_number(json, "model", pt->model);
	put_number(json, "stepping", pt->stepping);
	close_value(json, '}');
}

static void put_sources(struct json *json, const struct capture *capture)
{
	open_value(json, "sources", '[');
	vec_foreach (etm, &capture->etms) {
		open_value(json, NULL, '{');
		put_text(json, "name", etm->name);
		put_text(json, "protocol", protocol_name(etm->protocol));
		put_id(json, "cpu", etm->cpu);
		put_number(json, "trace_id", etm->trace_id);
		put_number(json, "sink", etm->sink);
		put_number(json, "config", etm->armv7 ? etm->etmcr : etm->configr);
		put_bool(json, "timestamps_convert", etm->timestamps_convert);
		close_value(json, '}');
	}
	close_value(json, ']');
}

static void put_rings(struct json *json, const struct capture *capture)
{
	open_value(json, "rings", '[');
	vec_foreach (ring, &capture->rings) {
		open_value(json, NULL, '{');
		put_id(json, "cpu", ring->cpu);
		put_id(json, "tid", ring->tid);
		put_number(json, "aux_records", ring->records.count);
		put_number(json, "payloads", ring->payloads.count);
		put_number(json, "bytes", ring_bytes(ring));
		close_value(json, '}');
	}
	close_value(json, ']');
}

static void put_trace(struct json *json, const struct overview *overview)
{
	const struct capture *capture = overview->capture;

	put_text(json, "trace", *overview->trace ? overview->trace : NULL);
	put_bool(json, "snapshot_mode", capture->snapshot_mode);
	put_bool(json, "traces_kernel", capture->traces_kernel);
	put_bool(json, "sideband_has_time", capture->sideband_has_time);
	put_bool(json, "trace_time_converts",
		 capture->time_conversion.valid && capture->sideband_on_trace_clock);
	if (capture->pmu == PMU_INTEL_PT)
		put_pt(json, &capture->pt);
	if (capture->pmu == PMU_CORESIGHT)
		put_sources(json, capture);
	put_rings(json, capture);
	put_number(json, "trace_bytes", overview->trace_bytes);
	open_value(json, "aux_flags", '{');
	put_number(json, "truncated", overview->truncated);
	put_number(json, "overwrite", overview->overwrite);
	put_number(json, "partial", overview->partial);
	put_number(json, "collision", overview->collision);
	close_value(json, '}');
	put_number(json, "switch_outs", overview->switch_outs);
	put_number(json, "lost_records", overview->lost_records);
}

static void put_events(struct json *json, const struct capture *capture)
{
	open_value(json, "events", '[');
	vec_foreach (event, &capture->events) {
		open_value(json, NULL, '{');
		put_text(json, "name", event->name);
		put_number(json, "type", event->type);
		put_number(json, "config", event->config);
		put_number(json, "sample_type", event->sample_type);
		put_number(json, event->by_frequency ? "frequency" : "period", event->period);
		put_number(json, "precise", event->precise);
		put_number(json, "samples", event->samples);
		put_bool(json, "precise_without_samples", is_silent_precise_event(event));
		close_value(json, '}');
	}
	close_value(json, ']');
}

static void put_threads(struct json *json, const struct overview *overview)
{
	open_value(json, "threads", '[');
	vec_foreach (thread, &overview->threads) {
		open_value(json, NULL, '{');
		put_id(json, "pid", thread->pid);
		put_id(json, "tid", thread->tid);
		put_text(json, "comm", thread->comm);
		close_value(json, '}');
	}
	close_value(json, ']');
}

static void put_files(struct json *json, const struct overview *overview)
{
	open_value(json, "files", '[');
	for (size_t i = 0; i < overview->file_count; i++) {
		const struct auxflow_file *file = &overview->files[i];
		const struct build_id *id = &overview->capture->code_files.items[i].build_id;
		struct build_id_text hex = build_id_text(id);
		open_value(json, NULL, '{');
		put_text(json, "name", file->name);
		put_text(json, "build_id", id->size ? hex.text : NULL);
		put_text(json, "state", auxflow_file_state_name(file->state));
		put_text(json, "path", file->path);
		if (file->reason)
			put_text(json, "reason", file->reason);
		close_value(json, '}');
	}
	close_value(json, ']');
}

static void put_trouble(struct json *json, const struct capture *capture)
{
	open_value(json, "damage", '[');
	vec_foreach (damage, &capture->damage) {
		open_value(json, NULL, '{');
		put_text(json, "cause", auxflow_cause_name(damage->cause));
		put_number(json, "offset", damage->file_offset);
		put_number(json, "size", damage->size);
		close_value(json, '}');
	}
	close_value(json, ']');
	open_value(json, "warnings", '[');
	vec_foreach (warning, &capture->warnings)
		put_text(json, NULL, *warning);
	close_value(json, ']');
}

void describe_as_json(const struct overview *overview, FILE *out)
{
	const struct capture *capture = overview->capture;
	struct json json = { .out = out };

	open_value(&json, NULL, '{');
	put_text(&json, "capture", capture->name);
	put_text(&json, "container", capture->container);
	put_trace(&json, overview);
	put_events(&json, capture);
	open_value(&json, "records", '{');
	vec_foreach (records, &capture->record_counts)
		put_number(&json, records->name, records->count);
	close_value(&json, '}');
	put_threads(&json, overview);
	put_files(&json, overview);
	put_trouble(&json, capture);
	fputs("\n}\n", out);
}
