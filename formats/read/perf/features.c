/* The features that matter for trace: build ids, the recording CPU, names of events and PMUs. */
#include "formats/read/perf/file_view.h"
#include "formats/read/perf/reading.h"

static bool read_build_ids(struct reading *reading, struct cursor *bytes)
{
	while (bytes->left) {
		struct record_header header = take_record_header(bytes);
		struct cursor body = take_cursor(bytes, (uint64_t)header.size - RECORD_HEADER_SIZE);
		struct map_fields entry = take_build_id_entry(&body, header.misc);

		if (!body.failed && !note_build_id(reading, header, &entry))
			return false;
	}
	return true;
}

static bool read_host(struct reading *reading, struct cursor *bytes)
{
	return intern(reading->capture, take_sized_text(bytes), &reading->capture->host,
		      reading->error);
}

static bool read_kernel_release(struct reading *reading, struct cursor *bytes)
{
	return intern(reading->capture, take_sized_text(bytes), &reading->capture->kernel_release,
		      reading->error);
}

static bool read_architecture(struct reading *reading, struct cursor *bytes)
{
	const char *name = take_sized_text(bytes);

	if (begins_with(name, "x86") || (name[0] == 'i' && strstr(name, "86")))
		reading->capture->architecture = ARCHITECTURE_X86;
	else if (begins_with(name, "arm") || begins_with(name, "aarch64"))
		reading->capture->architecture = ARCHITECTURE_ARM;
	return true;
}

static bool check_cpu_count(struct reading *reading, struct cursor *bytes)
{
	take32(bytes); /* possible ones, of which a virtual machine can claim any number */
	return take32(bytes) <= MAX_CPUS ||
	       fail_limit(reading->error, reading->capture->name, MAX_CPUS, "CPUs");
}

/* "GenuineIntel,6,78,3": family, model and stepping. */
static bool read_cpu_model(struct reading *reading, struct cursor *bytes)
{
	const char *text = take_sized_text(bytes);
	unsigned long numbers[3];

	if (!begins_with(text, "GenuineIntel,"))
		return true;
	text = strchr(text, ',');
	for (size_t i = 0; i < ARRAY_COUNT(numbers); i++) {
		char *end;

		if (*text != ',')
			return true;
		numbers[i] = strtoul(text + 1, &end, 10);
		text = end;
	}
	reading->capture->pt.family = (uint16_t)numbers[0];
	reading->capture->pt.model = (uint8_t)numbers[1];
	reading->capture->pt.stepping = (uint8_t)numbers[2];
	return true;
}

static bool read_event_names(struct reading *reading, struct cursor *bytes)
{
	uint32_t count = take32(bytes), attr_size = take32(bytes);

	for (uint32_t i = 0; i < count && !bytes->failed; i++) {
		take_bytes(bytes, attr_size);

		uint64_t id_count = take32(bytes);
		const char *name = take_sized_text(bytes);
		struct cursor ids = take_cursor(bytes, 8 * id_count);
		uint32_t event = index_map_get(&reading->header.events.by_id, take64(&ids));

		if (!name_event(reading, id_count && event != NO_INDEX ? event : i, name))
			return false;
	}
	return true;
}

static bool read_pmu_names(struct reading *reading, struct cursor *bytes)
{
	for (uint32_t count = take32(bytes); count && !bytes->failed; count--) {
		uint32_t type = take32(bytes);

		if (!name_pmu(reading, type, take_sized_text(bytes)))
			return false;
	}
	return true;
}

/* simpleperf has keys and values. One value has a line of "name,type,config" for each event. */
static bool read_meta_info(struct reading *reading, struct cursor *bytes)
{
	static const char key[] = "event_type_info";
	const uint8_t *found = bytes->left ? memmem(bytes->at, bytes->left, key, sizeof key) : NULL;

	if (!found)
		return true;
	take_bytes(bytes, (size_t)(found - bytes->at) + sizeof key);

	const char *line = take_text(bytes);

	for (uint32_t event = 0; *line && event < reading->capture->events.count; event++) {
		char name[128];

		snprintf(name, sizeof name, "%.*s", (int)strcspn(line, ",\n"), line);
		if (!name_event(reading, event, name))
			return false;
		line += strcspn(line, "\n");
		line += *line == '\n';
	}
	return true;
}

static bool (*const readers[])(struct reading *, struct cursor *) = {
	[FEATURE_BUILD_ID] = read_build_ids,       [FEATURE_ARCH] = read_architecture,
	[FEATURE_NRCPUS] = check_cpu_count,        [FEATURE_CPUID] = read_cpu_model,
	[FEATURE_EVENT_DESC] = read_event_names,   [FEATURE_PMU_MAPPINGS] = read_pmu_names,
	[FEATURE_META_INFO] = read_meta_info,      [FEATURE_HOSTNAME] = read_host,
	[FEATURE_OSRELEASE] = read_kernel_release, [FEATURE_BPF_PROG_INFO] = read_bpf_programs,
	[FEATURE_FILE] = read_saved_files,         [FEATURE_FILE2] = read_saved_files2,
};

bool read_feature(struct reading *reading, uint64_t feature, struct cursor bytes)
{
	if (feature >= ARRAY_COUNT(readers) || !readers[feature] || !bytes.left)
		return true;
	return readers[feature](reading, &bytes) &&
	       (!bytes.failed || warn(reading->capture, reading->error,
				      "feature %u of the header is corrupt", (unsigned)feature));
}

bool read_file_features(struct reading *reading)
{
	struct file_view view = { .file = reading->capture->files.items, .error = reading->error };
	bool ok = true;

	for (size_t feature = 0; ok && feature < ARRAY_COUNT(readers); feature++) {
		struct file_section section = reading->header.features[feature];
		struct cursor bytes = { .left = MIN(section.size, MAX_RECORD_SIZE),
					.swapped = reading->header.swapped };

		if (!readers[feature] || !section.size)
			continue;
		bytes.at = file_view_get(&view, section.offset, bytes.left);
		ok = bytes.at && read_feature(reading, feature, bytes);
	}
	file_view_deinit(&view);
	return ok;
}
