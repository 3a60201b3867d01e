#include "formats/write/stacks/choices.h"

#include "formats/write/stacks/call_numbers.h"
#include "formats/write/stacks/runtime.h"

#define TAIL_CALL (UINT64_C(1) << 63) /* means a jump that is no choice of its own */

/* What is known of an open frame. The frame's `user` holds `call` only for the outermost. */
struct open_frame {
	uint32_t call; /* its index plus 1; 0 if the frame and its callees do not count */
	uint32_t function;
	uint32_t depth; /* under the outermost of its call */
	uint64_t number;
	uint8_t deepest_layer; /* that counts in this call */
	bool makes_choices, hides_callees, is_root, in_kernel;
	uint64_t digest, choices; /* of the call, when the frame was entered */
};

struct chooser {
	VEC(struct open_frame) frames;
	struct open_frame jumper; /* the one that has just made a tail call */
	bool has_jumped;
	uint64_t ip; /* of the last step that was looked at */
	uint32_t node;
	uint64_t counted; /* instructions that have gone to a function */
	uint32_t awaited; /* see resume_call() */
	uint64_t gaps;    /* before its first call */
	bool has_called;
};

/* The last call of a chosen function where it is inlined. */
struct inlined_root {
	uint64_t serial, address, number;
	uint32_t call;
};

size_t lasting_name_length(const char *name)
{
	static const char *const suffixes[] = { ".isra.", ".constprop.", ".lto_priv.",
						".llvm.", ".__uniq.",    "@plt" };
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++) {
		const char *suffix = strstr(name, suffixes[i]);

		length = suffix ? MIN(length, (size_t)(suffix - name)) : length;
	}
	return length;
}

/* ---- Facts about the code ---- */

/* Make @index an item of @vec, whose new ones are all zero. */
#define reach_index(vec, index)                                                                   \
	((index) < (vec)->count || (vec_reserve(vec, (index) + 1 - (vec)->count) &&               \
				    (memset((vec)->items + (vec)->count, 0,                       \
					    ((index) + 1 - (vec)->count) * sizeof *(vec)->items), \
				     (vec)->count = (index) + 1)))

static NOINLINE struct function_facts *learn_facts(struct choices *choices,
						   const struct function *function)
{
	if (!reach_index(&choices->functions, (size_t)function->index))
		return NULL;

	struct function_facts *facts = &choices->functions.items[function->index];

	/* A function without a name is known by its size, as the next build moves it. */
	*facts = (struct function_facts){
		.function = function,
		.meaning = function->linkage_name
				   ? hash_bytes(function->name, lasting_name_length(function->name))
			   : function->symbol ? function->symbol->size
					      : 0,
		.layer = (uint8_t)layer_of(function),
		.grows_stack = !strncmp(function->name, "runtime.morestack", 17)
	};
	return facts;
}

ALWAYS_INLINE const struct function_facts *facts_of(struct choices *choices,
						    const struct function *function)
{
	return likely(function->index < choices->functions.count &&
		      choices->functions.items[function->index].function)
		       ? &choices->functions.items[function->index]
		       : learn_facts(choices, function);
}

struct function_place place_in_function(struct choices *choices, const struct view *view,
					uint64_t address)
{
	struct function_finder *finder = &choices->sink.stacks.finder;
	struct location location = view_locate(view, finder->store, address);
	struct function_place place = { .offset = location.link_address -
						  (location.symbol ? location.symbol->address : 0),
					.has_lines = location.symbol };

	for (int sign = 1; sign >= -1 && place.has_lines; sign -= 2) {
		choices->frames.count = 0;
		if (!add_source_frames(&choices->frames, finder, &choices->paths, view,
				       sign > 0 ? address : address - place.offset)) {
			choices->out_of_memory = true;
			return place;
		}
		place.has_lines = vec_last(&choices->frames)->line > 0;
		place.lines += sign * vec_last(&choices->frames)->line;
	}
	return place;
}

/* The line tells the cases of a switch apart in any build, but not those of an inlined one. */
static uint64_t meaning_of_target(struct choices *choices, const struct view *view,
				  uint64_t address)
{
	if (find_site(&choices->sink.stacks.finder, view, address).is_entry)
		return TAIL_CALL;

	struct function_place place = place_in_function(choices, view, address);
	struct location location = view_locate(view, choices->sink.stacks.finder.store, address);
	bool is_inlined = place.has_lines &&
			  source_inlined_at(choices->sink.stacks.finder.store, location.dso->image,
					    location.link_address, &(uint64_t){ 0 });

	return place.has_lines && !is_inlined ? (uint64_t)place.lines : place.offset;
}

static uint64_t last_branch(const struct choices *choices, const struct chooser *thread)
{
	const struct node *node = &choices->reader.graph->nodes[thread->node];

	return thread->ip + node->size - node->last_size;
}

/* ---- Choices ---- */

uint64_t chunk_digest(const struct choices *choices, struct chunk_request chunk)
{
	return choices->digests.items[pair_find(&choices->digest_index, chunk.call, chunk.chunk)];
}

static NOINLINE void end_chunk(struct choices *choices, size_t index)
{
	const struct chosen_call *call = &choices->calls.items[index];
	uint64_t *digest = vec_of_pair(&choices->digests, &choices->digest_index, index,
				       call->choices / CHUNK_CHOICES - 1, 0);

	if (digest)
		*digest = call->digest;
	choices->out_of_memory |= !digest;
}

static NOINLINE void keep_choice(struct choices *choices, const struct call_stack *stack,
				 const struct open_frame *frame, struct choice choice)
{
	uint64_t made = choices->calls.items[frame->call - 1].choices;

	/* Go can take the last choices back, so it takes a few more to be sure. */
	choices->has_chunk |= made > (choices->request->chunk + 1) * CHUNK_CHOICES + 16;
	if (made / CHUNK_CHOICES != choices->request->chunk)
		return;
	choice.address = choice.address ?: last_branch(choices, stack->user);
	choice.view = stack->view;
	choice.number = frame->number;
	choice.time = stack->now.time;
	choices->chunk.count = made % CHUNK_CHOICES;
	choices->out_of_memory |= !vec_push(&choices->chunk, choice);
}

ALWAYS_INLINE uint64_t next_digest(uint64_t digest, uint64_t meaning)
{
	return hash_mix((digest ^ digest >> 29) + meaning + 1);
}

ALWAYS_INLINE bool is_requested(const struct choices *choices, const struct open_frame *frame)
{
	return unlikely(choices->request) && choices->request->call == frame->call - 1;
}

/* Without an address, the @choice is made at the last branch. */
ALWAYS_INLINE void choose(struct choices *choices, const struct call_stack *stack,
			  const struct open_frame *frame, struct choice choice)
{
	struct chosen_call *call = &choices->calls.items[frame->call - 1];
	uint64_t meaning = choice.meaning << 3 | choice.kind;

	if (unlikely(stack->now.gaps != ((const struct chooser *)stack->user)->gaps))
		call->has_gap = true;
	if (unlikely(call->has_gap))
		return;
	if (is_requested(choices, frame))
		keep_choice(choices, stack, frame,
			    (struct choice){ meaning, choice.kind, choice.is_new, choice.address,
					     choice.to, .callee = choice.callee });
	call->digest = next_digest(call->digest, meaning);
	if (unlikely(++call->choices % CHUNK_CHOICES == 0))
		end_chunk(choices, frame->call - 1);
}

ALWAYS_INLINE enum choice_kind way_of(const struct run_step *step)
{
	return step->kind == AUXFLOW_KIND_NONE ? CHOICE_NOT_TAKEN : CHOICE_TAKEN;
}

static bool is_new_node(struct choices *choices, const struct open_frame *frame, uint32_t node)
{
	if (!reach_index(&choices->first_calls, (size_t)node))
		return choices->out_of_memory = true;

	uint32_t *first = &choices->first_calls.items[node];

	return (*first = *first ?: frame->call) == frame->call;
}

static NOINLINE void take_step(struct choices *choices, const struct call_stack *stack,
			       struct chooser *thread, const struct run_step *step)
{
	const struct open_frame *frame = vec_last(&thread->frames);
	uint64_t to = run_target(&choices->reader, step);
	struct choice choice = { .kind = way_of(step) };

	thread->ip = step->ip;
	thread->node = step->node;
	if (unlikely(choices->request)) {
		choice.is_new = is_new_node(choices, frame, step->node);
		choice.to = to ?: step->ip + choices->reader.graph->nodes[step->node].size;
	}
	if (step->jumps_indirectly && to) {
		const uint64_t *meaning =
			vec_of_pair(&choices->targets, &choices->target_index, stack->view.key, to,
				    meaning_of_target(choices, &stack->view, to));

		choices->out_of_memory |= !meaning;
		if (meaning && *meaning != TAIL_CALL) {
			choice.kind = CHOICE_JUMP;
			choice.meaning = *meaning;
		}
	}
	if (choice.kind == CHOICE_JUMP || step->is_conditional)
		choose(choices, stack, frame, choice);
}

/* As take_step(), for the usual steps that follow in the path, and with no branch to guess. */
ALWAYS_INLINE void digest_steps(struct run_reader *reader, struct chosen_call *call, uint64_t until)
{
	const struct run_step *step = reader->step, *end = reader->last_step;
	uint64_t digest = call->digest, made = call->choices, read = reader->read;

	if (made % CHUNK_CHOICES + MAX_GROUP_STEPS >= CHUNK_CHOICES)
		return;
	for (; step < end && read + step->instructions <= until && !step->jumps_indirectly;
	     step++) {
		digest ^= (digest ^ next_digest(digest, way_of(step))) &
			  -(uint64_t)step->is_conditional;
		made += step->is_conditional;
		read += step->instructions;
	}
	call->digest = digest;
	call->choices = made;
	reader->step = step;
	reader->step_start = reader->read = read;
}

static void take_steps(struct choices *choices, const struct call_stack *stack,
		       struct chooser *thread, uint64_t until)
{
	struct chosen_call *call = &choices->calls.items[vec_last(&thread->frames)->call - 1];
	struct run_reader *reader = &choices->reader;
	bool is_usual = !choices->request && !call->has_gap && stack->now.gaps == thread->gaps;
	struct run run;

	while (reader->read < until) {
		if (reader->step == reader->last_step && !run_reader_next_path(reader))
			return;
		if (likely(is_usual && reader->step_start == reader->read))
			digest_steps(reader, call, until);
		if (reader->step != reader->last_step && read_run(reader, until, &run) &&
		    run.first + run.count == run.step->instructions)
			take_step(choices, stack, thread, run.step);
	}
}

/* All that has run since the stack last changed belongs to its last frame, but for @spared
 * instructions. */
ALWAYS_INLINE void catch_up(struct choices *choices, const struct call_stack *stack,
			    struct chooser *thread, uint64_t spared)
{
	const struct open_frame *frame = thread->frames.count ? vec_last(&thread->frames) : NULL;
	uint64_t shown = MAX(shown_meters(stack).instructions - spared, thread->counted);

	if (frame)
		choices->functions.items[frame->function].instructions += shown - thread->counted;
	thread->counted = shown;
	if (stack != choices->reader.stack)
		return;
	if (frame && frame->call && stack->is_hidden)
		choices->calls.items[frame->call - 1].has_gap = true;
	if (frame && frame->makes_choices && !stack->is_hidden)
		take_steps(choices, stack, thread, stack->now.instructions - spared);
	skip_runs(&choices->reader, stack->now.instructions - spared);
}

/* ---- Frames ---- */

/*
 * Coroutines that wait in one place are told apart only as they return, and what they ran until
 * then is not shown. The call goes on if that was all in the runtime: if all frames above come
 * back.
 */
static uint32_t resume_call(struct choices *choices, struct chooser *thread,
			    const struct call_frame *frame)
{
	struct chosen_call *call = frame->user ? &choices->calls.items[frame->user - 1] : NULL;

	if (!call || (frame->is_caller && (frame->is_mixed || call->has_gap || !call->waits_under)))
		return 0;
	if (frame->is_caller) {
		thread->awaited = call->waits_under;
		call->has_gap = true;
	}
	call->waits_under = 0;
	return frame->user;
}

/* The number of the call that a chosen @frame belongs to, and for an outermost one its `call`. */
static bool number_call(struct choices *choices, const struct call_stack *stack,
			const struct call_frame *frame, struct open_frame *open)
{
	struct chooser *thread = stack->user;
	struct inlined_root *last = NULL;

	if (frame->function->role == ROLE_INLINED) {
		last = vec_of_pair(&choices->roots, &choices->root_index, (uintptr_t)stack,
				   (uintptr_t)frame->at.inlined, (struct inlined_root){ 0 });
		if (!last)
			return false;
		if (stay_goes_on(frame, last->serial, last->address)) {
			last->address = MAX(last->address, frame->address);
			open->number = last->number;
			open->call = open->is_root ? last->call : open->call;
			return true;
		}
	}
	if (frame_entry_is_shown(frame))
		open->number = ++choices->numbered;
	if (open->is_root && frame->is_resumed && !last) {
		open->call = resume_call(choices, thread, frame);
		open->number = open->call ? choices->calls.items[open->call - 1].number : 0;
	} else if (open->is_root && frame_entry_is_shown(frame) &&
		   (!thread->has_called || thread->gaps == stack->now.gaps)) {
		if (choices->calls.count == UINT32_MAX - 1 ||
		    !vec_push(&choices->calls, (struct chosen_call){ .number = open->number,
								     .tid = stack->context.tid }))
			return false;
		open->call = (uint32_t)choices->calls.count;
		thread->has_called = true;
		thread->gaps = stack->now.gaps;
	} else {
		choices->left_out += open->is_root && !frame->is_resumed;
	}
	if (last)
		*last = (struct inlined_root){ frame->serial, frame->address, open->number,
					       open->is_root ? open->call : 0 };
	return true;
}

/* What @frame has from the one that it runs under or takes the place of. */
ALWAYS_INLINE void inherit(struct choices *choices, const struct call_stack *stack,
			   const struct call_frame *frame, const struct open_frame *from,
			   const struct function_facts *facts, struct open_frame *open)
{
	struct chosen_call *call = &choices->calls.items[from->call - 1];
	const struct function *function = frame->function;
	bool interrupts = frame->origin == ORIGIN_KERNEL || frame->origin == ORIGIN_SIGNAL ||
			  (frame->is_resumed && frame->first_origin == ORIGIN_SIGNAL) ||
			  function->in_kernel != from->in_kernel;

	if (interrupts)
		return;
	if (function->role == ROLE_INLINED) {
		*open = *from;
		return;
	}
	/* One by one, as they were stored: a wider load would wait for that. */
	open->call = from->call;
	open->number = from->number;
	open->deepest_layer = from->deepest_layer;
	open->is_root = from->is_root;
	open->in_kernel = from->in_kernel;
	if (facts->grows_stack && !frame->is_resumed) {
		/* The scheduler fails the check at a function's start, which then starts again. */
		call->digest = from->digest;
		call->choices = from->choices;
	} else if (from->makes_choices && !frame->is_resumed && !function->is_folded) {
		choose(choices, stack, from,
		       (struct choice){ .kind = CHOICE_CALL,
					.meaning = facts->meaning,
					.address = frame->call_site,
					.callee = function });
	}
	open->makes_choices = facts->layer <= open->deepest_layer && function->role != ROLE_STUB &&
			      !function->is_folded;
	open->hides_callees = facts->layer > MAX(open->deepest_layer, LAYER_C_LIBRARY);
	open->digest = call->digest;
	open->choices = call->choices;
}

/* The @frame is of the chosen function, or takes a call of it up again. */
static NOINLINE bool enter_chosen(struct choices *choices, const struct call_stack *stack,
				  struct call_frame *frame, struct open_frame *open,
				  uint32_t jumping_call)
{
	if (!open->call) {
		uint8_t layer = choices->functions.items[open->function].layer;

		open->is_root = true;
		open->in_kernel = frame->function->in_kernel;
		open->deepest_layer = layer == LAYER_C_LIBRARY ? LAYER_SERVICE : layer;
	}
	if ((frame->function->is_chosen || !open->call) &&
	    !number_call(choices, stack, frame, open))
		return false;
	if (!open->is_root || !open->call || open->call == jumping_call)
		return true;

	struct chosen_call *call = &choices->calls.items[open->call - 1];

	if (!call->choices)
		choose(choices, stack, open,
		       (struct choice){ .kind = CHOICE_START, .address = frame->address });
	open->makes_choices = true;
	open->digest = call->digest;
	open->choices = call->choices;
	call->is_whole = false;
	frame->user = open->call;
	return true;
}

ALWAYS_INLINE bool goes_on_from_jump(const struct call_frame *frame)
{
	return frame->origin == ORIGIN_TAIL_CALL && !frame->is_resumed;
}

/* Open a frame, as far as that is the same inside and outside the chosen function. */
ALWAYS_INLINE bool push_frame(struct choices *choices, const struct call_stack *stack,
			      const struct call_frame *frame)
{
	struct chooser *thread = stack->user;
	const struct function *code =
		frame->function->role == ROLE_INLINED ? frame->at.code : frame->function;
	const struct function_facts *facts = facts_of(choices, code);

	if (!facts || !vec_reserve(&thread->frames, 1))
		return false;

	bool jumps = thread->has_jumped && goes_on_from_jump(frame);
	const struct open_frame *from = jumps                  ? &thread->jumper
					: thread->frames.count ? vec_last(&thread->frames)
							       : NULL;
	struct open_frame *open = &thread->frames.items[thread->frames.count];

	*open = (struct open_frame){ 0 };
	thread->has_jumped = false;
	if (from && from->call && (jumps || !from->hides_callees)) {
		inherit(choices, stack, frame, from, facts, open);
		open->is_root &= jumps;
		open->depth = open->call ? from->depth + !jumps : 0;
	}
	open->function = code->index;
	thread->frames.count++;
	return true;
}

ALWAYS_INLINE const struct open_frame *pop_frame(struct choices *choices,
						 const struct call_stack *stack,
						 enum frame_fate fate, bool is_inlined)
{
	struct chooser *thread = stack->user;

	catch_up(choices, stack, thread, 0);

	const struct open_frame *open = &thread->frames.items[--thread->frames.count];

	if ((thread->has_jumped = fate == FATE_TAIL_CALL))
		thread->jumper = *open;
	if (fate == FATE_RETURNED && open->makes_choices && !is_inlined && !stack->is_hidden)
		choose(choices, stack, open, (struct choice){ .kind = CHOICE_RETURN });
	return open;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct choices *choices = (struct choices *)listener;
	struct chooser *thread = thread_state(stack, sizeof *thread);

	if (!thread)
		return false;

	uint32_t jumping_call =
		thread->has_jumped && goes_on_from_jump(frame) ? thread->jumper.call : 0;

	/* A thunk's instructions are its target's. */
	catch_up(choices, stack, thread,
		 frame->is_late || frame->is_resumed || !stack->depth
			 ? 0
			 : stack->now.instructions - frame->entry.instructions);
	if (!push_frame(choices, stack, frame))
		return false;

	struct open_frame *open = vec_last(&thread->frames);

	if ((frame->function->is_chosen || (!open->call && frame->is_resumed && frame->user)) &&
	    !enter_chosen(choices, stack, frame, open, jumping_call))
		return false;
	if (unlikely(thread->awaited) && frame->is_caller && open->call &&
	    open->depth + 1 == thread->awaited) {
		choices->calls.items[open->call - 1].has_gap = false;
		thread->awaited = 0;
	}
	return !choices->out_of_memory;
}

/* None of them is of the chosen function. */
static bool take_calls(struct call_listener *listener, struct call_stack *stack,
		       const struct plain_call *first, const struct plain_call *end)
{
	struct choices *choices = (struct choices *)listener;
	struct chooser *thread = stack->user;
	const struct plain_call *open[MAX_PLAIN_CALLS];
	size_t depth = 0;

	for (const struct plain_call *call = first;; call++) {
		while (depth && (call == end || open[depth - 1]->depth >= call->depth)) {
			const struct plain_call *last = open[--depth];

			stack->now.instructions = last->exit.instructions;
			pop_frame(choices, stack,
				  last->is_replaced ? FATE_TAIL_CALL : FATE_RETURNED,
				  last->origin == ORIGIN_INLINED);
		}
		if (call == end)
			return !choices->out_of_memory;
		open[depth++] = call;
		stack->now.instructions = call->entry.instructions;
		catch_up(choices, stack, thread, 0);
		if (!push_frame(
			    choices, stack,
			    &(struct call_frame){
				    .function = call->function,
				    .at.code = choices->functions
						       .items[vec_last(&thread->frames)->function]
						       .function,
				    .origin = call->origin }))
			return false;
	}
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	struct choices *choices = (struct choices *)listener;
	struct chooser *thread = stack->user;
	bool is_inlined = frame->function->role == ROLE_INLINED;
	const struct open_frame *open = pop_frame(choices, stack, fate, is_inlined);

	thread->awaited = 0;
	if (!open->call || stack->is_hidden)
		return true;
	choices->has_mixed_calls |= open->is_root && frame->is_mixed;
	if (fate == FATE_SUSPENDED && open->hides_callees && !is_inlined)
		choices->calls.items[open->call - 1].waits_under = open->depth;
	if (open->is_root && (fate == FATE_RETURNED || fate == FATE_UNWOUND)) {
		struct chosen_call *call = &choices->calls.items[open->call - 1];

		call->is_whole =
			!call->has_gap && !frame->is_mixed && stack->now.gaps == thread->gaps;
		choices->has_chunk |=
			choices->request && choices->request->call == open->call - 1 && !is_inlined;
	}
	return !choices->out_of_memory;
}

/* ---- The pass ---- */

/* A call in which its thread ends is as whole as it will get. */
static void end_thread(struct choices *choices, const struct call_stack *stack)
{
	const struct chooser *thread = stack->user;
	const struct thread *known =
		history_thread(&choices->export.capture->history, stack->context.tid);

	bool has_ended =
		known && known->exited && !choices->export.options->time_end && !stack->is_hidden;

	choices->may_lack_calls |= stack->now.gaps || stack->hidden.instructions ||
				   (thread && thread->has_called && !has_ended);
	if (!thread || !has_ended || stack->now.gaps != thread->gaps)
		return;
	for (size_t i = thread->frames.count; i--;) {
		const struct open_frame *open = &thread->frames.items[i];

		if (!open->call || choices->calls.items[open->call - 1].is_whole)
			continue;
		choose(choices, stack, open,
		       (struct choice){ .kind = CHOICE_EXIT,
					.address =
						open->makes_choices && i + 1 == thread->frames.count
							? stack->expected
							: 0 });
		choices->calls.items[open->call - 1].is_whole =
			!choices->calls.items[open->call - 1].has_gap;
	}
}

static bool end_flow(struct choices *choices)
{
	if (choices->reader.stack->user)
		catch_up(choices, choices->reader.stack, choices->reader.stack->user, 0);
	return !(choices->out_of_memory | choices->reader.out_of_memory);
}

static bool take_flow(struct stack_sink *sink, struct flow_range flow)
{
	struct choices *choices = (struct choices *)sink;

	return run_reader_take(&choices->reader, &sink->stacks, flow) && end_flow(choices);
}

static bool take(struct stack_sink *sink, const struct span_view *span, struct auxflow_error *error)
{
	struct choices *choices = (struct choices *)sink;

	if (choices->has_chunk)
		return fail(error, AUXFLOW_ERROR_STOPPED, "the rest is not needed");
	if (span && span->type == SPAN_FLOW)
		return (run_reader_begin(&choices->reader, &sink->stacks, span->context,
					 span->steps) &&
			call_stacks_take(&sink->stacks, span) && end_flow(choices)) ||
		       fail_memory(error);
	if (span && !call_stacks_take(&sink->stacks, span))
		return fail_memory(error);
	for (size_t i = 0; !span && i < sink->stacks.stacks.count; i++)
		end_thread(choices, sink->stacks.stacks.items[i]);
	return !choices->out_of_memory || fail_memory(error);
}

static struct auxflow_summary *follow(struct choices *choices, const struct export *export,
				      const struct chunk_request *request,
				      struct auxflow_error *error)
{
	*choices = (struct choices){
		.sink = { .listener = { .enter = enter,
					.leave = leave,
					.take_calls = take_calls,
					.takes_chosen_calls = true },
			  .take = take,
			  .take_flow = request ? NULL : take_flow, /* which would blur times */
			  .export = &choices->export },
		.export = *export,
		.request = request
	};
	return run_reader_init(&choices->reader, &export->capture->history.store->graph) ||
			       fail_memory(error)
		       ? follow_calls(&choices->sink, error)
		       : NULL;
}

struct auxflow_summary *digest_choices(struct choices *choices, const struct export *export,
				       struct auxflow_error *error)
{
	return follow(choices, export, NULL, error);
}

bool list_choices(struct choices *choices, const struct export *export,
		  const struct chunk_request *request, struct auxflow_error *error)
{
	struct auxflow_summary *summary = follow(choices, export, request, error);
	bool listed = summary || (choices->has_chunk && error->status == AUXFLOW_ERROR_STOPPED);

	summary_if(summary, false);
	if (listed && request->call < choices->calls.count) {
		uint64_t made = choices->calls.items[request->call].choices;

		choices->chunk.count =
			MIN(choices->chunk.count, made - MIN(made, request->chunk * CHUNK_CHOICES));
	}
	return listed;
}

void choices_deinit(struct choices *choices)
{
	vec_foreach (stack, &choices->sink.stacks.stacks) {
		struct chooser *thread = (*stack)->user;

		if (thread)
			vec_free(&thread->frames);
		free(thread);
	}
	call_stacks_deinit(&choices->sink.stacks);
	run_reader_deinit(&choices->reader);
	string_pool_deinit(&choices->paths);
	vec_free(&choices->calls);
	vec_free(&choices->digests);
	vec_free(&choices->functions);
	vec_free(&choices->first_calls);
	vec_free(&choices->targets);
	vec_free(&choices->roots);
	vec_free(&choices->frames);
	vec_free(&choices->chunk);
	pair_index_free(&choices->digest_index);
	pair_index_free(&choices->target_index);
	pair_index_free(&choices->root_index);
}
