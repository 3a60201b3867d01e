#include "decoder/history/jit.h"

#include "decoder/code/runtime/jitdump.h"

static bool shares_clock(const struct capture *capture, const struct jitdump *dump)
{
	if (dump->counts_ticks)
		return capture->sideband_on_trace_clock && capture->time_conversion.valid;
	return capture->sideband_has_time && !capture->sideband_on_trace_clock;
}

DEFINE_ORDER(compare_addresses, struct jit_function, BY(address))

/* Without a clock, nothing tells which of two functions at one address ran. */
static size_t drop_overlapping(struct jitdump *dump)
{
	struct jit_function *functions = dump->functions.items;
	size_t count = dump->functions.count;
	uint64_t covered = 0;

	vec_sort(&dump->functions, compare_addresses);
	dump->functions.count = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t start = functions[i].address, end = start + functions[i].size;

		if (start >= covered && (i + 1 == count || end <= functions[i + 1].address))
			functions[dump->functions.count++] = functions[i];
		covered = MAX(covered, end);
	}
	return count - dump->functions.count;
}

static bool add_maps(struct jit_maps *jit, struct capture *capture, struct jitdump *dump,
		     uint32_t index)
{
	const struct code_file *file = &capture->code_files.items[index];
	bool dated = shares_clock(capture, dump);
	size_t dropped = dated ? 0 : drop_overlapping(dump);

	if (dropped &&
	    !capture_warn(capture,
			  "%zu functions in %s share addresses, and are left out because "
			  "its clock is not the recording's; record with -k mono, or set "
			  "JITDUMP_USE_ARCH_TIMESTAMP=1 for the JIT",
			  dropped, file->name))
		return false;
	vec_foreach (function, &dump->functions) {
		uint64_t time = dump->counts_ticks
					? ticks_to_time(&capture->time_conversion, function->time)
					: function->time;
		struct sideband map = { .moment = dated ? MAX(time, file->moment) : file->moment,
					.type = SIDEBAND_MAP,
					.pid = file->pid,
					.tid = AUXFLOW_UNKNOWN,
					.cpu = AUXFLOW_UNKNOWN,
					.map = { function->address, function->size,
						 function->file_offset, index } };

		if (jit->maps.count < MAX_MAPS && !vec_push(&jit->maps, map))
			return false;
	}
	return index_map_put(&jit->pids, (uint32_t)file->pid, index);
}

DEFINE_ORDER(compare_maps, struct sideband, BY(moment) ?: BY(map.file_offset))

bool jit_maps_init(struct jit_maps *jit, struct capture *capture, struct auxflow_code *store,
		   struct dso *dsos)
{
	bool made = true;

	*jit = (struct jit_maps){ 0 };
	for (uint32_t i = 0; made && i < capture->code_files.count; i++) {
		struct jitdump dump = { 0 };

		if (dsos[i].file->kind == CODE_JITDUMP && store_find(store, &dsos[i]))
			made = jitdump_read(&dump, store, dsos[i].image) &&
			       add_maps(jit, capture, &dump, i);
		vec_free(&dump.functions);
	}
	vec_sort(&jit->maps, compare_maps);
	return made;
}

void jit_maps_deinit(struct jit_maps *jit)
{
	vec_free(&jit->maps);
	index_map_free(&jit->pids);
}

bool jit_maps_replace(const struct jit_maps *jit, const struct capture *capture,
		      const struct sideband *record)
{
	return record->type == SIDEBAND_MAP &&
	       capture->code_files.items[record->map.file].kind == CODE_ANONYMOUS &&
	       index_map_get(&jit->pids, (uint32_t)record->pid) != NO_INDEX;
}
