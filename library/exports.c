#include "library/exports.h"

#include "formats/write/profile/writers.h"
#include "formats/write/stacks/writers.h"
#include "formats/write/text/flow_text.h"

enum {
	TAKES_LAYOUT = 1 << 0,
	TAKES_BINARY = 1 << 1,
	TAKES_BASE = 1 << 2,
	TAKES_WEIGHT = 1 << 3,
	TAKES_DURATION = 1 << 4,
};

static const struct format {
	const char *name, *extension;
	exporter *write;
	unsigned takes;
} formats[AUXFLOW_FORMAT_COUNT] = {
	[AUXFLOW_FORMAT_FLOW] = { "text", ".txt", NULL, TAKES_LAYOUT },
	[AUXFLOW_FORMAT_AUTOFDO] = { "autofdo", ".autofdo", write_profile,
				     TAKES_BINARY | TAKES_BASE },
	[AUXFLOW_FORMAT_LLVM_PROFGEN] = { "llvm-profgen", ".profgen", write_profile, TAKES_BINARY },
	[AUXFLOW_FORMAT_BOLT] = { "bolt", ".bolt", write_profile, TAKES_BINARY },
	[AUXFLOW_FORMAT_LCOV] = { "lcov", ".info", write_lcov, TAKES_BINARY },
	[AUXFLOW_FORMAT_DRCOV] = { "drcov", ".drcov", write_drcov, TAKES_BINARY },
	[AUXFLOW_FORMAT_FOLDED] = { "folded", ".folded", write_folded, TAKES_WEIGHT },
	[AUXFLOW_FORMAT_FLAMEGRAPH] = { "flamegraph", ".html", write_flame_graph, TAKES_WEIGHT },
	[AUXFLOW_FORMAT_PERFETTO] = { "perfetto", ".fxt", write_timeline, TAKES_DURATION },
	[AUXFLOW_FORMAT_LATENCY] = { "latency", ".latency", write_latency, 0 },
};

const char *auxflow_format_name(enum auxflow_format format)
{
	return format < AUXFLOW_FORMAT_COUNT ? formats[format].name : "unknown";
}

const char *auxflow_format_extension(enum auxflow_format format)
{
	return format < AUXFLOW_FORMAT_COUNT ? formats[format].extension : "";
}

bool export_check(const struct auxflow_output *output, struct auxflow_error *error)
{
	const struct {
		unsigned option;
		bool is_set;
		const char *what;
	} options[] = {
		{ TAKES_LAYOUT, output->show || output->syntax || output->fields,
		  "choice of lines, fields or syntax" },
		{ TAKES_BINARY, output->binary, "choice of binary" },
		{ TAKES_BASE, output->from_load_base, "choice of address base" },
		{ TAKES_WEIGHT, output->by_time, "choice of weight" },
		{ TAKES_DURATION, output->min_duration, "minimum duration" },
	};

	if (output->format >= AUXFLOW_FORMAT_COUNT)
		return fail(error, AUXFLOW_ERROR_OPTION, "this auxflow does not know that format");
	for (size_t i = 0; i < ARRAY_COUNT(options); i++)
		if (options[i].is_set && !(formats[output->format].takes & options[i].option))
			return fail(error, AUXFLOW_ERROR_OPTION,
				    "the format %s has no %s; leave that option out",
				    formats[output->format].name, options[i].what);
	return true;
}

struct auxflow_summary *export_flow(const struct auxflow_capture *capture,
				    const struct auxflow_options *options,
				    const struct auxflow_output *output, int fd,
				    struct auxflow_error *error)
{
	if (!export_check(output, error))
		return NULL;
	if (output->format == AUXFLOW_FORMAT_FLOW)
		return write_flow_text(capture, options, output, fd, error);

	struct text_out text = { .fd = fd, .compresses = output->compress };
	struct auxflow_summary *summary = formats[output->format].write(
		&(struct export){ capture, options, output, &text }, error);

	return summary_if(summary, text_end(&text, summary, error));
}
