#include "formats/read/snapshot/devices.h"

#include "formats/base/input.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

uint64_t name_key(const char *name)
{
	uint64_t key = 0;

	for (; *name; name++)
		key = hash_mix(key ^ key >> 32 ^ (uint64_t)tolower((unsigned char)*name));
	return key;
}

bool snapshot_path(struct snapshot *snapshot, const char *name, const char **path)
{
	char joined[PATH_MAX];

	if (!join_path(joined, snapshot->folder, name))
		return fail_read(snapshot->error, name);
	return intern(snapshot->capture, joined, path, snapshot->error);
}

static bool begins_with(const char *text, const char *start)
{
	return !strncasecmp(text, start, strlen(start));
}

/* Reads the numbers of one section, and remembers the first key that has none. */
struct numbers {
	const struct ini_section *section;
	const char *bad_key;
};

static uint64_t required(struct numbers *numbers, const char *key)
{
	const char *text = ini_value(numbers->section, key);
	char *end;

	errno = 0;

	uint64_t value = strtoull(text, &end, begins_with(text, "0x") ? 16 : 10);

	if ((!isdigit((unsigned char)*text) || *end || errno) && !numbers->bad_key)
		numbers->bad_key = key;
	return value;
}

static uint64_t optional(struct numbers *numbers, const char *key, uint64_t otherwise)
{
	return *ini_value(numbers->section, key) ? required(numbers, key) : otherwise;
}

static bool check_numbers(struct snapshot *snapshot, const struct ini_file *ini,
			  const struct numbers *numbers, const char *section)
{
	return !numbers->bad_key ||
	       fail(snapshot->error, AUXFLOW_ERROR_DAMAGED,
		    "%s has no number for %s in [%s]; correct it, or export the snapshot again",
		    ini->path, numbers->bad_key, section);
}

static bool find_dump_file(struct snapshot *snapshot, const char *name, uint32_t *index)
{
	struct capture *capture = snapshot->capture;
	struct code_file file = { 0 };

	if (!intern(capture, name, &file.name, snapshot->error) ||
	    !snapshot_path(snapshot, name, &file.path))
		return false;
	*index = index_map_get(&snapshot->code_file_by_path, (uintptr_t)file.path);
	if (*index != NO_INDEX)
		return true;
	*index = (uint32_t)capture->code_files.count;
	return vec_add(&capture->code_files, &snapshot->code_file_by_path, (uintptr_t)file.path,
		       file) ||
	       fail_memory(snapshot->error);
}

static bool find_space(struct snapshot *snapshot, const char *name, uint64_t *moment)
{
	*moment = index_map_get(&snapshot->space_by_name, name_key(name));
	if (*moment != NO_INDEX)
		return true;
	*moment = snapshot->space_count++;
	return index_map_put(&snapshot->space_by_name, name_key(name), (uint32_t)*moment) ||
	       fail_memory(snapshot->error);
}

/* A missing file is no error here: it is named where the trace needs it. */
static bool read_dump(struct snapshot *snapshot, const struct ini_file *ini,
		      const struct ini_section *section, int32_t pid)
{
	struct capture *capture = snapshot->capture;
	const char *name = ini_value(section, "file");
	struct numbers numbers = { .section = section };
	struct sideband dump = {
		.type = SIDEBAND_MAP, .pid = pid, .tid = AUXFLOW_UNKNOWN, .cpu = AUXFLOW_UNKNOWN
	};
	struct stat status;
	uint64_t rest = 0;

	if (!*name)
		return warn(capture, snapshot->error, "[%s] of %s names no file", section->name,
			    ini->path);
	if (capture->sideband.count == MAX_DUMPS)
		return fail_limit(snapshot->error, capture->name, MAX_DUMPS, "memory dumps");
	if (!find_dump_file(snapshot, name, &dump.map.file) ||
	    !find_space(snapshot, ini_value(section, "space"), &dump.moment))
		return false;
	dump.map.start = required(&numbers, "address");
	dump.map.file_offset = optional(&numbers, "offset", 0);
	if (!stat(capture->code_files.items[dump.map.file].path, &status) &&
	    (uint64_t)status.st_size > dump.map.file_offset)
		rest = (uint64_t)status.st_size - dump.map.file_offset;

	uint64_t length = optional(&numbers, "length", 0);

	dump.map.size = MIN(length ? length : rest, UINT64_MAX - dump.map.start);
	return check_numbers(snapshot, ini, &numbers, section->name) &&
	       (!dump.map.size || vec_push(&capture->sideband, dump) ||
		fail_memory(snapshot->error));
}

/* TRCIDR1 and TRCDEVARCH default to the first version of the protocol. */
static void read_etm4(struct etm_setup *etm, struct numbers *registers)
{
	etm->configr = (uint32_t)required(registers, "TRCCONFIGR");
	etm->trace_id = optional(registers, "TRCTRACEIDR", 0) & 0x7f;
	etm->idr0 = (uint32_t)required(registers, "TRCIDR0");
	etm->idr1 = (uint32_t)optional(registers, "TRCIDR1",
				       etm->protocol == PROTOCOL_ETE ? 0x4100fff0 : 0x4100f400);
	etm->idr2 = (uint32_t)required(registers, "TRCIDR2");
	etm->idr8 = (uint32_t)optional(registers, "TRCIDR8", 0);
	etm->devarch = (uint32_t)optional(registers, "TRCDEVARCH",
					  etm->protocol == PROTOCOL_ETE ? 0x47705a13 : 0);
}

static void read_etm3(struct etm_setup *etm, struct numbers *registers)
{
	etm->armv7 = true;
	etm->etmcr = (uint32_t)required(registers, "ETMCR");
	etm->trace_id = optional(registers, "ETMTRACEIDR", 0) & 0x7f;
	etm->etmccer = (uint32_t)required(registers, "ETMCCER");
	etm->etmidr = (uint32_t)required(registers, "ETMIDR");
}

static bool read_source(struct snapshot *snapshot, const struct ini_file *ini, const char *name,
			const char *type)
{
	struct capture *capture = snapshot->capture;
	struct numbers registers = { .section = ini_section(ini, "regs") };
	struct etm_setup etm = { .cpu = AUXFLOW_UNKNOWN, .sink = NO_SINK };

	if (begins_with(type, "ETM4") || begins_with(type, "ETE")) {
		etm.protocol = begins_with(type, "ETE") ? PROTOCOL_ETE : PROTOCOL_ETM4;
		read_etm4(&etm, &registers);
	} else if (begins_with(type, "ETM3") || begins_with(type, "PTM") ||
		   begins_with(type, "PFT")) {
		etm.protocol = begins_with(type, "ETM3") ? PROTOCOL_ETM3 : PROTOCOL_PTM;
		read_etm3(&etm, &registers);
	} else if (begins_with(type, "STM") || begins_with(type, "ITM")) {
		/* The format's document and OpenCSD have different names for ITM's register. */
		uint64_t control = begins_with(type, "STM")
					   ? optional(&registers, "STMTCSR", 0)
					   : optional(&registers, "ITMTCR",
						      optional(&registers, "CONTROL_REGISTER", 0));

		etm.protocol = PROTOCOL_NO_INSTRUCTIONS;
		etm.trace_id = control >> 16 & 0x7f;
	} else {
		return warn(capture, snapshot->error,
			    "the trace source %s is of the unknown type '%s'", name, type);
	}
	if (!check_numbers(snapshot, ini, &registers, "regs") ||
	    !intern(capture, name, &etm.name, snapshot->error))
		return false;

	const char *location = ini_value(ini_section(ini, "device"), "location");
	uint32_t index = (uint32_t)capture->etms.count;

	return (index_map_put(&snapshot->etm_by_name, name_key(name), index) &&
		(!*location ||
		 index_map_put(&snapshot->etm_by_location, name_key(location), index)) &&
		vec_push(&capture->etms, etm)) ||
	       fail_memory(snapshot->error);
}

bool read_device(struct snapshot *snapshot, const struct ini_file *ini)
{
	const struct ini_section *device = ini_section(ini, "device");
	const char *name = ini_value(device, "name"), *class = ini_value(device, "class");
	int32_t pid = PID_KERNEL; /* memory that belongs to no core is seen by all */

	if (!*name)
		return fail(snapshot->error, AUXFLOW_ERROR_DAMAGED,
			    "%s has no name in [device]; correct it, or export the snapshot again",
			    ini->path);
	if (!strcasecmp(class, "trace_source"))
		return read_source(snapshot, ini, name, ini_value(device, "type"));
	if (!strcasecmp(class, "core")) {
		int32_t cpu = snapshot->core_count++;
		const char *type = ini_value(device, "type");

		snapshot->is_cortex_m[cpu] = begins_with(type, "Cortex-M") ||
					     (begins_with(type, "ARMv") && strcasestr(type, "-M"));
		pid = PID_OF_CPU(cpu);
		if (!index_map_put(&snapshot->cpu_by_name, name_key(name), (uint32_t)cpu))
			return fail_memory(snapshot->error);
	}
	vec_foreach (section, &ini->sections)
		if (begins_with(section->name, "dump") && !read_dump(snapshot, ini, section, pid))
			return false;
	return true;
}
