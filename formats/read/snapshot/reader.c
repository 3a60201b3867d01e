/* snapshot.ini, and the trace.ini that ties sources to buffers and cores. */
#include "formats/base/input.h"
#include "formats/read/raw/trace_port.h"
#include "formats/read/snapshot/devices.h"
#include "formats/read/snapshot/snapshot.h"

#include <ctype.h>

typedef bool ini_user(struct snapshot *snapshot, const struct ini_file *ini);

static bool with_ini(struct snapshot *snapshot, const char *name, ini_user *use)
{
	struct ini_file ini = { 0 };
	bool ok = snapshot_path(snapshot, name, &ini.path) &&
		  ini_file_read(&ini, &snapshot->ini_size, snapshot->error) && use(snapshot, &ini);

	ini_file_deinit(&ini);
	return ok;
}

static bool fail_missing(struct snapshot *snapshot, const struct ini_file *ini, const char *key,
			 const char *section)
{
	return fail(snapshot->error, AUXFLOW_ERROR_DAMAGED,
		    "%s has no %s in [%s]; correct it, or export the snapshot again", ini->path,
		    key, section);
}

/* A buffer can be stored in several files, which follow each other. */
static bool add_buffer_file(struct snapshot *snapshot, struct ring *ring, const char *name)
{
	struct capture *capture = snapshot->capture;
	struct aux_record *whole = &ring->records.items[0];
	const char *path;

	if (capture->files.count == MAX_BUFFERS)
		return fail_limit(snapshot->error, capture->name, MAX_BUFFERS, "buffer files");
	if (!snapshot_path(snapshot, name, &path) ||
	    !add_path(capture, path, CONTENT_TRACE, snapshot->error))
		return false;

	struct payload payload = { .file = (uint32_t)capture->files.count - 1,
				   .size = vec_last(&capture->files)->size,
				   .offset = whole->size,
				   .tid = AUXFLOW_UNKNOWN };

	whole->size += payload.size;
	return vec_push(&ring->payloads, payload) || fail_memory(snapshot->error);
}

static bool read_buffer(struct snapshot *snapshot, const struct ini_file *ini, const char *title)
{
	struct capture *capture = snapshot->capture;
	const struct ini_section *section = ini_section(ini, title);
	const char *files = ini_value(section, "file"), *format = ini_value(section, "format");
	bool raw = !strcasecmp(format, "source_data");
	bool is_dstream = !strcasecmp(format, "dstream_coresight");
	uint32_t sink = (uint32_t)capture->rings.count;
	struct ring ring = {
		.cpu = AUXFLOW_UNKNOWN, .tid = AUXFLOW_UNKNOWN, .has_sink = true, .sink = sink
	};
	struct aux_record whole = { .flags = raw ? AUX_FORMAT_RAW << 8 : AUX_FORMAT_FRAMES,
				    .moment = FIRST_TRACE_MOMENT + sink,
				    .cpu = AUXFLOW_UNKNOWN,
				    .tid = AUXFLOW_UNKNOWN };
	char name[PATH_MAX];

	if (!raw && !is_dstream && *format && strcasecmp(format, "coresight") != 0)
		return fail(snapshot->error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s gives [%s] the format '%s'; export it as coresight, "
			    "dstream_coresight or source_data",
			    ini->path, title, format);
	if (!vec_push(&capture->rings, ring) ||
	    !vec_push(&vec_last(&capture->rings)->records, whole) ||
	    !index_map_put(&snapshot->ring_by_name, name_key(ini_value(section, "name")), sink))
		return fail_memory(snapshot->error);
	while (ini_next_item(&files, name, sizeof name))
		if (!add_buffer_file(snapshot, vec_last(&capture->rings), name))
			return false;
	if (!vec_last(&capture->rings)->payloads.count)
		return fail_missing(snapshot, ini, "file", title);
	return raw || keep_only_frames(capture, vec_last(&capture->rings),
				       is_dstream ? PORT_DSTREAM : PORT_PLAIN, snapshot->error);
}

static struct etm_setup *source_named(const struct snapshot *snapshot, const char *name)
{
	uint32_t index = index_map_get(&snapshot->etm_by_name, name_key(name));

	if (index == NO_INDEX && *name == '@')
		index = index_map_get(&snapshot->etm_by_location, name_key(name + 1));
	return index == NO_INDEX ? NULL : &snapshot->capture->etms.items[index];
}

/* Every line counts, so a core that was recorded twice has two sources. */
static void tie_to_cores(struct snapshot *snapshot, const struct ini_section *ties)
{
	vec_foreach (tie, &ties->entries) {
		struct etm_setup *etm = source_named(snapshot, tie->value);
		uint32_t cpu = index_map_get(&snapshot->cpu_by_name, name_key(tie->key));

		if (etm && cpu != NO_INDEX) {
			etm->cpu = (int32_t)cpu;
			etm->m_profile = snapshot->is_cortex_m[cpu];
		}
	}
}

/* "NAME(stream:0)" is a source's instruction trace. Its other streams hold data. */
static struct etm_setup *source_of_first_stream(const struct snapshot *snapshot, const char *key)
{
	const char *suffix = strrchr(key, '(');
	char name[PATH_MAX];
	int length, matched = 0;

	if (!suffix || sscanf(suffix, "( %*[streamSTREAM] : 0 )%n", &matched) || !matched)
		return NULL;
	for (length = (int)(suffix - key); length && isblank((unsigned char)key[length - 1]);)
		length--;
	snprintf(name, sizeof name, "%.*s", length, key);
	return source_named(snapshot, name);
}

/* Any further buffers hold copies of the same trace. */
static void tie_to_first(const struct snapshot *snapshot, struct etm_setup *etm,
			 const char *buffers)
{
	char name[PATH_MAX];

	while (etm && etm->sink == NO_SINK && ini_next_item(&buffers, name, sizeof name))
		etm->sink = index_map_get(&snapshot->ring_by_name, name_key(name));
}

static void tie_to_buffers(struct snapshot *snapshot, const struct ini_section *ties)
{
	if (!ties->entries.count && snapshot->capture->rings.count == 1)
		vec_foreach (etm, &snapshot->capture->etms)
			etm->sink = 0;
	vec_foreach (tie, &ties->entries)
		tie_to_first(snapshot, source_of_first_stream(snapshot, tie->key), tie->value);
	vec_foreach (tie, &ties->entries)
		tie_to_first(snapshot, source_named(snapshot, tie->key), tie->value);
}

/* Drops the sources that feed no buffer, and gives each raw buffer the CPU of its source. */
static bool settle_sources(struct snapshot *snapshot)
{
	struct capture *capture = snapshot->capture;
	size_t kept = 0;

	vec_foreach (etm, &capture->etms) {
		if (etm->sink == NO_SINK)
			continue;

		struct ring *ring = &capture->rings.items[etm->sink];

		if (AUX_FORMAT(ring->records.items[0].flags) == AUX_FORMAT_RAW)
			ring->cpu = ring->records.items[0].cpu = etm->cpu;
		if (etm->cpu == AUXFLOW_UNKNOWN && etm->protocol != PROTOCOL_NO_INSTRUCTIONS &&
		    !warn(capture, snapshot->error,
			  "[core_trace_sources] gives %s no core, so it has no memory dumps",
			  etm->name))
			return false;
		capture->etms.items[kept++] = *etm;
	}
	capture->etms.count = kept;
	return kept ||
	       warn(capture, snapshot->error, "[source_buffers] ties no source to a buffer");
}

static bool read_trace_metadata(struct snapshot *snapshot, const struct ini_file *ini)
{
	const char *buffers = ini_value(ini_section(ini, "trace_buffers"), "buffers");
	char title[PATH_MAX];

	while (ini_next_item(&buffers, title, sizeof title))
		if (!read_buffer(snapshot, ini, title))
			return false;
	if (!snapshot->capture->rings.count)
		return fail_missing(snapshot, ini, "buffers", "trace_buffers");
	tie_to_cores(snapshot, ini_section(ini, "core_trace_sources"));
	tie_to_buffers(snapshot, ini_section(ini, "source_buffers"));
	return settle_sources(snapshot);
}

static bool read_index(struct snapshot *snapshot, const struct ini_file *ini)
{
	const struct ini_section *devices = ini_section(ini, "device_list");
	const char *metadata = ini_value(ini_section(ini, "trace"), "metadata");
	const char *version = ini_value(ini_section(ini, "snapshot"), "version");

	if (*version && strcmp(version, "1.0") != 0 && strcmp(version, "1") != 0)
		return fail(snapshot->error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s is of version %.20s, and only 1.0 is known; use a newer auxflow",
			    ini->path, version);
	if (!devices->entries.count)
		return fail_missing(snapshot, ini, "devices", "device_list");
	if (devices->entries.count > MAX_DEVICES)
		return fail_limit(snapshot->error, ini->path, MAX_DEVICES, "devices");
	if (!*metadata)
		return fail_missing(snapshot, ini, "metadata", "trace");
	vec_foreach (device, &devices->entries)
		if (!with_ini(snapshot, device->value, read_device))
			return false;
	return with_ini(snapshot, metadata, read_trace_metadata);
}

bool read_snapshot(struct capture *capture, const char *folder, struct auxflow_error *error)
{
	struct snapshot snapshot = { .capture = capture, .folder = folder, .error = error };
	bool ok = with_ini(&snapshot, SNAPSHOT_INDEX, read_index);

	capture->container = "OpenCSD snapshot";
	capture->architecture = ARCHITECTURE_ARM;
	capture->pmu = PMU_CORESIGHT;
	capture->traces_kernel = true;
	index_map_free(&snapshot.cpu_by_name);
	index_map_free(&snapshot.etm_by_name);
	index_map_free(&snapshot.etm_by_location);
	index_map_free(&snapshot.ring_by_name);
	index_map_free(&snapshot.space_by_name);
	index_map_free(&snapshot.code_file_by_path);
	return ok;
}
