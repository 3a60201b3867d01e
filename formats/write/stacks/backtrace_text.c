/* The report of `stack`, as text or JSON. */
#include "formats/base/numbers.h"
#include "formats/write/stacks/backtrace.h"
#include "formats/write/stacks/runtime.h"
#include "formats/write/stacks/writers.h"

#include <inttypes.h>

static const struct {
	const char *name, *meaning;
} stops[] = {
	[STOP_TRACE_ENDS] = { "end_of_trace", "its trace ends here" },
	[STOP_GAP] = { "gap", "its trace is lost from here on" },
	[STOP_EXIT] = { "exit", "it was in this system call when it ended" },
	[STOP_TIME] = { "time", "the last that it ran by then" },
	[STOP_REACHED] = { "reached", "the last time that it got here" },
	[STOP_INTERRUPTED] = { "fault", "it ended here, by a fault or a signal" },
	[STOP_RAISED] = { "raised", "it ended by a signal that it raised" },
	[STOP_HANDLED] = { "signal", "a signal came here, and it ended in the handler" },
	[STOP_WILD_BRANCH] = { "wild_branch", "it ended by a branch from here to" },
};

static const struct {
	const char *name, *remark;
} origins[] = {
	[ORIGIN_CALL] = { "call", NULL },
	[ORIGIN_TAIL_CALL] = { "call", NULL },
	[ORIGIN_INLINED] = { "inlined", NULL },
	[ORIGIN_KERNEL] = { "kernel_entry", "kernel entry" },
	[ORIGIN_SIGNAL] = { "signal", "signal" },
	[ORIGIN_NEW_STACK] = { "new_stack", NULL },
	[ORIGIN_FOUND] = { "not_seen", "entry not seen, so callers may be missing" },
};

struct report {
	struct text_out *text;
	bool is_json;
	struct backtraces all;
	struct string_pool paths;
	source_frame_list shown; /* for one real frame */
	size_t number;           /* of the next in its thread */
};

static void print_thread(struct report *report, const struct backtrace *trace)
{
	struct text_out *text = report->text;
	char time[LONGEST_NUMBER];

	text_print(text, "thread %d ", trace->context.tid);
	text_name(text, trace->context.comm, "");
	if (trace->context.tid <= 0)
		text_print(text, " on cpu %d", trace->context.cpu);
	*put_seconds(time, trace->time) = '\0';
	text_print(text, "%s%s: %s", trace->time ? " at " : "", trace->time ? time : "",
		   stops[trace->stop].meaning);
	if (trace->stop == STOP_WILD_BRANCH)
		text_print(text, " 0x%" PRIx64 ", where no code is known", trace->wild_target);
	text_print(text, "\n");
}

static void print_thread_json(struct report *report, const struct backtrace *trace)
{
	struct text_out *text = report->text;

	text_print(text, "    {\"pid\": %d, \"tid\": %d, \"comm\": ", trace->context.pid,
		   trace->context.tid);
	text_json(text, trace->context.comm);
	text_print(text, ", \"cpu\": %d, \"time\": ", trace->context.cpu);
	text_json_time(text, trace->time);
	text_print(text, ", \"stop\": \"%s\"", stops[trace->stop].name);
	if (trace->stop == STOP_WILD_BRANCH)
		text_print(text, ", \"target\": \"%" PRIx64 "\"", trace->wild_target);
	text_print(text, ", \"frames\": [");
}

static void print_frame(struct report *report, const struct source_frame *frame,
			const struct location *location, uint64_t address)
{
	struct text_out *text = report->text;
	bool is_inlined = frame->function->role == ROLE_INLINED;

	text_print(text, "  #%-3zu ", report->number);
	text_name(text, name_or_unknown(frame->function->short_name), "");
	text_print(text, "%s", is_inlined ? " (inlined)" : "");
	if (frame->file) {
		text_print(text, "  ");
		text_name(text, frame->file, "");
		if (frame->line > 0)
			text_print(text, ":%d", frame->line);
	} else if (address && !is_inlined) {
		const char *file = location_file(location);

		text_print(text, "  ");
		text_name(text, file ?: "", "");
		text_print(text, "%s0x%" PRIx64, file ? "+" : "",
			   file ? location->link_address : address);
	}
}

static void print_frame_json(struct report *report, const struct source_frame *frame,
			     enum frame_origin origin, uint64_t address)
{
	struct text_out *text = report->text;
	const struct dso *dso = frame->function->dso;

	text_print(text, "%s\n      {", report->number ? "," : "");
	print_source_frame_json(text, frame);
	text_print(text, ", \"inlined\": %s, \"origin\": \"%s\", \"address\": ",
		   origin == ORIGIN_INLINED ? "true" : "false", origins[origin].name);
	text_print(text, address ? "\"%" PRIx64 "\"" : "null", address);
	text_print(text, ", \"dso\": ");
	text_json(text, dso ? dso->file->name : NULL);
	text_print(text, "}");
}

/* The function that made a tail call has no frame any more, but the trace saw it. */
static void print_remarks(struct report *report, const struct backtrace *trace,
			  const struct call_frame *frame)
{
	const struct function *jumper = frame->origin == ORIGIN_TAIL_CALL && frame->call_site
						? find_site(&report->all.point.finder,
							    &trace->context.view, frame->call_site)
							  .site.code
						: NULL;
	const struct thread *thread =
		history_thread(&report->all.export.capture->history, trace->context.tid);
	bool is_first = frame == trace->frames.items && frame->first_origin == ORIGIN_FOUND &&
			(frame->function->starts_process ||
			 (thread && thread->was_forked &&
			  (!frame->entry.instructions ||
			   (frame->is_caller && !frame->is_resumed && !frame->entry.gaps)) &&
			  thread->tid != trace->context.pid));

	if (jumper && jumper->role == ROLE_PLAIN && layer_of(jumper) != LAYER_LOADER) {
		text_print(report->text, ", by a tail call from ");
		text_name(report->text, jumper->short_name, "");
	}
	if (origins[frame->first_origin].remark && !is_first)
		text_print(report->text, "\n       <%s>", origins[frame->first_origin].remark);
}

/* Fill `shown` for a @frame that is in the instruction at @inside, which is 0 if not known. */
static bool name_frame(struct report *report, const struct backtrace *trace,
		       const struct call_frame *frame, uint64_t inside)
{
	source_frame_list *shown = &report->shown;

	shown->count = 0;
	if (!(inside ? add_source_frames(shown, &report->all.point.finder, &report->paths,
					 &trace->context.view, inside)
		     : vec_push(shown, (struct source_frame){ frame->function, NULL, 0 })))
		return false;

	const struct function *code = vec_last(shown)->function;

	if (code->role == ROLE_PART || !code->linkage_name)
		vec_last(shown)->function = frame->function;
	for (size_t i = 0; trace->stop == STOP_REACHED && !report->number && i < shown->count;
	     i++) {
		if (breakpoint_is_at(&report->all.point, &shown->items[i])) {
			vec_drop_first(shown, i);
			break;
		}
	}
	return true;
}

static bool print_frames(struct report *report, const struct backtrace *trace)
{
	uint64_t address = trace->address, inside = address - (address && trace->is_past);

	report->number = 0;
	for (size_t depth = trace->frames.count; depth; depth--) {
		const struct call_frame *frame = &trace->frames.items[depth - 1];
		struct location location =
			view_locate(&trace->context.view, report->all.point.finder.store, address);

		if (!name_frame(report, trace, frame, inside))
			return false;
		vec_foreach (shown, &report->shown) {
			bool is_real = shown == vec_last(&report->shown);

			if (report->is_json) {
				print_frame_json(report, shown,
						 is_real ? frame->first_origin : ORIGIN_INLINED,
						 address);
			} else {
				print_frame(report, shown, &location, address);
				if (is_real)
					print_remarks(report, trace, frame);
				text_print(report->text, "\n");
			}
			report->number++;
		}
		address = frame->return_address;
		inside = address_in_caller(frame);
	}
	return true;
}

static bool print(struct report *report)
{
	struct text_out *text = report->text;

	text_print(text, "%s", report->is_json ? "{\n  \"threads\": [\n" : "");
	vec_foreach (trace, &report->all.threads) {
		if (trace > report->all.threads.items)
			text_print(text, report->is_json ? ",\n" : "\n");
		(report->is_json ? print_thread_json : print_thread)(report, *trace);
		if (!print_frames(report, *trace))
			return false;
		text_print(text, "%s", report->is_json ? "\n    ]}" : "");
	}
	text_print(text, "%s", report->is_json ? "\n  ]\n}\n" : "");
	return !report->all.point.finder.out_of_memory;
}

struct auxflow_summary *write_backtraces(const struct export *export, struct auxflow_error *error)
{
	struct report report = { .text = export->text,
				 .is_json = export->output->syntax == AUXFLOW_JSON };
	struct auxflow_summary *summary = find_backtraces(&report.all, export, error);

	summary = summary_if(summary, summary && (print(&report) || fail_memory(error)));
	backtraces_deinit(&report.all);
	string_pool_deinit(&report.paths);
	vec_free(&report.shown);
	return summary;
}
