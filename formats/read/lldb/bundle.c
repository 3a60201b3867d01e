#include "formats/read/lldb/bundle.h"

#include "decoder/code/find/paths.h"
#include "formats/base/input.h"
#include "formats/read/lldb/json_file.h"
#include "formats/read/raw/raw.h"

#include <errno.h>
#include <unistd.h>

#define USUAL_KERNEL_ADDRESS UINT64_C(0xffffffff81000000)

struct bundle {
	struct capture *capture;
	struct auxflow_error *error;
	struct json_file json;
	char folder[PATH_MAX];
	struct index_map file_by_path;
};

bool is_bundle_index(const char *path)
{
	char *text = json_file_text(path);
	bool is_one = text && strstr(text, "\"intel-pt\"") && strstr(text, BUNDLE_KEY);

	free(text);
	return is_one;
}

static bool path_at(struct bundle *bundle, const cJSON *object, const char *key,
		    char path[PATH_MAX])
{
	const char *name = json_text(&bundle->json, object, key);

	return name && (join_path(path, bundle->folder, name) || fail_read(bundle->error, name));
}

/* ---- Code ---- */

/* The UUID is the build id with dashes, or a checksum for a file that has none. */
static bool has_uuid(const struct image *elf, const char *uuid)
{
	struct build_id_text id = build_id_text(&elf->build_id);
	const char *digit = id.text;

	for (; elf->build_id.size && *uuid && *digit; uuid++)
		if (*uuid != '-' && strncasecmp(uuid, digit++, 1) != 0)
			return false;
	return true;
}

static bool map_code(struct bundle *bundle, const struct image *elf, struct code_file file,
		     uint64_t address)
{
	struct capture *capture = bundle->capture;
	struct code_file *known = vec_find_or_add(&capture->code_files, &bundle->file_by_path,
						  (uintptr_t)file.path, file);

	if (capture->sideband.count > MAX_MAPS)
		return fail_limit(bundle->error, capture->name, MAX_MAPS, "executable maps");
	return (known && add_elf_maps(capture, elf, (uint32_t)(known - capture->code_files.items),
				      file.pid, address)) ||
	       fail_memory(bundle->error);
}

/* Only the file says where its code lies, so without it there is no map. */
static bool add_module(struct bundle *bundle, const cJSON *module, int32_t pid, uint64_t address)
{
	struct json_file *json = &bundle->json;
	struct capture *capture = bundle->capture;
	const char *key =
		json_has(json, module, "file") || pid == PID_KERNEL ? "file" : "systemPath";
	const char *uuid = json_has(json, module, "uuid") ? json_text(json, module, "uuid") : "";
	struct code_file file = { .pid = pid };
	char path[PATH_MAX];
	uint64_t size;

	if (!uuid || !path_at(bundle, module, key, path) ||
	    !intern(capture, path, &file.path, bundle->error) ||
	    !intern(capture, json_text(json, module, key), &file.name, bundle->error))
		return false;

	int fd = open_regular(path, &size);
	struct image *elf = fd < 0 ? NULL : image_create(fd, path, NULL);
	bool added;

	if (!elf && (errno == ENOMEM || errno == EMFILE))
		added = fail_read(bundle->error, path);
	else if (!elf || !elf->is_elf)
		added = warn(capture, bundle->error,
			     "%s is missing or no ELF file, so its code is a gap; put it there, or "
			     "correct \"file\"",
			     path);
	else if (!has_uuid(elf, uuid))
		added = warn(capture, bundle->error,
			     "%s has another build id than its \"uuid\", so its code is a gap; put "
			     "the file that ran there",
			     path);
	else
		added = map_code(bundle, elf, file, address);
	image_destroy(elf);
	if (fd >= 0)
		close(fd);
	return added;
}

/* ---- Trace ---- */

static bool add_ring(struct bundle *bundle, const cJSON *owner, int32_t cpu, int32_t tid)
{
	struct capture *capture = bundle->capture;
	char path[PATH_MAX];

	if (capture->rings.count == MAX_RINGS)
		return fail_limit(bundle->error, capture->name, MAX_RINGS, "trace buffers");
	return path_at(bundle, owner, "iptTrace", path) &&
	       add_path(capture, path, CONTENT_TRACE, bundle->error) &&
	       add_pt_buffer(capture, cpu, tid, bundle->error);
}

static bool read_process(struct bundle *bundle, const cJSON *process)
{
	struct json_file *json = &bundle->json;
	int32_t pid = (int32_t)json_number(json, process, "pid", INT32_MAX);

	for_each_item (thread, json, process, "threads") {
		struct sideband name = { .type = SIDEBAND_COMM,
					 .pid = pid,
					 .tid = (int32_t)json_number(json, thread, "tid",
								     INT32_MAX),
					 .cpu = AUXFLOW_UNKNOWN,
					 .comm.name = "" };

		if (!vec_push(&bundle->capture->sideband, name))
			return fail_memory(bundle->error);
		if (json_has(json, thread, "iptTrace") &&
		    !add_ring(bundle, thread, AUXFLOW_UNKNOWN, name.tid))
			return false;
	}
	for_each_item (module, json, process, "modules")
		if (!add_module(bundle, module, pid,
				json_number(json, module, "loadAddress", UINT64_MAX)))
			return false;
	return !json->failed;
}

static bool read_cpu(struct bundle *bundle, const cJSON *cpu)
{
	struct capture *capture = bundle->capture;
	int32_t id = (int32_t)json_number(&bundle->json, cpu, "id", MAX_CPUS - 1);
	char path[PATH_MAX];

	return add_ring(bundle, cpu, id, AUXFLOW_UNKNOWN) &&
	       path_at(bundle, cpu, "contextSwitchTrace", path) &&
	       add_path(capture, path, CONTENT_TRACE, bundle->error) &&
	       read_bundle_switches(capture, id, bundle->error);
}

static void read_machine(struct bundle *bundle)
{
	struct json_file *json = &bundle->json;
	struct capture *capture = bundle->capture;
	const cJSON *cpu = json_member(json, json->root, "cpuInfo", cJSON_Object);
	const char *vendor = json_text(json, cpu, "vendor");

	capture->pt = (struct pt_setup){ .branches = true, .return_compression = true };
	if (vendor && !strcmp(vendor, "GenuineIntel")) {
		capture->pt.family = (uint16_t)json_number(json, cpu, "family", UINT16_MAX);
		capture->pt.model = (uint8_t)json_number(json, cpu, "model", UINT8_MAX);
		capture->pt.stepping = (uint8_t)json_number(json, cpu, "stepping", UINT8_MAX);
	}
	/* Context switches are of no use without it. */
	if (!json_has(json, json->root, "tscPerfZeroConversion") &&
	    !json_first(json, json->root, "cpus"))
		return;

	const cJSON *clock = json_member(json, json->root, "tscPerfZeroConversion", cJSON_Object);

	capture->time_conversion.multiplier = json_number(json, clock, "timeMult", UINT32_MAX);
	capture->time_conversion.shift = (uint8_t)json_number(json, clock, "timeShift", 63);
	capture->time_conversion.zero = json_number(json, clock, "timeZero", UINT64_MAX);
	capture->time_conversion.valid = capture->time_conversion.multiplier;
	capture->sideband_has_time = capture->sideband_on_trace_clock = true;
}

static bool read_kernel(struct bundle *bundle)
{
	struct json_file *json = &bundle->json;

	bundle->capture->traces_kernel = json_has(json, json->root, "kernel");
	if (!bundle->capture->traces_kernel)
		return true;

	const cJSON *kernel = json_member(json, json->root, "kernel", cJSON_Object);

	return add_module(bundle, kernel, PID_KERNEL,
			  json_has(json, kernel, "loadAddress")
				  ? json_number(json, kernel, "loadAddress", UINT64_MAX)
				  : USUAL_KERNEL_ADDRESS);
}

static bool read_index(struct bundle *bundle)
{
	struct json_file *json = &bundle->json;
	const char *type =
		json_has(json, json->root, "type") ? json_text(json, json->root, "type") : NULL;

	if (!type || strcmp(type, "intel-pt") != 0)
		return fail(bundle->error, AUXFLOW_ERROR_NOT_CAPTURE,
			    "%s is no trace bundle of lldb, whose \"type\" is \"intel-pt\"; name "
			    "the recording itself",
			    json->path);
	read_machine(bundle);
	for_each_item (process, json, json->root, "processes")
		if (!read_process(bundle, process))
			return false;
	for_each_item (cpu, json, json->root, "cpus")
		if (!read_cpu(bundle, cpu))
			return false;
	return read_kernel(bundle) && !json->failed;
}

bool read_bundle(struct capture *capture, const char *index, struct auxflow_error *error)
{
	struct bundle bundle = { .capture = capture, .error = error };

	capture->container = "lldb trace bundle";
	capture->pmu = PMU_INTEL_PT;
	capture->architecture = ARCHITECTURE_X86;

	bool ok = json_file_open(&bundle.json, index, error) &&
		  (path_of_folder(bundle.folder, index) || fail_read(error, index)) &&
		  read_index(&bundle);

	json_file_close(&bundle.json);
	index_map_free(&bundle.file_by_path);
	return ok;
}
