/*
 * The Fuchsia trace format, which Perfetto opens. A slice is begun only once it is known to be long
 * enough, so marks wait until all that comes before them is written.
 */
#include "formats/base/escape.h"
#include "formats/base/numbers.h"
#include "formats/write/stacks/stack_sink.h"
#include "formats/write/stacks/writers.h"

#include <endian.h>
#include <inttypes.h>

#define MAGIC UINT64_C(0x0016547846040010)

enum {
	RECORD_INIT = 1,
	RECORD_STRING = 2,
	RECORD_THREAD = 3,
	RECORD_EVENT = 4,
	RECORD_OBJECT = 7,
	EVENT_INSTANT = 0,
	EVENT_BEGIN = 2,
	EVENT_END = 3,
	OBJECT_PROCESS = 1,
	OBJECT_THREAD = 2,
	ARGUMENT_OBJECT_ID = 8,
	/* The string table: two fixed entries, then those that functions share. */
	STRING_PROCESS = 1,
	STRING_SCRATCH = 2,
	FIRST_FUNCTION_STRING = 3,
	FUNCTION_STRINGS = 0x8000 - FIRST_FUNCTION_STRING,
	THREAD_SLOTS = 255,
	LONGEST_NAME = 2048,
};

struct instant_event {
	uint64_t time;
	char text[120];
};

struct thread_line {
	const char *comm;
	uint64_t written_until;
	size_t begun_depth; /* frames below this have been begun, or are left out */
	VEC(struct instant_event) instants;
	size_t instants_written;
};

struct timeline {
	struct stack_sink sink;
	struct text_out *text;
	bool has_time;
	const struct call_stack *threads[THREAD_SLOTS];
	const struct function *functions[FUNCTION_STRINGS];
};

static void put_record(struct text_out *text, uint64_t header, const uint64_t *words, size_t count)
{
	uint64_t record[4] = { htole64(header | (count + 1) << 4) };

	for (size_t i = 0; i < count; i++)
		record[i + 1] = htole64(words[i]);
	text_bytes(text, record, (count + 1) * sizeof *record);
}

static void put_string(struct text_out *text, uint64_t index, const char *name)
{
	char escaped[6 * LONGEST_NAME + 16];
	size_t length = (size_t)(escape(escaped, name, strnlen(name, LONGEST_NAME), AUXFLOW_TEXT) -
				 escaped);
	size_t words = (length + 7) / 8;
	uint64_t header =
		htole64(RECORD_STRING | (words + 1) << 4 | index << 16 | (uint64_t)length << 32);

	memset(escaped + length, 0, 8);
	text_bytes(text, &header, sizeof header);
	text_bytes(text, escaped, words * 8);
}

/* Flow of no known thread gets a line for each CPU, past all real ids. */
static uint64_t shown_id(const struct context *context, int32_t id)
{
	return id > 0 ? (uint64_t)id : (UINT64_C(1) << 30) + (uint64_t)(context->cpu + 1);
}

static void name_thread(struct text_out *text, const struct context *context)
{
	uint64_t pid = shown_id(context, context->pid), tid = shown_id(context, context->tid);
	uint64_t object = RECORD_OBJECT | (uint64_t)STRING_SCRATCH << 24;

	put_string(text, STRING_SCRATCH, context->comm[0] ? context->comm : "[unknown]");
	if (pid == tid)
		put_record(text, object | OBJECT_PROCESS << 16, &pid, 1);
	put_record(text, object | OBJECT_THREAD << 16 | UINT64_C(1) << 40,
		   (uint64_t[]){ tid, ARGUMENT_OBJECT_ID | 2 << 4 | STRING_PROCESS << 16, pid }, 3);
}

static void put_event(struct timeline *timeline, const struct call_stack *stack, uint64_t kind,
		      uint64_t name, uint64_t time)
{
	const struct context *context = &stack->context;
	struct thread_line *thread = stack->user;
	uint64_t slot = shown_id(context, context->tid) % THREAD_SLOTS;
	uint64_t ids[] = { shown_id(context, context->pid), shown_id(context, context->tid) };

	if (timeline->threads[slot] != stack)
		put_record(timeline->text, RECORD_THREAD | (slot + 1) << 16, ids, 2);
	timeline->threads[slot] = stack;
	thread->written_until = MAX(thread->written_until, time);
	put_record(timeline->text, RECORD_EVENT | kind << 16 | (slot + 1) << 24 | name << 48,
		   &thread->written_until, 1);
	if (thread->comm != context->comm)
		name_thread(timeline->text, context);
	thread->comm = context->comm;
}

static void put_instants(struct timeline *timeline, const struct call_stack *stack, uint64_t until)
{
	struct thread_line *thread = stack->user;

	for (; thread->instants_written < thread->instants.count; thread->instants_written++) {
		const struct instant_event *instant =
			&thread->instants.items[thread->instants_written];

		if (instant->time > until)
			return;
		put_string(timeline->text, STRING_SCRATCH, instant->text);
		put_event(timeline, stack, EVENT_INSTANT, STRING_SCRATCH, instant->time);
	}
	thread->instants.count = thread->instants_written = 0;
}

static void put_edge(struct timeline *timeline, const struct call_stack *stack, uint64_t kind,
		     const struct function *function, uint64_t time)
{
	uint32_t slot = function->index % FUNCTION_STRINGS;

	put_instants(timeline, stack, time);
	if (timeline->functions[slot] != function)
		put_string(timeline->text, FIRST_FUNCTION_STRING + slot, function->name);
	timeline->functions[slot] = function;
	put_event(timeline, stack, kind, FIRST_FUNCTION_STRING + slot, time);
}

/* Without time, an instruction counts as a nanosecond. */
static uint64_t now_of(const struct timeline *timeline, const struct call_stack *stack)
{
	return timeline->has_time ? stack->time : stack->instructions;
}

static uint64_t start_of(const struct timeline *timeline, const struct call_frame *frame)
{
	return timeline->has_time ? frame->entry_time : frame->entry_instructions;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame)
{
	(void)listener;
	(void)frame;
	return thread_state(stack, sizeof(struct thread_line));
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame, enum frame_fate fate)
{
	struct timeline *timeline = (struct timeline *)listener;
	struct thread_line *thread = stack->user;
	uint64_t now = now_of(timeline, stack);

	(void)fate;
	if (!thread)
		return false;
	if (stack_sink_keeps(&timeline->sink, frame) &&
	    now - start_of(timeline, frame) >= timeline->sink.export->output->min_duration) {
		for (; thread->begun_depth < stack->frames.count; thread->begun_depth++) {
			const struct call_frame *outer = &stack->frames.items[thread->begun_depth];

			if (stack_sink_keeps(&timeline->sink, outer))
				put_edge(timeline, stack, EVENT_BEGIN, outer->at.function,
					 start_of(timeline, outer));
		}
		put_edge(timeline, stack, EVENT_END, frame->at.function, now);
	}
	thread->begun_depth = MIN(thread->begun_depth, stack->frames.count - 1);
	return true;
}

static bool describe(const struct timeline *timeline, const struct span_view *span,
		     struct instant_event *instant)
{
	const struct capture *capture = &timeline->sink.export->capture->recorded;
	const struct note *note = span->note;

	if (span->type == SPAN_GAP)
		snprintf(instant->text, sizeof instant->text, "gap: %s",
			 auxflow_cause_name(span->gap->cause));
	else if (span->report && span->report->type == AUXFLOW_REPORT_PTWRITE)
		snprintf(instant->text, sizeof instant->text, "ptwrite: 0x%" PRIx64,
			 span->report->value);
	else if (note && note->switch_out)
		snprintf(instant->text, sizeof instant->text, "switch: %s",
			 note->switch_out->context_switch.preempted ? "preempted" : "blocked");
	else if (note && note->sample && note->sample->event < capture->events.count)
		snprintf(instant->text, sizeof instant->text, "sample: %s",
			 capture->events.items[note->sample->event].name);
	return instant->text[0];
}

static bool add_instant(struct stack_sink *sink, const struct span_view *span)
{
	struct timeline *timeline = (struct timeline *)sink;
	struct instant_event instant = { 0 };

	if ((span->type != SPAN_GAP && !call_stacks_keep_note(&sink->stacks, span->context->tid)) ||
	    !describe(timeline, span, &instant))
		return true;

	struct call_stack *stack = call_stack_of(&sink->stacks, span->context, 0);
	struct thread_line *thread = stack ? thread_state(stack, sizeof *thread) : NULL;

	if (!thread)
		return false;
	instant.time = MAX(timeline->has_time ? span->time : 0, now_of(timeline, stack));
	return vec_push(&thread->instants, instant);
}

struct auxflow_summary *write_timeline(const struct export *export, struct auxflow_error *error)
{
	struct timeline *timeline = calloc(1, sizeof *timeline);

	if (!timeline) {
		fail_memory(error);
		return NULL;
	}
	timeline->sink = (struct stack_sink){ .listener = { enter, leave },
					      .take_event = add_instant,
					      .export = export };
	timeline->text = export->text;
	timeline->has_time = export->capture->split.has_time;
	put_record(export->text, MAGIC, NULL, 0);
	put_record(export->text, RECORD_INIT, &(uint64_t){ NANOSECONDS }, 1);
	put_string(export->text, STRING_PROCESS, "process");

	struct auxflow_summary *summary = follow_calls(&timeline->sink, error);

	vec_foreach (stack, &timeline->sink.stacks.stacks) {
		struct thread_line *thread = (*stack)->user;

		if (!thread)
			continue;
		if (summary)
			put_instants(timeline, *stack, UINT64_MAX);
		vec_free(&thread->instants);
		free(thread);
	}
	call_stacks_deinit(&timeline->sink.stacks);
	free(timeline);
	return summary;
}
