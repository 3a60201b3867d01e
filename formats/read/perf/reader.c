/* Hands each record to the part that reads it, and keeps the moment, the counts and the damage. */
#include "formats/read/perf/perf.h"
#include "formats/read/perf/reading.h"
#include "formats/read/perf/walk.h"

#include <inttypes.h>

static bool count_record(struct reading *reading, uint32_t type)
{
	struct capture *capture = reading->capture;
	uint32_t index = index_map_get(&reading->count_by_type, type);

	if (index == NO_INDEX) {
		struct record_count count = { 0 };

		index = (uint32_t)capture->record_counts.count;
		if (!intern(capture, record_name(type).text, &count.name, reading->error))
			return false;
		if (!vec_add(&capture->record_counts, &reading->count_by_type, type, count))
			return fail_memory(reading->error);
		if (!known_record_name(type) &&
		    !warn(capture, reading->error, "records of the unknown type %u were skipped",
			  type))
			return false;
	}
	capture->record_counts.items[index].count++;
	return true;
}

/* Only the events that write sideband and AUX records count, where any are seen to. */
static void choose_clock(struct reading *reading)
{
	const uint64_t tracking = ATTR_MMAP | ATTR_COMM | ATTR_TASK | ATTR_CONTEXT_SWITCH;
	const struct event_table *events = &reading->header.events;
	bool any = false, timed = true, other_clock = false;

	vec_foreach (attr, &events->attrs) {
		other_clock |= (attr->flags & ATTR_USE_CLOCKID) != 0;
		if (attr->flags & tracking ||
		    (reading->has_trace_event && attr->type == reading->trace_event_type)) {
			any = true;
			timed &= (trailer_fields(attr) & SAMPLE_TIME) != 0;
		}
	}
	if (!any)
		timed = events->attrs.count && trailer_fields(events->attrs.items) & SAMPLE_TIME;
	reading->capture->sideband_has_time = timed;
	reading->capture->sideband_on_trace_clock = timed && !other_clock;
	reading->clock_chosen = true;
}

static void set_moment(struct reading *reading, const struct record *record)
{
	if (!reading->clock_chosen)
		choose_clock(reading);
	if (!reading->capture->sideband_has_time)
		reading->moment = record->number;
	else if (record->origin.fields & SAMPLE_TIME && record->origin.time != UINT64_MAX)
		reading->moment = record->origin.time;
	else
		reading->moment = reading->last_moment;
	if (reading->moment)
		reading->last_moment = reading->moment;
}

static bool read_kernel_record(struct reading *reading, const struct record *record)
{
	set_moment(reading, record);
	switch (record->header.type) {
	case RECORD_SAMPLE:
		return read_sample(reading, record);
	case RECORD_AUX:
		return read_aux(reading, record);
	case RECORD_AUX_OUTPUT_HW_ID:
		return vec_push(&reading->hardware_ids,
				(struct hardware_id){ .value = record->hardware_id,
						      .id = record->origin.id,
						      .moment = reading->moment,
						      .cpu = record->origin.cpu,
						      .tid = record->origin.tid,
						      .event = record->event }) ||
		       fail_memory(reading->error);
	default:
		return read_sideband(reading, record);
	}
}

static bool read_record(void *context, const struct record *record)
{
	struct reading *reading = context;

	if (!count_record(reading, record->header.type))
		return false;
	if (record->header.type == RECORD_AUX || record->header.type == RECORD_AUXTRACE)
		reading->is_in_round = true;
	switch (record->header.type) {
	case RECORD_FINISHED_ROUND:
		reading->is_in_round = false;
		reading->has_rounds = true;
		return true;
	case RECORD_ATTR:
		return list_new_events(reading);
	case RECORD_EVENT_TYPE:
	case RECORD_EVENT_UPDATE:
		return read_event_name(reading, record);
	case RECORD_BUILD_ID:
		return note_build_id(reading, record->header, &record->map);
	case RECORD_ID_INDEX:
		return read_id_index(reading, record);
	case RECORD_AUXTRACE_INFO:
		return read_auxtrace_info(reading, record);
	case RECORD_AUXTRACE:
		return read_auxtrace(reading, record);
	case RECORD_TIME_CONV:
		if (record->time_conversion.valid)
			reading->capture->time_conversion = record->time_conversion;
		return true;
	case RECORD_KERNEL_SYMBOL:
		return read_kernel_symbols(reading, record->content.bytes);
	case RECORD_FEATURE:
		return read_feature(reading, record->content.kind, record->content.bytes);
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		reading->compressed = true;
		return true;
	default:
		return record->header.type >= FIRST_PERF_RECORD ||
		       read_kernel_record(reading, record);
	}
}

static bool note_damage(void *context, struct damage damage)
{
	struct reading *reading = context;
	struct capture *capture = reading->capture;

	damage.moment = reading->last_moment;
	capture->may_lack_maps |= damage.cause == AUXFLOW_CAUSE_CORRUPT;
	return vec_push(&capture->damage, damage) || fail_memory(reading->error);
}

/*
 * Without a size in the header, only the rounds show where the file was to end. In the middle of
 * one, some rings have been read further than others. Snapshots are written between rounds.
 */
static bool note_open_round(struct reading *reading)
{
	const struct capture *capture = reading->capture;
	bool has_no_size = (reading->header.unfinished && !reading->header.simpleperf) ||
			   (reading->header.piped && reading->has_rounds);

	return !has_no_size || !reading->is_in_round || capture->snapshot_mode ||
	       (capture->damage.count &&
		vec_last(&capture->damage)->cause == AUXFLOW_CAUSE_CUT_SHORT) ||
	       note_damage(reading, (struct damage){ .cause = AUXFLOW_CAUSE_CUT_SHORT,
						     .file_offset = capture->files.items[0].size });
}

static bool warn_of_damage(struct reading *reading)
{
	struct capture *capture = reading->capture;
	uint64_t places = 0, bytes = 0, first = 0;

	vec_foreach (damage, &capture->damage) {
		if (damage->cause == AUXFLOW_CAUSE_CORRUPT) {
			first = places++ ? first : damage->file_offset;
			bytes += damage->size;
		} else if (!warn(capture, reading->error,
				 "the file is cut short: what followed %#" PRIx64 " is lost",
				 damage->file_offset)) {
			return false;
		}
	}
	return !places || warn(capture, reading->error,
			       "%" PRIu64 " corrupt bytes were skipped in %" PRIu64
			       " place%s, from %#" PRIx64 " on",
			       bytes, places, places == 1 ? "" : "s", first);
}

static bool warn_of_header(struct reading *reading)
{
	if (reading->header.unfinished)
		return warn(reading->capture, reading->error,
			    "the recorder was killed or is still running: the last trace, the "
			    "build ids and the CPU model are missing; stop perf with Ctrl-C");
	return !reading->header.features_lost ||
	       warn(reading->capture, reading->error,
		    "the end of the file is missing or corrupt, and with it perhaps build ids, "
		    "event names and the CPU model");
}

static bool name_container(struct reading *reading)
{
	const struct perf_header *header = &reading->header;
	struct capture *capture = reading->capture;
	bool threads =
		capture->files.count > 1 && capture->files.items[1].content == CONTENT_RECORDS;
	const char *layout = threads || capture->kcore_dir ? "directory" : "file";
	char text[128];

	snprintf(text, sizeof text, "perf.data%s, %s layout%s%s%s%s",
		 header->simpleperf ? " from simpleperf" : "", header->piped ? "pipe" : layout,
		 capture->kcore_dir ? ", with kcore" : "",
		 reading->compressed ? ", compressed" : "", header->swapped ? ", big-endian" : "",
		 header->unfinished ? ", unfinished" : "");
	return intern(capture, text, &capture->container, reading->error);
}

static bool check_events(const struct reading *reading)
{
	return reading->capture->events.count ||
	       fail(reading->error, AUXFLOW_ERROR_DAMAGED,
		    "%s is cut short or corrupt inside its header: it describes no event; "
		    "copy it again, or record again",
		    reading->capture->name);
}

static void reading_deinit(struct reading *reading)
{
	perf_header_deinit(&reading->header);
	index_map_free(&reading->count_by_type);
	vec_free(&reading->hardware_ids);
	index_map_free(&reading->ring_by_owner);
	index_map_free(&reading->owner_by_id);
	vec_free(&reading->owners);
	vec_free(&reading->unplaced_records);
	vec_free(&reading->unplaced_payloads);
	index_map_free(&reading->code_file_by_hash);
	index_map_free(&reading->build_id_by_name);
	vec_free(&reading->build_ids);
	index_map_free(&reading->bpf_code);
	vec_free(&reading->saved_files);
	index_map_free(&reading->saved_file_by_name);
	index_map_free(&reading->pmu_by_type);
	vec_free(&reading->pmu_names);
}

static bool finish(struct reading *reading)
{
	if (!reading->clock_chosen)
		choose_clock(reading);
	reading->capture->by_simpleperf = reading->header.simpleperf;
	order_text_pokes(reading);
	apply_bpf_programs(reading);
	if (!check_events(reading) || !note_open_round(reading) || !warn_of_damage(reading) ||
	    !decompress_payloads(reading) || !place_in_rings(reading))
		return false;
	unwrap_spe_snapshots(reading->capture);
	return finish_trace_setup(reading) && apply_build_ids(reading) &&
	       apply_saved_files(reading) && complete_switches(reading) && finish_events(reading) &&
	       name_container(reading);
}

bool read_perf(struct capture *capture, struct auxflow_error *error)
{
	struct reading reading = { .capture = capture, .error = error };
	struct visitor visitor = { read_record, note_damage, &reading };
	bool ok = read_perf_header(&reading.header, &capture->files.items[0], error) &&
		  warn_of_header(&reading) && list_new_events(&reading) &&
		  read_file_features(&reading) &&
		  walk_records(capture, &reading.header, &visitor, error) && finish(&reading);

	reading_deinit(&reading);
	return ok;
}
