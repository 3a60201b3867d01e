#include "formats/write/stacks/backtrace.h"

struct watched_thread {
	struct backtrace at, wild; /* the second is from before its last wild branch */
	bool has_moved;            /* since `at` was copied */
	bool ends_in_gap;
};

/* ---- Following ---- */

static bool copy_stack(struct backtrace *copy, const struct call_stack *stack)
{
	size_t kept = MIN(copy->frames.count, stack->frames.count);

	while (kept && copy->frames.items[kept - 1].serial != stack->frames.items[kept - 1].serial)
		kept--;
	copy->frames.count = kept - (kept > 0);
	while (copy->frames.count < stack->frames.count)
		if (!vec_push(&copy->frames, stack->frames.items[copy->frames.count]))
			return false;
	copy->context = stack->context;
	copy->time = stack->now.time;
	copy->address = stack->expected;
	copy->is_past = stack->state != FLOW_GOES_ON && stack->state != FLOW_LACKED_CODE &&
			(stack->left_by == AUXFLOW_KIND_SYSCALL || stack->state == FLOW_LEFT) &&
			stack->left_by < AUXFLOW_KIND_BEGIN && stack->left_by != AUXFLOW_KIND_NONE;
	return true;
}

static bool take_steps(struct backtraces *all, struct span_view span, const struct step *first,
		       const struct step *end)
{
	span.steps = (struct step_range){ first, end };
	return first == end || call_stacks_take(&all->sink.stacks, &span);
}

/* Take @span, and copy the stack within @path: at the breakpoint, or else at the last branch. */
static bool take_with_copy(struct backtraces *all, const struct span_view *span,
			   const struct step *path, struct backtrace *copy)
{
	struct graph *graph = &all->point.finder.store->graph;
	struct step steps[MAX_GROUP_STEPS] = { *path };
	const struct step *end = steps + (path->group ? path_expand(graph, path, true, steps) : 1),
			  *step = end;
	uint64_t address = 0;

	while (!address && step > steps) {
		const struct node *node = &graph->nodes[(--step)->node];

		address = all->point.text
				  ? breakpoint_in_step(&all->point, &span->context->view, step)
				  : step->ip + node->size - node->last_size;
	}

	/* With this, the stack is as it is when the step begins. */
	const struct step arrival = { .to = step->ip, .kind = AUXFLOW_KIND_BEGIN };

	if (!take_steps(all, *span, span->steps.first, path) ||
	    !take_steps(all, *span, steps, step) ||
	    !take_steps(all, *span, &arrival, &arrival + 1) || !copy_stack(copy, all->latest))
		return false;
	copy->address = address;
	return take_steps(all, *span, step, end) &&
	       take_steps(all, *span, path + 1, span->steps.end);
}

static bool is_wild(struct backtraces *all, const struct span_view *span, const struct step *step)
{
	return step_has_code(step) && step->to && !(step->to >> 63) &&
	       !find_site(&all->sink.stacks.finder, &span->context->view, step->to).site.code->dso;
}

/* A branch to where nothing is mapped wrecks the stack. A fault or a gap follows it. */
static const struct step *find_wild_branch(struct backtraces *all, const struct span_view *span)
{
	bool precedes_event = true;

	for (const struct step *step = span->steps.end; step > span->steps.first;
	     precedes_event = !step_has_code(step)) {
		step--;
		if (unlikely(precedes_event) && is_wild(all, span, step))
			return step;
	}
	return NULL;
}

static struct watched_thread *thread_of(struct backtraces *all, const struct context *context)
{
	if (!all->latest || all->latest->context.tid != context->tid || context->tid <= 0)
		all->latest = call_stack_of(&all->sink.stacks, context);
	return all->latest ? thread_state(all->latest, sizeof(struct watched_thread)) : NULL;
}

static bool copy_if_moved(struct backtraces *all, struct call_stack *stack)
{
	struct watched_thread *thread = stack->user;

	if (!thread->has_moved)
		return true;
	thread->has_moved = false;
	call_stack_settle(&all->sink.stacks, stack);
	return copy_stack(&thread->at, stack);
}

/* The step at which the stack is to be copied, or NULL. */
static const struct step *find_stop(struct backtraces *all, struct watched_thread *thread,
				    const struct span_view *span)
{
	thread->has_moved = !all->point.text;
	return all->point.text ? breakpoint_in_span(&all->point, span)
			       : find_wild_branch(all, span);
}

static bool take_stop(struct backtraces *all, struct watched_thread *thread,
		      const struct span_view *span, const struct step *step)
{
	if (all->point.text)
		thread->at.visit = ++all->visits;
	else
		thread->wild.wild_target = step->to;
	return take_with_copy(all, span, step, all->point.text ? &thread->at : &thread->wild);
}

static bool take_span(struct backtraces *all, const struct span_view *span)
{
	struct watched_thread *thread = thread_of(all, span->context);

	if (!thread || (span->is_hidden && !copy_if_moved(all, all->latest)))
		return false;

	const struct step *step = span->is_hidden ? NULL : find_stop(all, thread, span);

	return step ? take_stop(all, thread, span, step)
		    : call_stacks_skim(&all->sink.stacks, span);
}

static bool take_flow(struct stack_sink *sink, struct flow_range flow)
{
	struct backtraces *all = (struct backtraces *)sink;
	const struct step *steps = flow.batch->steps.items;
	const struct span *span = flow.first, *last = flow.end - 1;
	struct span_view view = { .context = &flow.batch->contexts.items[span->context] };
	struct watched_thread *thread = thread_of(all, view.context);

	if (!thread || (flow.is_hidden && !copy_if_moved(all, all->latest)))
		return false;
	if (steps)
		view.steps = (struct step_range){ steps + span->first,
						  steps + last->first + last->steps };

	const struct step *step = flow.is_hidden ? NULL : find_stop(all, thread, &view);

	if (likely(!step))
		return call_stacks_skim_flow(&sink->stacks, flow);
	while (steps + span->first + span->steps <= step)
		span++;
	view_span(&view, flow.batch, span, NULL);
	return (span == flow.first ||
		call_stacks_skim_flow(&sink->stacks, (struct flow_range){ flow.batch, flow.first,
									  span, false })) &&
	       take_stop(all, thread, &view, step) &&
	       (span == last ||
		call_stacks_skim_flow(&sink->stacks, (struct flow_range){ flow.batch, span + 1,
									  flow.end, false }));
}

/* How many of the outer frames are not the kernel's. */
static size_t user_frames(const struct call_frame *frames, size_t count)
{
	while (count && frames[count - 1].function->in_kernel)
		count--;
	return count;
}

static uint64_t last_user_time(const struct call_stack *stack)
{
	size_t count = user_frames(stack->frames.items, stack->frames.count);

	return count < stack->frames.count ? stack->frames.items[count].entry.time
					   : stack->now.time;
}

static bool note_switch(struct backtraces *all, const struct span_view *span)
{
	struct watched_thread *thread = thread_of(all, span->context);

	if (thread)
		call_stack_settle(&all->sink.stacks, all->latest);
	if (thread && thread->at.switched_at < last_user_time(all->latest))
		thread->at.switched_at = span->time;
	return thread;
}

/* Without address filters, a branch leaves the trace only if it goes to address 0. */
static enum stop stop_if_exited(const struct backtraces *all, const struct call_stack *stack)
{
	enum auxflow_kind kind = stack->state == FLOW_LEFT ? stack->left_by : AUXFLOW_KIND_NONE;
	bool has_filters = all->export.capture->recorded.pt.address_filters;

	if (kind == AUXFLOW_KIND_SYSCALL)
		return STOP_EXIT;
	return kind == AUXFLOW_KIND_INTERRUPT || (!has_filters && (kind == AUXFLOW_KIND_CALL ||
								   kind == AUXFLOW_KIND_JUMP))
		       ? STOP_INTERRUPTED
		       : STOP_TRACE_ENDS;
}

static bool take(struct stack_sink *sink, const struct span_view *span, struct auxflow_error *error)
{
	struct backtraces *all = (struct backtraces *)sink;
	bool taken = true;

	if (likely(span && span->type == SPAN_FLOW))
		return take_span(all, span) || fail_memory(error);
	if (span)
		return (call_stacks_take(&sink->stacks, span) &&
			(span->type != SPAN_NOTE || !span->note->switch_out ||
			 note_switch(all, span))) ||
		       fail_memory(error);
	vec_foreach (stack, &sink->stacks.stacks) {
		struct watched_thread *thread = (*stack)->user;

		if (!thread)
			continue;
		call_stack_settle(&sink->stacks, *stack);
		thread->at.left_at = last_user_time(*stack);
		thread->ends_in_gap = (*stack)->state > FLOW_LEFT;
		thread->at.stop = stop_if_exited(all, *stack);
		taken = taken && copy_if_moved(all, *stack);
	}
	return taken || fail_memory(error);
}

/* ---- How a thread ended ---- */

static bool has_frame_named(const struct backtrace *trace, size_t first, const char *const *names)
{
	for (size_t i = first; i < trace->frames.count; i++) {
		const char *name = trace->frames.items[i].function->name;

		for (const char *const *wanted = names; *wanted; wanted++)
			if (!strcmp(name + strspn(name, "_"), *wanted))
				return true;
	}
	return false;
}

/* Leave out frame @count and those inside it. */
static void cut_frames(struct backtrace *trace, size_t count)
{
	const struct call_frame *frame = &trace->frames.items[count];

	trace->address = frame->return_address;
	trace->is_past = address_in_caller(frame) != frame->return_address;
	trace->time = frame->entry.time;
	trace->frames.count = count;
}

/* What the kernel or a handler did to end the thread tells nothing of why. */
static void find_cause_of_exit(struct backtrace *trace)
{
	static const char *const oops[] = { "make_task_dead", "rewind_stack_and_make_dead", NULL };
	static const char *const raising[] = { "abort",    "GI_abort", "raise",
					       "GI_raise", "gsignal",  NULL };
	size_t count = user_frames(trace->frames.items, trace->frames.count);

	if (count && count < trace->frames.count && !has_frame_named(trace, count, oops)) {
		trace->stop =
			trace->frames.items[count].is_system_call ? STOP_EXIT : STOP_INTERRUPTED;
		cut_frames(trace, count);
	}
	for (size_t i = 1; trace->stop == STOP_EXIT && i < trace->frames.count; i++) {
		if (trace->frames.items[i].first_origin != ORIGIN_SIGNAL)
			continue;
		trace->stop = STOP_HANDLED;
		cut_frames(trace, i);
	}
	if (trace->stop == STOP_EXIT && has_frame_named(trace, 0, raising))
		trace->stop = STOP_RAISED;
}

static bool is_lost_in_the_wild(const struct backtrace *trace)
{
	size_t count = user_frames(trace->frames.items, trace->frames.count);

	return !count || !trace->frames.items[count - 1].function->dso;
}

static struct backtrace *last_backtrace(const struct history *history,
					struct watched_thread *thread)
{
	struct backtrace *trace = &thread->at;
	const struct thread *known = history_thread(history, trace->context.tid);

	if (thread->ends_in_gap)
		trace->stop = STOP_GAP;
	else if (known && known->exited)
		find_cause_of_exit(trace);
	else
		trace->stop = STOP_TRACE_ENDS;
	if (!thread->wild.frames.count || !known || !known->exited || !is_lost_in_the_wild(trace))
		return trace;
	thread->wild.stop = STOP_WILD_BRANCH;
	return &thread->wild;
}

/* ---- The list ---- */

/* By tid: 1 if the last that the records tell of it, up to @time, is its exit. */
static bool list_exits(const struct auxflow_capture *capture, uint64_t time,
		       struct index_map *exits)
{
	vec_foreach (record, &capture->recorded.sideband)
		if (capture->split.common_clock && record->moment <= time &&
		    (record->type == SIDEBAND_EXIT || record->type == SIDEBAND_FORK) &&
		    !index_map_put(exits, (uint32_t)record->tid, record->type == SIDEBAND_EXIT))
			return false;
	return true;
}

/*
 * A fatal signal also ends the other threads, and those that were not waiting at an interrupt. The
 * one that caused it is the first to stop of those that still had their CPU.
 */
static int compare_threads(const void *left, const void *right)
{
	const struct backtrace *a = *(struct backtrace *const *)left,
			       *b = *(struct backtrace *const *)right;

	if (a->stop != b->stop)
		return -BY(stop);
	return -BY(visit) ?: BY(context.pid) ?: (a->stop == STOP_INTERRUPTED ? BY(was_preempted) ?: BY(left_at) : 0) ?: BY(context.tid) ?: BY(context.cpu);
}

/* Mark the threads that lost their CPU while another of their process still ran. */
static bool mark_preempted(struct backtraces *all)
{
	struct index_map last = { 0 }; /* by pid */
	bool marked = true;

	for (uint32_t i = 0; marked && i < all->threads.count; i++) {
		const struct backtrace *trace = all->threads.items[i];
		struct backtrace **known =
			vec_find(&all->threads, &last, (uint32_t)trace->context.pid);

		if (!known || (*known)->left_at < trace->left_at)
			marked = index_map_put(&last, (uint32_t)trace->context.pid, i);
	}
	vec_foreach (trace, &all->threads) {
		struct backtrace **known =
			vec_find(&all->threads, &last, (uint32_t)(*trace)->context.pid);

		(*trace)->was_preempted = known && (*trace)->switched_at >= (*trace)->left_at &&
					  (*trace)->switched_at < (*known)->left_at;
	}
	index_map_free(&last);
	return marked;
}

static bool list_threads(struct backtraces *all)
{
	const struct auxflow_capture *capture = all->export.capture;
	uint64_t time = all->point.text ? 0 : all->options.time_end;
	struct index_map exits = { 0 };
	bool listed = !time || list_exits(capture, time, &exits);

	vec_foreach (stack, &all->sink.stacks.stacks) {
		struct watched_thread *thread = (*stack)->user;

		if (!listed || !thread || !thread->at.frames.count ||
		    index_map_get(&exits, (uint32_t)thread->at.context.tid) == 1)
			continue;
		if (all->point.text || time)
			thread->at.stop = all->point.text       ? STOP_REACHED
					  : thread->ends_in_gap ? STOP_GAP
								: STOP_TIME;
		listed = vec_push(&all->threads,
				  all->point.text || time
					  ? &thread->at
					  : last_backtrace(&capture->history, thread));
	}
	index_map_free(&exits);
	if (!listed || !mark_preempted(all))
		return false;
	vec_sort(&all->threads, compare_threads);
	return true;
}

struct auxflow_summary *find_backtraces(struct backtraces *all, const struct export *export,
					struct auxflow_error *error)
{
	const char *at = export->output->at, *name = export->capture->recorded.name;
	struct auxflow_code *store = export->capture->history.store;
	bool no_inline = export->options->no_inline;

	*all = (struct backtraces){
		.sink = { .take = take, .take_flow = take_flow, .export = &all->export },
		.export = *export,
		.options = *export->options
	};
	/* Inlined frames are looked up only for what is shown. */
	all->options.no_inline = true;
	all->export.options = &all->options;
	if (all->options.function)
		return summary_if(NULL, fail(error, AUXFLOW_ERROR_OPTION,
					     "a backtrace has all callers, so --function does not "
					     "apply; use --at"));
	if (!(at ? breakpoint_init(&all->point, store, at, no_inline)
		 : function_finder_init(&all->point.finder, store,
					(struct call_options){ .no_inline = no_inline })))
		return summary_if(NULL, fail_memory(error));

	struct auxflow_summary *summary = follow_calls(&all->sink, error);

	if (!summary || !summary->instructions)
		return summary;
	if (!list_threads(all) || all->point.finder.out_of_memory)
		return summary_if(summary, fail_memory(error));
	return summary_if(
		summary,
		all->threads.count ||
			(at ? breakpoint_fail(&all->point, &all->sink.export->capture->history,
					      error)
			    : fail(error, AUXFLOW_ERROR_OPTION,
				   "%s: no thread has a stack %s; 'auxflow "
				   "stats' shows the threads and times",
				   name,
				   all->options.time_end ? "at that time, as all have exited"
							 : "at the end of its trace, so "
							   "choose a point with --at")));
}

void backtraces_deinit(struct backtraces *all)
{
	vec_foreach (stack, &all->sink.stacks.stacks) {
		struct watched_thread *thread = (*stack)->user;

		if (!thread)
			continue;
		vec_free(&thread->at.frames);
		vec_free(&thread->wild.frames);
		free(thread);
	}
	call_stacks_deinit(&all->sink.stacks);
	breakpoint_deinit(&all->point);
	vec_free(&all->threads);
}
