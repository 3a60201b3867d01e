/* Code that the kernel makes or changes as it runs: KSYMBOL and TEXT_POKE. */
#include "formats/read/perf/reading.h"

enum {
	KSYMBOL_UNREGISTER = 1
};

bool ksymbol_as_map(const struct reading *reading, const struct record *record, struct record *map)
{
	*map = *record;
	map->header.misc = MODE_KERNEL;
	map->map = (struct map_fields){ .start = record->kernel_code.address,
					.size = record->kernel_code.size,
					.name = record->kernel_code.name,
					.executable = true };
	return reading->capture->traces_kernel && !(record->kernel_code.flags & KSYMBOL_UNREGISTER);
}

bool read_text_poke(struct reading *reading, const struct record *record)
{
	struct capture *capture = reading->capture;
	struct poke poke = { reading->moment, record->kernel_code.address,
			     capture->kernel_bytes.count, record->kernel_code.old_size,
			     (uint16_t)record->kernel_code.size };
	size_t size = (size_t)poke.old_size + poke.new_size;

	if (!size || poke.address > UINT64_MAX - size || is_guest(record->header))
		return true;
	if (capture->pokes.count == MAX_MAPS)
		return fail_limit(reading->error, capture->name, MAX_MAPS,
				  "changes to kernel code");
	if (!vec_reserve(&capture->kernel_bytes, size) || !vec_push(&capture->pokes, poke))
		return fail_memory(reading->error);
	memcpy(capture->kernel_bytes.items + poke.bytes_at, record->kernel_code.bytes, size);
	capture->kernel_bytes.count += size;
	return true;
}

DEFINE_ORDER(compare_pokes, struct poke, BY(moment) ?: BY(bytes_at))

void order_text_pokes(struct reading *reading)
{
	vec_sort(&reading->capture->pokes, compare_pokes);
}
