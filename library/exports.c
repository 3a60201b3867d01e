#include "library/exports.h"

#include "formats/write/profile/each.h"
#include "formats/write/profile/writers.h"
#include "formats/write/stacks/writers.h"
#include "formats/write/text/flow_text.h"

enum {
	TAKES_LAYOUT = 1 << 0,
	TAKES_BINARY = 1 << 1,
	TAKES_BASE = 1 << 2,
	TAKES_WEIGHT = 1 << 3,
	TAKES_DURATION = 1 << 4,
	TAKES_JSON = 1 << 5,
	TAKES_RANK = 1 << 6,
	TAKES_PLACE = 1 << 7,
	TAKES_TOP = 1 << 8,
	TAKES_PAGE = 1 << 9,
	TAKES_CONTEXTS = 1 << 10,
};

static const struct format {
	const char *name, *extension;
	exporter *write;
	unsigned takes;
	binary_writer *write_binary; /* if it can be made for each */
} formats[AUXFLOW_FORMAT_COUNT] = {
	[AUXFLOW_FORMAT_FLOW] = { "text", ".txt", NULL, TAKES_LAYOUT | TAKES_JSON, NULL },
	[AUXFLOW_FORMAT_AUTOFDO] = { "autofdo", ".autofdo", write_profile,
				     TAKES_BINARY | TAKES_BASE, write_profile_of },
	[AUXFLOW_FORMAT_LLVM_PROFGEN] = { "llvm-profgen", ".profgen", write_profile,
					  TAKES_BINARY | TAKES_CONTEXTS, write_profile_of },
	[AUXFLOW_FORMAT_BOLT] = { "bolt", ".bolt", write_profile, TAKES_BINARY, write_profile_of },
	[AUXFLOW_FORMAT_LCOV] = { "lcov", ".info", write_lcov, TAKES_BINARY, write_lcov_of },
	[AUXFLOW_FORMAT_DRCOV] = { "drcov", ".drcov", write_drcov, TAKES_BINARY, write_drcov_of },
	[AUXFLOW_FORMAT_FOLDED] = { "folded", ".folded", write_folded, TAKES_WEIGHT, NULL },
	[AUXFLOW_FORMAT_FLAMEGRAPH] = { "flamegraph", ".html", write_flame_graph,
					TAKES_WEIGHT | TAKES_PAGE, NULL },
	[AUXFLOW_FORMAT_PERFETTO] = { "perfetto", ".fxt", write_timeline, TAKES_DURATION, NULL },
	[AUXFLOW_FORMAT_LATENCY] = { "latency", ".latency", write_latency,
				     TAKES_JSON | TAKES_RANK | TAKES_TOP, NULL },
	[AUXFLOW_FORMAT_STACK] = { "stack", ".stack", write_backtraces, TAKES_JSON | TAKES_PLACE,
				   NULL },
	[AUXFLOW_FORMAT_PPROF] = { "pprof", ".pprof", write_pprof, 0, NULL },
	[AUXFLOW_FORMAT_CALLGRIND] = { "callgrind", ".callgrind", write_callgrind, 0, NULL },
};

const char *auxflow_format_name(enum auxflow_format format)
{
	return format < AUXFLOW_FORMAT_COUNT ? formats[format].name : "unknown";
}

const char *auxflow_format_extension(enum auxflow_format format)
{
	return format < AUXFLOW_FORMAT_COUNT ? formats[format].extension : "";
}

/* The table of a comparison is no export, but has its options in the same struct. */
static const struct format diff_format = { "diff", "", NULL, TAKES_JSON | TAKES_TOP, NULL };

static bool check_options(const struct format *format, const struct auxflow_output *output,
			  struct auxflow_error *error)
{
	bool is_tree = output->format == AUXFLOW_FORMAT_FLOW && output->show == AUXFLOW_SHOW_CALLS;
	bool is_json = output->syntax == AUXFLOW_JSON;
	const struct {
		unsigned option;
		bool is_set;
		const char *name;
	} options[] = {
		{ TAKES_LAYOUT, output->show, "--show" },
		{ TAKES_LAYOUT, output->fields, "--fields" },
		{ is_json ? TAKES_JSON : TAKES_LAYOUT, output->syntax, "--format" },
		{ TAKES_RANK, output->rank, "--rank" },
		{ TAKES_TOP, output->top, "--top" },
		{ TAKES_PAGE, output->title, "--title" },
		{ TAKES_PAGE, output->inverted, "--inverted" },
		{ TAKES_CONTEXTS, output->contexts, "--contexts" },
		{ TAKES_PLACE, output->at, "--at" },
		{ TAKES_BINARY, output->binary, "--binary" },
		{ TAKES_BASE, output->from_load_base, "--autofdo-base" },
		{ TAKES_WEIGHT, output->by_time, "--weight" },
		{ TAKES_DURATION, output->min_duration && !is_tree, "--min-duration" },
	};

	if (output->rank > AUXFLOW_RANK_INSTRUCTIONS)
		return fail(error, AUXFLOW_ERROR_OPTION, "this auxflow does not know that ranking");
	if (!is_tree &&
	    (output->depth || (output->min_duration && output->format == AUXFLOW_FORMAT_FLOW)))
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "%s is for call trees; add --show calls, or leave it out",
			    output->depth ? "--depth" : "--min-duration");
	for (size_t i = 0; i < ARRAY_COUNT(options); i++)
		if (options[i].is_set && !(format->takes & options[i].option))
			return fail(error, AUXFLOW_ERROR_OPTION,
				    "%s does not go with %s; leave it out", options[i].name,
				    format->name);
	return true;
}

bool export_check(const struct auxflow_output *output, struct auxflow_error *error)
{
	return output->format < AUXFLOW_FORMAT_COUNT
		       ? check_options(&formats[output->format], output, error)
		       : fail(error, AUXFLOW_ERROR_OPTION,
			      "this auxflow does not know that format");
}

static bool fail_without_flow(const struct export *export, const struct auxflow_summary *summary,
			      struct auxflow_error *error)
{
	const char *name = export->capture->recorded.name;
	const char *format = export->output->format == AUXFLOW_FORMAT_FLOW
				     ? diff_format.name
				     : formats[export->output->format].name;
	enum auxflow_cause worst = 0;
	uint64_t reports = 0;
	bool is_filtered = filter_is_set(export->options) || export->options->function;

	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		worst = summary->gaps[cause] > summary->gaps[worst] ? cause : worst;
	for (enum auxflow_report report = 0; report < AUXFLOW_REPORT_COUNT; report++)
		reports += summary->reports[report];
	if (export->capture->recorded.pmu == PMU_ARM_SPE || (reports && !is_filtered))
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: this %s trace has samples or events, but no flow of instructions "
			    "to make %s of; 'auxflow decode' lists them%s",
			    name, summary->trace, format,
			    summary->reports[AUXFLOW_REPORT_SPE]
				    ? ", and 'auxflow stats' adds them up"
				    : "");
	if (is_filtered)
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: no instructions match the filters, so there is no %s to write; "
			    "'auxflow stats' without them shows the threads and times",
			    name, format);
	if (summary->gaps[worst])
		return fail(
			error, AUXFLOW_ERROR_DAMAGED,
			"%s: no instructions could be decoded, so there is no %s to write: %s; %s",
			name, format, auxflow_cause_meaning(worst), auxflow_cause_advice(worst));
	return fail(error,
		    summary->trace_bytes.total ? AUXFLOW_ERROR_UNSUPPORTED : AUXFLOW_ERROR_NO_TRACE,
		    "%s: the trace holds no instructions, so there is no %s to write; 'auxflow "
		    "dump' shows what it holds",
		    name, format);
}

/* An empty profile would go into a build unnoticed, and an empty graph reads as if nothing ran. */
static bool check_content(const struct export *export, const struct auxflow_summary *summary,
			  struct auxflow_error *error)
{
	const struct auxflow_output *output = export->output;
	const char *name = export->capture->recorded.name;
	bool is_sampled = !output->contexts && formats[output->format].write == write_profile &&
			  summary->reports[AUXFLOW_REPORT_SPE];

	if (!summary->instructions && !is_sampled)
		/* The summary names the code that is missing, which an error has no room for. */
		return summary->gaps[AUXFLOW_CAUSE_MISSING_CODE] ||
		       summary->gaps[AUXFLOW_CAUSE_WRONG_CODE] ||
		       (output->format == AUXFLOW_FORMAT_PERFETTO &&
			summary->reports[AUXFLOW_REPORT_PTWRITE]) ||
		       fail_without_flow(export, summary, error);

	bool is_empty =
		!export->text->failed && !export->text->has_flushed && !export->text->buffer.count;

	if (output->by_time && (is_empty || summary->first_time == summary->last_time))
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: no time passes in this flow, as its timestamps are too few or all "
			    "the same; leave out --weight time",
			    name);
	return !is_empty ||
	       fail(error, AUXFLOW_ERROR_UNSUPPORTED,
		    "%s: nothing that ran belongs in this %s; 'auxflow stats' shows what ran", name,
		    formats[output->format].name);
}

static struct auxflow_summary *export_each(const struct export *export, struct export_target target,
					   struct auxflow_error *error)
{
	const struct auxflow_output *output = export->output;
	const struct format *format = &formats[output->format];
	size_t made;

	if (!format->write_binary || output->binary || output->contexts) {
		error_set(error, AUXFLOW_ERROR_OPTION, "%s",
			  output->contexts
				  ? "contexts are made for one binary at a time; name it with "
				    "--binary"
				  : "only compiler profiles and coverage can be made for each "
				    "binary, and none can then be named");
		return NULL;
	}

	struct auxflow_summary *summary =
		write_for_each(export, format->write_binary, format->write == write_profile,
			       target.callback, target.context, &made, error);

	return summary_if(summary, summary && (made || check_content(export, summary, error)));
}

struct auxflow_summary *export_flow(const struct auxflow_capture *capture,
				    const struct auxflow_options *options,
				    const struct auxflow_output *output,
				    struct export_target target, struct auxflow_error *error)
{
	struct text_out text = { .fd = target.fd, .compresses = output->compress };
	const struct export export = { capture, options, output, &text };

	if (!export_check(output, error))
		return NULL;
	if (target.callback)
		return export_each(&export, target, error);
	if (output->format == AUXFLOW_FORMAT_FLOW)
		return write_flow_text(capture, options, output, target.fd, error);

	exporter *write = output->contexts ? write_contexts : formats[output->format].write;
	struct auxflow_summary *summary = write(&export, error);

	return summary_if(
		summary, text_end(&text, summary && check_content(&export, summary, error), error));
}

bool export_diff(const struct auxflow_capture *captures[2], const struct auxflow_options options[2],
		 const struct auxflow_output *output, int fd, struct auxflow_summary *summaries[2],
		 struct auxflow_error *error)
{
	bool is_graph = output->format == AUXFLOW_FORMAT_FLAMEGRAPH;

	if (!is_graph && output->format != AUXFLOW_FORMAT_FLOW)
		return fail(error, AUXFLOW_ERROR_OPTION, "a diff is text, JSON or a flame graph");
	if (!is_graph && (output->by_time || output->title || output->inverted))
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "--weight, --title and --inverted are for the graph; add --flamegraph");
	if (!check_options(is_graph ? &formats[output->format] : &diff_format, output, error))
		return false;

	struct text_out text = { .fd = fd, .compresses = output->compress };
	const struct export sides[] = { { captures[0], &options[0], output, &text },
					{ captures[1], &options[1], output, &text } };
	bool made = (is_graph ? write_flame_diff : write_diff)(sides, summaries, error);

	for (size_t i = 0; i < ARRAY_COUNT(sides); i++)
		made = made && check_content(&sides[i], summaries[i], error);
	return text_end(&text, made, error);
}
