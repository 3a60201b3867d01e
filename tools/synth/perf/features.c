#include "perf/features.h"

#include <string.h>

#include "encode/options.h"
#include "perf/events.h"
#include "perf/records.h"

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3, /* by this bit, perf tells how to swap the bitmap */
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUID = 9,
	FEATURE_EVENT_DESC = 12,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_AUXTRACE = 18,
	FEATURE_COMPRESSED = 27,
};

enum {
	NAME_ALIGNMENT = 64,
	BUILD_ID_CAPACITY = 20,
};

uint64_t feature_bitmap(void)
{
	uint64_t bitmap = BIT(FEATURE_HOSTNAME) | BIT(FEATURE_ARCH) | BIT(FEATURE_NRCPUS) |
			  BIT(FEATURE_CPUID) | BIT(FEATURE_EVENT_DESC) | BIT(FEATURE_PMU_MAPPINGS);
	if (options.compress)
		bitmap |= BIT(FEATURE_COMPRESSED);
	if (!options.pipe && !options.aux_samples)
		bitmap |= BIT(FEATURE_AUXTRACE);
	if (!options.pipe && !options.compress)
		bitmap |= BIT(FEATURE_BUILD_ID);
	return bitmap;
}

static void put_name(struct bytes *out, const char *name)
{
	put_u32(out, round_up(strlen(name) + 1, NAME_ALIGNMENT));
	put_padded_string(out, name, NAME_ALIGNMENT);
}

static void put_build_id(struct bytes *out, const struct mapping *mapping)
{
	size_t size = MIN(mapping->build_id.size, BUILD_ID_CAPACITY);
	unsigned mode = options.code == CODE_KERNEL ? MISC_KERNEL : MISC_USER;
	size_t start = begin_record(out, RECORD_HEADER_BUILD_ID, mode | MISC_BUILD_ID_SIZE);
	put_u32(out, UINT32_MAX); /* the host, not a guest */
	put_data(out, mapping->build_id.data, size);
	put_fill(out, 0, BUILD_ID_CAPACITY - size);
	put_u8(out, size);
	put_fill(out, 0, 3);
	put_padded_string(out, mapping->path, NAME_ALIGNMENT);
	end_record(out, start);
}

static const struct mapping *first_mapping_of(const struct run *runs, const char *path)
{
	for (size_t i = 0; i < options.run_count; i++)
		vec_foreach (mapping, &runs[i].mappings)
			if (!strcmp(mapping->path, path))
				return mapping;
	return NULL;
}

static void put_build_ids(struct bytes *out, const struct run *runs)
{
	for (size_t i = 0; i < options.run_count; i++)
		vec_foreach (mapping, &runs[i].mappings)
			if (mapping->build_id.size &&
			    mapping == first_mapping_of(runs, mapping->path))
				put_build_id(out, mapping);
}

static void put_event_descriptions(struct bytes *out, size_t ring_count)
{
	put_u32(out, event_count());
	put_u32(out, options.attr_size);
	for (enum event event = 0; event < event_count(); event++) {
		put_event_attr(out, event);
		put_u32(out, ring_count);
		put_name(out, event_name(event));
		put_event_ids(out, event, ring_count);
	}
}

static void put_compression(struct bytes *out)
{
	put_u32(out, 0);      /* version */
	put_u32(out, 1);      /* zstd */
	put_u32(out, 1);      /* level */
	put_u32(out, 4);      /* ratio */
	put_u32(out, 528384); /* ring length: what one record may expand to */
}

void put_feature(struct bytes *out, unsigned feature, const struct feature_facts *facts)
{
	static const char *const intel_cpus[] = {
		[ERRATUM_NONE] = "GenuineIntel,6,140,1",
		[ERRATUM_BDM70] = "GenuineIntel,6,61,4",
		[ERRATUM_SKD007] = "GenuineIntel,6,94,3",
		[ERRATUM_SKL014] = "GenuineIntel,6,94,3",
	};
	bool x86 = traces_x86();
	switch ((enum feature)feature) {
	case FEATURE_BUILD_ID:
		put_build_ids(out, facts->runs);
		break;
	case FEATURE_HOSTNAME:
		put_name(out, "auxflow-synth");
		break;
	case FEATURE_ARCH:
		put_name(out, x86 ? "x86_64" : options.protocol ? "armv7l" : "aarch64");
		break;
	case FEATURE_NRCPUS:
		put_u32(out, options.cpus);
		put_u32(out, options.cpus);
		break;
	case FEATURE_CPUID:
		put_name(out, x86 ? intel_cpus[options.erratum] : "0x00000000410fd490");
		break;
	case FEATURE_EVENT_DESC:
		put_event_descriptions(out, facts->ring_count);
		break;
	case FEATURE_PMU_MAPPINGS:
		put_u32(out, 1);
		put_u32(out, TRACE_PMU_TYPE);
		put_name(out, trace_pmu_name());
		break;
	case FEATURE_AUXTRACE:
		put_u64(out, facts->auxtrace_records.count);
		vec_foreach (record, &facts->auxtrace_records) {
			put_u64(out, record->offset);
			put_u64(out, record->size);
		}
		break;
	case FEATURE_COMPRESSED:
		put_compression(out);
		break;
	}
}
