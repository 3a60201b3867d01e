/*
 * The Fuchsia trace format, which Perfetto opens. A slice is begun only once it is known to be long
 * enough, so marks wait until all that comes before them is written.
 */
#include "decoder/run/summary.h"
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
	ARGUMENT_STRING = 6,
	ARGUMENT_OBJECT_ID = 8,
	THREAD_SLOTS = 255,
	LONGEST_NAME = 2048,
	/* Perfetto holds 255 open slices on a track, and a mark counts as one. */
	DEEPEST = 254,
};

/* What a slice says. All but its name are arguments. */
enum label {
	LABEL_NAME,
	LABEL_SOURCE,
	LABEL_CALL_SITE,
	LABEL_LIBRARY,
	LABELS
};

/* The string table: fixed entries, and then for each label those that its texts share. */
enum {
	STRING_PROCESS = 1,
	STRING_SCRATCH,
	FIRST_LABEL_STRING,
	FIRST_SHARED_STRING = FIRST_LABEL_STRING + LABELS,
	SHARED_STRINGS = (0x8000 - FIRST_SHARED_STRING) / LABELS,
};

struct open_slice {
	uint64_t start;
	const char *labels[LABELS]; /* NULL for those that it lacks */
};

struct instant_event {
	uint64_t time;
	char text[120];
};

struct thread_line {
	const char *comm;
	uint64_t written_until;
	VEC(struct open_slice) slices;
	size_t begun; /* how many of them */
	VEC(struct instant_event) instants;
	size_t instants_written;
};

struct timeline {
	struct stack_sink sink;
	struct text_out *text;
	bool has_calls;
	bool has_time;
	const struct call_stack *threads[THREAD_SLOTS];
	const char *strings[LABELS][SHARED_STRINGS];
	struct index_map string_numbers[LABELS]; /* in the order of first use */
};

static void put_record(struct text_out *text, uint64_t header, const uint64_t *words, size_t count)
{
	uint64_t record[1 + LABELS] = { htole64(header | (count + 1) << 4) };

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
		      uint64_t name, uint64_t time, const uint64_t *arguments, uint64_t count)
{
	const struct context *context = &stack->context;
	struct thread_line *thread = stack->user;
	uint64_t slot = shown_id(context, context->tid) % THREAD_SLOTS;
	uint64_t ids[] = { shown_id(context, context->pid), shown_id(context, context->tid) };

	if (timeline->threads[slot] != stack)
		put_record(timeline->text, RECORD_THREAD | (slot + 1) << 16, ids, 2);
	timeline->threads[slot] = stack;
	thread->written_until = MAX(thread->written_until, time);

	uint64_t words[LABELS] = { thread->written_until };

	for (size_t i = 0; i < count; i++)
		words[i + 1] = arguments[i];
	put_record(timeline->text,
		   RECORD_EVENT | kind << 16 | count << 20 | (slot + 1) << 24 | name << 48, words,
		   count + 1);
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
		put_event(timeline, stack, EVENT_INSTANT, STRING_SCRATCH, instant->time, NULL, 0);
	}
	thread->instants.count = thread->instants_written = 0;
}

static uint64_t shared_string(struct timeline *timeline, enum label label, const char *text)
{
	struct index_map *numbers = &timeline->string_numbers[label];
	uint32_t number = index_map_get(numbers, (uintptr_t)text);

	if (number == NO_INDEX &&
	    !index_map_put(numbers, (uintptr_t)text, number = (uint32_t)numbers->count))
		timeline->sink.stacks.out_of_memory = true;

	uint64_t slot = number % SHARED_STRINGS;
	uint64_t index = FIRST_SHARED_STRING + label * (uint64_t)SHARED_STRINGS + slot;

	if (timeline->strings[label][slot] != text)
		put_string(timeline->text, index, text);
	timeline->strings[label][slot] = text;
	return index;
}

static void put_edge(struct timeline *timeline, const struct call_stack *stack, uint64_t kind,
		     const struct open_slice *slice, uint64_t time)
{
	uint64_t arguments[LABELS], count = 0;

	put_instants(timeline, stack, time);
	for (enum label label = LABEL_NAME + 1; kind == EVENT_BEGIN && label < LABELS; label++)
		if (slice->labels[label])
			arguments[count++] =
				ARGUMENT_STRING | 1 << 4 | (FIRST_LABEL_STRING + label) << 16 |
				shared_string(timeline, label, slice->labels[label]) << 32;
	put_event(timeline, stack, kind,
		  shared_string(timeline, LABEL_NAME, slice->labels[LABEL_NAME]), time, arguments,
		  count);
}

/* Without time, an instruction counts as a nanosecond. A slice ends with the flow that is shown. */
static uint64_t now_of(const struct timeline *timeline, const struct call_stack *stack)
{
	const struct meters *now = stack->is_hidden ? &stack->hidden_since : &stack->now;

	return timeline->has_time ? now->time : now->instructions;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct timeline *timeline = (struct timeline *)listener;
	struct thread_line *thread = thread_state(stack, sizeof *thread);
	struct call_stacks *stacks = &timeline->sink.stacks;
	const struct function *function = frame->function;
	struct open_slice slice = { now_of(timeline, stack), { "[deeper]" } };

	if (!thread || stack->depth >= DEEPEST)
		return thread;
	if (stack->depth + 1 < DEEPEST) {
		struct code_name start =
			frame->address
				? find_code_name(&stacks->finder, &stack->view, frame->address)
				: (struct code_name){ 0 };

		slice.labels[LABEL_NAME] = function->short_name;
		slice.labels[LABEL_SOURCE] = start.is_source ? start.text : NULL;
		slice.labels[LABEL_CALL_SITE] = frame_call_site(stacks, stack, frame);
		slice.labels[LABEL_LIBRARY] = function->dso ? function->dso->file->name : NULL;
	}
	/* A stub was passed over. */
	if (!frame->is_late && !frame->is_resumed)
		slice.start = timeline->has_time ? frame->entry.time : frame->entry.instructions;
	return vec_push(&thread->slices, slice);
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	struct timeline *timeline = (struct timeline *)listener;
	struct thread_line *thread = stack->user;
	uint64_t now = now_of(timeline, stack);

	(void)frame, (void)fate;
	if (stack->depth >= DEEPEST)
		return true;

	const struct open_slice *slices = thread->slices.items, *last = vec_last(&thread->slices);

	if (now - last->start >= timeline->sink.export->output->min_duration) {
		for (; thread->begun < thread->slices.count; thread->begun++)
			put_edge(timeline, stack, EVENT_BEGIN, &slices[thread->begun],
				 slices[thread->begun].start);
		put_edge(timeline, stack, EVENT_END, last, now);
		timeline->has_calls = true;
	}
	thread->slices.count--;
	thread->begun = MIN(thread->begun, thread->slices.count);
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

	struct call_stack *stack = call_stack_of(&sink->stacks, span->context);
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
	timeline->sink = (struct stack_sink){ .listener = { .enter = enter, .leave = leave },
					      .take_event = add_instant,
					      .export = export,
					      .folds_stubs = true };
	timeline->text = export->text;
	/* A viewer would take ticks for nanoseconds. */
	timeline->has_time =
		export->capture->split.has_time && !split_counts_ticks(&export->capture->split);
	put_record(export->text, MAGIC, NULL, 0);
	put_record(export->text, RECORD_INIT, &(uint64_t){ NANOSECONDS }, 1);
	put_string(export->text, STRING_PROCESS, "process");
	put_string(export->text, FIRST_LABEL_STRING + LABEL_SOURCE, "source");
	put_string(export->text, FIRST_LABEL_STRING + LABEL_CALL_SITE, "call_site");
	put_string(export->text, FIRST_LABEL_STRING + LABEL_LIBRARY, "library");

	struct auxflow_summary *summary = follow_calls(&timeline->sink, error);

	vec_foreach (stack, &timeline->sink.stacks.stacks) {
		struct thread_line *thread = (*stack)->user;

		if (!thread)
			continue;
		if (summary)
			put_instants(timeline, *stack, UINT64_MAX);
		vec_free(&thread->instants);
		vec_free(&thread->slices);
		free(thread);
	}
	call_stacks_deinit(&timeline->sink.stacks);
	for (enum label label = 0; label < LABELS; label++)
		index_map_free(&timeline->string_numbers[label]);

	bool is_empty = summary && summary->instructions && export->output->min_duration &&
			!timeline->has_calls;

	free(timeline);
	return summary_if(summary, !is_empty || fail(error, AUXFLOW_ERROR_UNSUPPORTED,
						     "%s: no call took as long as --min-duration; "
						     "choose a shorter one, with 'auxflow latency'",
						     export->capture->recorded.name));
}
