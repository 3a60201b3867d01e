#include "decoder/history/jit.h"

static bool shares_clock(const struct capture *capture, const struct jitdump *dump)
{
	if (dump->counts_ticks)
		return capture->sideband_on_trace_clock && capture->time_conversion.valid;
	return capture->sideband_has_time && !capture->sideband_on_trace_clock;
}

/* ---- Functions that share addresses ---- */

struct succession {
	uint32_t replaces;    /* the newest earlier function that it overlaps, or NO_INDEX */
	uint32_t replaced_by; /* the first later one, or NO_INDEX */
};

static uint64_t end_of(const struct jit_function *function)
{
	return function->address + MIN(function->size, UINT64_MAX - function->address);
}

void map_function(struct space_pool *pool, struct space *space, const struct jitdump *dump,
		  size_t index)
{
	const struct jit_function *function = &dump->functions.items[index];
	struct mapping mapping = { .start = function->address,
				   .end = end_of(function),
				   .file_offset = function->address + index };

	if (mapping.start < mapping.end)
		space_map(pool, space, &mapping);
}

static void note_replaced(const struct mapping *at, const struct jit_function *new, uint32_t index,
			  struct succession *line)
{
	if (!at)
		return;
	if (new->address < at->start)
		note_replaced(at->left, new, index, line);
	if (end_of(new) > at->end)
		note_replaced(at->right, new, index, line);
	if (new->address < at->end && end_of(new) > at->start) {
		uint32_t old = function_of(at);

		line[old].replaced_by = MIN(line[old].replaced_by, index);
		if (line[index].replaces == NO_INDEX || line[index].replaces < old)
			line[index].replaces = old;
	}
}

/* One for each function, to be freed. */
static struct succession *list_succession(const struct jitdump *dump)
{
	struct succession *line = calloc(dump->functions.count + 1, sizeof *line);
	struct space_pool pool = { 0 };
	struct space space = space_empty(&pool);

	for (uint32_t i = 0; line && i < dump->functions.count; i++) {
		line[i] = (struct succession){ NO_INDEX, NO_INDEX };
		note_replaced(space.root, &dump->functions.items[i], i, line);
		map_function(&pool, &space, dump, i);
		if (pool.failed) {
			free(line);
			line = NULL;
		}
	}
	space_pool_free(&pool);
	return line;
}

static bool shares_addresses(struct succession succession)
{
	return succession.replaces != NO_INDEX || succession.replaced_by != NO_INDEX;
}

/* ---- Maps ---- */

enum {
	/* In nanoseconds. Functions closer than this were listed together, and not made to run. */
	LEAST_COMPILE_TIME = 100000,
	CLOCK_DRIFT = 10000, /* one part in this */
};

struct mapper {
	struct jit_maps *jit;
	struct capture *capture;
	struct code_file *file;
	const struct jitdump *dump;
	const struct succession *line;
};

static bool add_map(const struct mapper *mapper, size_t index, uint64_t moment, bool is_decided)
{
	const struct jit_function *function = &mapper->dump->functions.items[index];
	struct sideband map = { .moment = MAX(moment, mapper->file->moment),
				.type = SIDEBAND_MAP,
				.pid = mapper->file->pid,
				.tid = AUXFLOW_UNKNOWN,
				.cpu = AUXFLOW_UNKNOWN,
				.map = { function->address, function->size,
					 function->file_offset + (is_decided ? 0 : JIT_UNDECIDED),
					 (uint32_t)(mapper->file -
						    mapper->capture->code_files.items) } };

	return mapper->jit->maps.count >= MAX_MAPS || vec_push(&mapper->jit->maps, map);
}

static bool add_dated(const struct mapper *mapper, size_t index)
{
	uint64_t time = mapper->dump->functions.items[index].time;

	if (mapper->dump->counts_ticks)
		time = ticks_to_time(&mapper->capture->time_conversion, time);
	return add_map(mapper, index, time, true);
}

static uint64_t moved(const struct mapper *mapper, uint64_t time, int64_t by, uint64_t back)
{
	__int128 moment = (__int128)time + by - back;

	return moment < mapper->file->moment ? mapper->file->moment
					     : (uint64_t)MIN(moment, (__int128)UINT64_MAX);
}

/* When the function may first have taken its place. */
static uint64_t earliest(const struct mapper *mapper, size_t index)
{
	const struct jit_function *functions = mapper->dump->functions.items;
	uint64_t time = functions[index].time;

	return moved(mapper, time, mapper->file->clock.least,
		     (time - MIN(time, functions->time)) / CLOCK_DRIFT);
}

/*
 * The bound comes from the function that ran soonest after it was made, and this one may be a
 * little sooner. What it replaces had stopped running before it was compiled.
 */
static uint64_t latest(const struct mapper *mapper, size_t index)
{
	const struct jit_function *functions = mapper->dump->functions.items;
	uint64_t time = functions[index].time, old = functions[mapper->line[index].replaces].time;

	return MAX(earliest(mapper, index),
		   moved(mapper, time, mapper->file->clock.most,
			 MIN((time - MIN(time, old)) / 16, (uint64_t)2 * LEAST_COMPILE_TIME)));
}

static bool add_between_bounds(const struct mapper *mapper, size_t index)
{
	struct succession succession = mapper->line[index];
	bool is_first = succession.replaces == NO_INDEX;
	uint64_t from = is_first ? mapper->file->moment : earliest(mapper, index);
	uint64_t sure_from = is_first ? from : latest(mapper, index);
	bool is_ever_sure = succession.replaced_by == NO_INDEX ||
			    sure_from < earliest(mapper, succession.replaced_by);

	return ((is_ever_sure && from == sure_from) || add_map(mapper, index, from, false)) &&
	       (!is_ever_sure || add_map(mapper, index, sure_from, true));
}

static bool add_function(const struct mapper *mapper, size_t index)
{
	const struct jit_function *function = &mapper->dump->functions.items[index];
	enum jit_clock_state state = mapper->file->clock.state;

	if (shares_clock(mapper->capture, mapper->dump))
		return add_dated(mapper, index);
	if (state == JIT_CLOCK_BOUNDED)
		return add_between_bounds(mapper, index);
	/* Without a clock, nothing tells which of two functions at one address ran. */
	if (shares_addresses(mapper->line[index]))
		return state == JIT_CLOCK_WANTED || add_map(mapper, index, 0, false);
	if (state == JIT_CLOCK_WANTED && index &&
	    function->time - function[-1].time >= LEAST_COMPILE_TIME)
		return true;
	return add_map(mapper, index, 0, true);
}

static bool consider_clock(const struct mapper *mapper)
{
	const struct jitdump *dump = mapper->dump;
	struct code_file *file = mapper->file;
	size_t shared = 0;

	for (size_t i = 0; i < dump->functions.count; i++)
		shared += shares_addresses(mapper->line[i]);
	if (!shared || shares_clock(mapper->capture, dump) ||
	    file->clock.state == JIT_CLOCK_BOUNDED)
		return true;
	if (file->clock.state == JIT_CLOCK_UNASKED && !dump->counts_ticks &&
	    mapper->capture->sideband_on_trace_clock) {
		/* The JIT maps its file before it writes to it. */
		file->clock = (struct jit_clock){
			.state = JIT_CLOCK_WANTED,
			.least = file->moment
					 ? (int64_t)(file->moment - dump->functions.items->time)
					 : INT64_MIN
		};
		return true;
	}
	return capture_warn(
		mapper->capture,
		"%zu functions in %s share addresses, and no time tells them apart; "
		"record the JIT from its start, with timestamps and without --per-thread",
		shared, file->name);
}

static bool add_maps(struct jit_maps *jit, struct capture *capture, const struct jitdump *dump,
		     uint32_t index)
{
	struct succession *line = list_succession(dump);
	struct mapper mapper = { jit, capture, &capture->code_files.items[index], dump, line };
	bool added = line && consider_clock(&mapper);

	for (size_t i = 0; added && i < dump->functions.count; i++)
		added = add_function(&mapper, i);
	free(line);
	return added && index_map_put(&jit->pids, (uint32_t)mapper.file->pid, index);
}

DEFINE_ORDER(compare_maps, struct sideband, BY(moment) ?: BY(map.file_offset % JIT_UNDECIDED) ?: -BY(map.file_offset))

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
