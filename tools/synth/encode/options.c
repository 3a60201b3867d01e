#include "encode/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "encode/fault.h"

struct options options = {
	.seed = 1,
	.slice = 100000,
	.copies = 1,
	.threads = 1,
	.repeat = 1,
	.switches = SWITCH_DEFAULT,
	.sync_period = 4096,
	.timestamp_period = 4096,
	.fragment = 16384,
	.drain = 65536,
	.ts_source = 1,
	.attr_size = 128,
};

enum option_type {
	FLAG,
	NUMBER,
	TEXT,
	CHOICE, /* the words of .argument are the values of an enum, in order */
	FAULT,
};

struct option_spec {
	const char *name;
	const char *argument;
	const char *help;
	enum option_type type;
	void *value;
	uint64_t least, most;
};

#define NO_LIMIT BIT(48)
#define AS_FLAG(field) .type = FLAG, .value = &options.field
#define AS_TEXT(field) .type = TEXT, .value = &options.field
#define AS_CHOICE(field) .type = CHOICE, .value = &options.field
#define AS_NUMBER(field, low, high) \
	.type = NUMBER, .value = &options.field, .least = (low), .most = (high)

static const struct option_spec specs[] = {
	{ "trace", "pt|etr|trbe|mixed|bts|spe", "mixed: ETR on even CPUs, TRBE on odd",
	  AS_CHOICE(trace) },
	{ "truth", "DIR", "write each thread's instructions to DIR/TID.tsv", AS_TEXT(truth) },
	{ "seed", "N", "for every random choice", AS_NUMBER(seed, 0, UINT64_MAX) },

	{ "cpus", "N", "one ring for each of N CPUs", AS_NUMBER(cpus, 1, 1024) },
	{ "per-thread", NULL, "one ring for each thread, even with --cpus", AS_FLAG(per_thread) },
	{ "slice", "N", "instructions in a time slice", AS_NUMBER(slice, 1, NO_LIMIT) },
	{ "copies", "N", "processes for each run", AS_NUMBER(copies, 1, 100000) },
	{ "threads", "N", "threads in each process", AS_NUMBER(threads, 1, 10000) },
	{ "fork", NULL, "the first copy forks the others", AS_FLAG(fork) },
	{ "exec", NULL, "one process executes the runs in turn", AS_FLAG(exec) },
	{ "remap", NULL, "as --exec, but only maps the new files over the old", AS_FLAG(remap) },
	{ "repeat", "N", "execute each run N times over", AS_NUMBER(repeat, 1, NO_LIMIT) },
	{ "switch", "none|task|cpu-wide", "the kind of switch record", AS_CHOICE(switches) },
	{ "interrupts", "N", "one every N instructions", AS_NUMBER(interrupts, 1, NO_LIMIT) },
	{ "enter-kernel", NULL, "trace a small kernel too, and switch threads in it",
	  AS_FLAG(enters_kernel) },
	{ "signals", "N", "one return from the kernel in N runs a handler first",
	  AS_NUMBER(signals, 1, NO_LIMIT) },
	{ "pauses", "N", "after one interrupt in N, tracing stays off, with no flag",
	  AS_NUMBER(pauses, 1, NO_LIMIT) },
	{ "sample-time", NULL, "give records a time in per-thread rings", AS_FLAG(sample_time) },

	{ "code", "file|vdso|jit|kernel|trampoline", "what the runs' code is", AS_CHOICE(code) },
	{ "symfs", "DIR", "where --code and filters read the programs", AS_TEXT(symfs) },
	{ "root", "DIR", "record the files under DIR, with their inodes", AS_TEXT(root) },
	{ "monotonic", NULL, "as perf's -k mono, which the JIT then shares", AS_FLAG(monotonic) },
	{ "no-build-ids", NULL, "record none", AS_FLAG(no_build_ids) },

	{ "sync-period", "BYTES", "between sync points", AS_NUMBER(sync_period, 1, NO_LIMIT) },
	{ "fragment", "BYTES", "trace for each AUX record", AS_NUMBER(fragment, 1, BIT(26)) },
	{ "drain", "BYTES", "trace in a ring before perf reads it", AS_NUMBER(drain, 1, BIT(30)) },
	{ "max-payload", "BYTES", "split larger payloads", AS_NUMBER(max_payload, 8, NO_LIMIT) },
	{ "snapshot", "off|overlap|wrap|both", "overwriting rings", AS_CHOICE(snapshot) },
	{ "no-timing", NULL, "no timing packets", AS_FLAG(no_timing) },
	{ "fault", "NAME[:N]", "harm one fragment in N (4); may repeat", .type = FAULT },
	{ "overflow", "N", "one every N instructions", AS_NUMBER(overflow, 1, NO_LIMIT) },

	{ "no-mtc", NULL, "PT: TSC packets only", AS_FLAG(no_mtc) },
	{ "no-retcomp", NULL, "PT: no return compression", AS_FLAG(no_retcomp) },
	{ "cyc", "off|sparse|dense", "PT: cycle packets", AS_CHOICE(cyc) },
	{ "deferred-tips", NULL, "PT: a TIP waits for its TNT to fill", AS_FLAG(deferred_tips) },
	{ "long-tnt", NULL, "PT: up to 47 branches in a TNT", AS_FLAG(long_tnt) },
	{ "short-psb-ip", NULL, "PT: compress the first IP after a PSB", AS_FLAG(short_psb_ip) },
	{ "split-packets", NULL, "PT: fragments may end inside a packet", AS_FLAG(split_packets) },
	{ "ptwrite", "off|on|fup", "PT: packets for PTWRITE instructions", AS_CHOICE(ptwrite) },
	{ "power", "N", "PT: a sleep every N instructions", AS_NUMBER(power, 1, NO_LIMIT) },
	{ "pebs", "N", "PT: a PEBS record every N instructions", AS_NUMBER(pebs, 1, NO_LIMIT) },
	{ "event-trace", NULL, "PT: say what each interrupt was", AS_FLAG(event_trace) },
	{ "filter", "FUNCTION,...", "PT: trace only these", AS_TEXT(filter) },
	{ "stop", "FUNCTION,...", "PT: TraceStop in these", AS_TEXT(stop) },
	{ "guest", "N", "PT: one return from the kernel in N enters a guest",
	  AS_NUMBER(guest, 1, NO_LIMIT) },
	{ "erratum", "none|bdm70|skd007|skl014", "PT: a CPU that has it", AS_CHOICE(erratum) },

	{ "with-kernel", NULL, "BTS: the branches into the kernel too", AS_FLAG(with_kernel) },
	{ "ring", "BYTES", "BTS: the ring wraps at this size", AS_NUMBER(ring, 4096, BIT(30)) },
	{ "timestamps", NULL, "SPE: each record has one", AS_FLAG(timestamps) },
	{ "loads", NULL, "SPE: invented loads and stores too", AS_FLAG(loads) },

	{ "protocol", "etm4|etm3|ptm", "Arm: the last two need ETR and 32-bit code",
	  AS_CHOICE(protocol) },
	{ "context-ids", "cid|vmid|none", "Arm: where the tid is", AS_CHOICE(context_ids) },
	{ "ts-source", "0|1|2", "Arm: 1 if timestamps are perf's clock, 2 if falsely said to be",
	  AS_NUMBER(ts_source, 0, 2) },
	{ "hw-id", "none|0|1", "Arm: HW_ID records of this minor version", AS_CHOICE(hw_id) },
	{ "sink-cpus", "N", "Arm: CPUs for each ETR (all)", AS_NUMBER(sink_cpus, 1, 1024) },
	{ "sync-at-indirect", NULL, "Arm: sync only between an atom and its address",
	  AS_FLAG(sync_at_indirect) },
	{ "return-stack", NULL, "Arm: no address for a predicted return", AS_FLAG(return_stack) },
	{ "branch-broadcast", NULL, "Arm: an address for direct branches too",
	  AS_FLAG(branch_broadcast) },
	{ "timestamp-period", "N", "ETMv4 and ETE: ticks between timestamps",
	  AS_NUMBER(timestamp_period, 1, NO_LIMIT) },
	{ "cycle-counts", NULL, "Arm: cycle count packets", AS_FLAG(cycle_counts) },

	{ "pipe", NULL, "the pipe layout", AS_FLAG(pipe) },
	{ "compress", "none|81|83", "zstd, in records of this type", AS_CHOICE(compress) },
	{ "big-endian", NULL, "the other byte order", AS_FLAG(big_endian) },
	{ "killed", NULL, "no data size and no feature table", AS_FLAG(killed) },
	{ "attr-size", "BYTES", "of perf_event_attr", AS_NUMBER(attr_size, 64, 4096) },
	{ "info", "normal|short|long", "the size of AUXTRACE_INFO", AS_CHOICE(info) },
	{ "unknown-records", NULL, "add records of unknown types", AS_FLAG(unknown_records) },
	{ "samples", "N", "one every N instructions", AS_NUMBER(samples, 1, NO_LIMIT) },
	{ "id-field", "identifier|id", "where records name their event", AS_CHOICE(id_field) },
	{ "aux-samples", "BYTES", "PT: put the trace in the samples",
	  AS_NUMBER(aux_samples, 8, 61440) },
};

static _Noreturn void print_help(void)
{
	puts("usage: auxflow-synth encode --trace KIND [options] -o CAPTURE RUN...");
	for (const struct option_spec *spec = specs; spec < specs + COUNT_OF(specs); spec++) {
		int width = printf("  --%s %s", spec->name, spec->argument ?: "");
		printf("%*s%s", MAX(36 - width, 1), "", spec->help);
		if (spec->type == NUMBER && *(uint64_t *)spec->value)
			printf(" (%" PRIu64 ")", *(uint64_t *)spec->value);
		putchar('\n');
	}
	exit(0);
}

static uint64_t parse_number(const struct option_spec *spec, const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 0);
	if (end == text || *end || value < spec->least || value > spec->most)
		die_usage("--%s takes a number from %" PRIu64 " to %" PRIu64, spec->name,
			  spec->least, spec->most);
	return value;
}

static unsigned parse_choice(const struct option_spec *spec, const char *text)
{
	const char *word = spec->argument;
	for (unsigned index = 0; *word; index++) {
		size_t length = strcspn(word, "|");
		if (length == strlen(text) && !strncmp(word, text, length))
			return index;
		word += length + (word[length] == '|');
	}
	die_usage("--%s takes %s", spec->name, spec->argument);
}

static void parse_fault(char *text)
{
	static const struct option_spec period = { "fault NAME:", .least = 1, .most = NO_LIMIT };
	const char *name = strsep(&text, ":");
	fault_request(name, text ? parse_number(&period, text) : 4);
}

static void apply(const struct option_spec *spec, char *text)
{
	switch (spec->type) {
	case FLAG:
		*(bool *)spec->value = true;
		break;
	case NUMBER:
		*(uint64_t *)spec->value = parse_number(spec, text);
		break;
	case TEXT:
		*(const char **)spec->value = text;
		break;
	case CHOICE:
		*(unsigned *)spec->value = parse_choice(spec, text);
		break;
	case FAULT:
		parse_fault(text);
		break;
	}
}

static void fill_in_implied(void)
{
	options.per_thread |= !options.cpus;
	options.cpus = options.cpus ?: options.trace == TRACE_MIXED ? 2 : 1;
	options.sink_cpus = options.sink_cpus ?: options.cpus;
	if (options.switches == SWITCH_DEFAULT)
		options.switches = options.per_thread ? SWITCH_NONE : SWITCH_TASK;
	options.sample_time |= !options.per_thread || options.samples || options.switches;
	/* A short AUXTRACE_INFO has no words for these. */
	if (options.info == INFO_SHORT) {
		options.no_mtc = true;
		options.ts_source = 0;
	}
	options.no_mtc |= options.no_timing;
	options.with_kernel |= options.code >= CODE_KERNEL;
	options.sample_time |= options.timestamps;
}

static void refuse(bool condition, const char *message)
{
	if (condition)
		die_usage("%s", message);
}

static void check_combination(void)
{
	bool pt = options.trace == TRACE_PT;
	refuse(!options.output || !options.run_count, "encode needs -o and a run; see --help");
	refuse(options.exec && options.remap, "choose --exec or --remap");
	refuse((options.exec || options.remap) && options.threads > 1,
	       "--exec and --remap need processes with one thread");
	refuse(options.code >= CODE_JIT && (!options.symfs || options.exec || options.fork),
	       "this --code needs --symfs, and goes with neither --exec nor --fork");
	refuse(options.code >= CODE_KERNEL && (options.copies > 1 || options.pipe),
	       "kernel code goes with neither --copies nor --pipe");
	refuse(options.fork && options.copies == 1, "--fork needs --copies");
	refuse(options.per_thread && options.switches == SWITCH_CPU_WIDE,
	       "--switch cpu-wide needs one ring for each CPU");
	refuse(options.cyc && (options.no_timing || options.info == INFO_SHORT),
	       "--cyc goes with neither --no-timing nor --info short");
	refuse(options.hw_id && (pt || options.info == INFO_SHORT),
	       "--hw-id is for Arm, and does not go with --info short");
	refuse(options.killed && options.pipe, "--killed is for the file layout");
	refuse(options.snapshot && options.max_payload, "a snapshot is never split");
	refuse(options.attr_size % 8 || options.aux_samples % 8,
	       "--attr-size and --aux-samples take multiples of 8");
	refuse(options.aux_samples &&
		       (!pt || !options.samples || options.snapshot || options.attr_size < 120),
	       "--aux-samples needs PT, --samples, no --snapshot, and attrs of 120 bytes or more");
	refuse(options.unit >= TRACE_BTS &&
		       (options.overflow || options.snapshot || options.aux_samples ||
			options.split_packets || options.max_payload),
	       "BTS and SPE are made in whole records, without snapshots");
	refuse(options.unit == TRACE_SPE && options.with_kernel, "SPE is made only of user code");
	refuse(options.unit != TRACE_BTS &&
		       (options.ring || (options.with_kernel && options.code < CODE_KERNEL)),
	       "--ring and --with-kernel are for BTS");
	refuse(options.ring &&
		       (options.ring % 4096 || options.ring < options.drain + 4 * options.fragment),
	       "--ring takes whole pages, with room for --drain and four times --fragment");
	refuse(options.pebs && options.samples, "choose --pebs or --samples");
	refuse((options.filter || options.stop) && (!options.symfs || options.run_count > 1),
	       "--filter and --stop need --symfs and a single run");
	refuse(!!options.guest + !!options.overflow + (options.filter || options.stop) > 1,
	       "choose one of --guest, --overflow and the filters");
	refuse(options.erratum == ERRATUM_SKD007 && !options.cyc, "this erratum needs --cyc");
	refuse(options.protocol && (options.trace != TRACE_ETR || options.overflow ||
				    options.return_stack || options.branch_broadcast ||
				    options.cycle_counts || options.context_ids == CONTEXT_IN_VMID),
	       "this --protocol needs ETR, and has no overflows, VMID or optional features");
	refuse((options.enters_kernel || options.signals || options.pauses) &&
		       (options.unit >= TRACE_BTS || options.protocol || options.code ||
			options.filter || options.stop || options.guest || options.pipe),
	       "--enter-kernel, --signals and --pauses need plain PT, ETMv4 or ETE of files, and "
	       "no pipe");
	refuse(options.enters_kernel && (options.exec || options.remap || options.samples),
	       "--enter-kernel goes with neither --exec, --remap nor --samples");
	fault_check_requests();
}

void options_parse(int argc, char **argv)
{
	struct option known[COUNT_OF(specs) + 2] = { [COUNT_OF(specs)] = { "help", .val = 'h' } };
	for (size_t i = 0; i < COUNT_OF(specs); i++)
		known[i] = (struct option){ specs[i].name, .has_arg = specs[i].type != FLAG };

	for (int option, index; (option = getopt_long(argc, argv, "o:", known, &index)) != -1;) {
		if (option == 0)
			apply(&specs[index], optarg);
		else if (option == 'o')
			options.output = optarg;
		else if (option == 'h')
			print_help();
		else
			die_usage("see 'auxflow-synth encode --help'");
	}
	options.runs = argv + optind;
	options.run_count = (size_t)(argc - optind);
	options.unit = options.trace;
	if (options.unit >= TRACE_BTS)
		options.trace = TRACE_PT;
	fill_in_implied();
	check_combination();
}
