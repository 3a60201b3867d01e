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

/* What all calls from one place to one function have in common. */
struct caption {
	const struct function *function;
	uint64_t address, call_site, view_key;
	const char *labels[LABELS]; /* NULL for those that it lacks */
	uint32_t numbers[LABELS];   /* see `string_numbers`; NO_INDEX until it is written */
};

struct open_slice {
	uint64_t start;
	uint32_t caption;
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
	VEC(struct caption) captions;
	struct index_map caption_index;
};

ALWAYS_INLINE void put_record(struct text_out *text, uint64_t header, const uint64_t *words,
			      size_t count)
{
	char *out = text_room(text, (count + 1) * sizeof header);

	if (!out)
		return;
	out = mempcpy(out, &(uint64_t){ htole64(header | (count + 1) << 4) }, sizeof header);
	for (size_t i = 0; i < count; i++)
		out = mempcpy(out, &(uint64_t){ htole64(words[i]) }, sizeof header);
	text_took(text, out);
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

/* The first of the @words is the time, and the others are arguments. */
ALWAYS_INLINE void put_event(struct timeline *timeline, const struct call_stack *stack,
			     uint64_t kind, uint64_t name, uint64_t *words, uint64_t count)
{
	const struct context *context = &stack->context;
	struct thread_line *thread = stack->user;
	uint64_t slot = shown_id(context, context->tid) % THREAD_SLOTS;
	uint64_t ids[] = { shown_id(context, context->pid), shown_id(context, context->tid) };

	if (timeline->threads[slot] != stack)
		put_record(timeline->text, RECORD_THREAD | (slot + 1) << 16, ids, 2);
	timeline->threads[slot] = stack;
	words[0] = thread->written_until = MAX(thread->written_until, words[0]);
	put_record(timeline->text,
		   RECORD_EVENT | kind << 16 | (count - 1) << 20 | (slot + 1) << 24 | name << 48,
		   words, count);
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
		put_event(timeline, stack, EVENT_INSTANT, STRING_SCRATCH,
			  &(uint64_t){ instant->time }, 1);
	}
	thread->instants.count = thread->instants_written = 0;
}

static uint64_t string_index(enum label label, uint32_t number)
{
	return FIRST_SHARED_STRING + label * (uint64_t)SHARED_STRINGS + number % SHARED_STRINGS;
}

static NOINLINE void share_string(struct timeline *timeline, struct caption *caption,
				  enum label label)
{
	struct index_map *numbers = &timeline->string_numbers[label];
	const char *text = caption->labels[label];
	uint32_t *number = &caption->numbers[label];

	if (*number == NO_INDEX &&
	    (*number = index_map_get(numbers, (uintptr_t)text)) == NO_INDEX &&
	    !index_map_put(numbers, (uintptr_t)text, *number = (uint32_t)numbers->count))
		timeline->sink.stacks.out_of_memory = true;

	const char **entry = &timeline->strings[label][*number % SHARED_STRINGS];

	if (*entry != text)
		put_string(timeline->text, string_index(label, *number), text);
	*entry = text;
}

ALWAYS_INLINE uint64_t shared_string(struct timeline *timeline, struct caption *caption,
				     enum label label)
{
	/* Only a full table loses its strings. */
	if (unlikely(caption->numbers[label] == NO_INDEX ||
		     timeline->string_numbers[label].count > SHARED_STRINGS))
		share_string(timeline, caption, label);
	return string_index(label, caption->numbers[label]);
}

ALWAYS_INLINE void put_edge(struct timeline *timeline, const struct call_stack *stack,
			    const uint64_t kind, const struct open_slice *slice, uint64_t time)
{
	const struct thread_line *thread = stack->user;
	struct caption *caption = &timeline->captions.items[slice->caption];
	uint64_t words[LABELS] = { time }, count = 1;

	if (unlikely(thread->instants.count))
		put_instants(timeline, stack, time);
	for (enum label label = LABEL_NAME + 1; kind == EVENT_BEGIN && label < LABELS; label++)
		if (caption->labels[label])
			words[count++] = ARGUMENT_STRING | 1 << 4 |
					 (FIRST_LABEL_STRING + label) << 16 |
					 shared_string(timeline, caption, label) << 32;
	put_event(timeline, stack, kind, shared_string(timeline, caption, LABEL_NAME), words,
		  count);
}

static NOINLINE const struct caption *add_caption(struct timeline *timeline,
						  const struct call_stack *stack,
						  const struct call_frame *frame,
						  struct caption caption, uint64_t key)
{
	struct call_stacks *stacks = &timeline->sink.stacks;
	const struct function *function = caption.function;
	struct code_name start =
		caption.address ? find_code_name(&stacks->finder, &stack->view, caption.address)
				: (struct code_name){ 0 };

	memset(caption.numbers, 0xff, sizeof caption.numbers);
	caption.labels[LABEL_NAME] = function ? function->short_name : "[deeper]";
	if (function) {
		caption.labels[LABEL_SOURCE] = start.is_source ? start.text : NULL;
		caption.labels[LABEL_CALL_SITE] = frame_call_site(stacks, stack, frame);
		caption.labels[LABEL_LIBRARY] = function->dso ? function->dso->file->name : NULL;
	}
	return vec_add(&timeline->captions, &timeline->caption_index, key, caption);
}

static const struct caption *caption_of(struct timeline *timeline, const struct call_stack *stack,
					const struct call_frame *frame)
{
	const struct function *function = stack->depth + 1 < DEEPEST ? frame->function : NULL;
	uint64_t address = function ? frame->address : 0, view_key = stack->view.shared_key;
	uint64_t call_site = !function                        ? 0
			     : function->role == ROLE_INLINED ? (uintptr_t)frame->at.inlined
							      : frame->call_site;
	uint64_t key = hash_mix(hash_mix(address + view_key) + call_site) + (uintptr_t)function;
	const struct caption *known;

	for (; (known = vec_find(&timeline->captions, &timeline->caption_index, key)); key++)
		if (likely(known->function == function && known->address == address &&
			   known->call_site == call_site && known->view_key == view_key))
			return known;
	return add_caption(timeline, stack, frame,
			   (struct caption){ .function = function,
					     .address = address,
					     .call_site = call_site,
					     .view_key = view_key },
			   key);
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
	uint64_t start = now_of(timeline, stack);

	if (!thread || stack->depth >= DEEPEST)
		return thread;
	/* A stub was passed over. */
	if (!frame->is_late && !frame->is_resumed)
		start = timeline->has_time ? frame->entry.time : frame->entry.instructions;

	const struct caption *caption = caption_of(timeline, stack, frame);

	return caption && vec_push(&thread->slices,
				   (struct open_slice){
					   start, (uint32_t)(caption - timeline->captions.items) });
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
	vec_free(&timeline->captions);
	index_map_free(&timeline->caption_index);

	bool is_empty = summary && summary->instructions && export->output->min_duration &&
			!timeline->has_calls;

	free(timeline);
	return summary_if(summary, !is_empty || fail(error, AUXFLOW_ERROR_UNSUPPORTED,
						     "%s: no call took as long as --min-duration; "
						     "choose a shorter one, with 'auxflow latency'",
						     export->capture->recorded.name));
}
