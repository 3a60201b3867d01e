#include "formats/write/stacks/call_lengths.h"

enum {
	MOST_TAIL_CALLS = 1 << 16 /* in a row; the later ones are left out */
};

/* What a function's calls in one thread have added to its totals. */
struct share {
	uint64_t total, off_cpu;
};

/* A frame's `user` is its own, or else the last of those that led to it by tail calls. */
struct open_call {
	uint64_t serial, start, first_instruction;
	struct meters used; /* until the next of its chain began */
	struct share
		before; /* the share at its start; while suspended, what has been added since */
	uint32_t function, share;
	uint32_t earlier; /* the call that jumped to it, or the next free one; or 0 */
	uint32_t chain;   /* how many there are with those */
	bool is_whole, is_suspended;
};

/* An inlined call that may go on: compilers mix its instructions with those around it. */
struct inlined_stays {
	struct call_example call;
	uint64_t address; /* at which the last stay began */
	uint32_t function;
	bool is_whole;
};

static struct open_call *open_at(struct call_lengths *lengths, uint32_t number)
{
	return &lengths->open.items[number - 1];
}

static bool note_clock(struct call_lengths *lengths, struct call_stack *stack)
{
	struct clock_reading {
		uint64_t time, breaks;
	} *last = thread_state(stack, sizeof *last);

	if (last && unlikely(last->time != stack->now.time) && !stack->is_hidden) {
		uint64_t breaks = stack->now.off_cpu + stack->now.gaps + stack->hidden.time;

		if (last->time && last->breaks == breaks)
			pair_counts_add(&lengths->values, CLOCK_STEPS, stack->now.time - last->time,
					1);
		*last = (struct clock_reading){ stack->now.time, breaks };
	}
	return last;
}

/* ---- Beginning ---- */

static NOINLINE bool find_share(struct call_lengths *lengths, struct function_calls *calls,
				const struct call_stack *stack)
{
	const struct share *share =
		vec_find_or_add(&lengths->shares, &lengths->share_index,
				hash_mix((uintptr_t)stack) + calls->key, (struct share){ 0 });

	calls->thread = stack;
	calls->share = share ? (uint32_t)(share - lengths->shares.items) : 0;
	return share;
}

static NOINLINE bool add_function(struct call_lengths *lengths, const struct function *function,
				  uint32_t index)
{
	while (lengths->functions.count <= index)
		if (!vec_push(&lengths->functions, (struct function_calls){ 0 }))
			return false;

	struct function_calls *calls = &lengths->functions.items[index];

	calls->has_several_names |=
		calls->function && strcmp(calls->function->name, function->name) != 0;
	calls->function = function;
	calls->key = CLOCK_STEPS + 1 + index * MEASURES;
	return true;
}

/* Between the share at a call's start and what has been added since, as it is suspended or resumed.
 */
static bool mirror_shares(struct call_lengths *lengths, const struct call_stack *stack,
			  uint32_t number)
{
	for (; number; number = open_at(lengths, number)->earlier) {
		struct open_call *call = open_at(lengths, number);
		struct function_calls *calls = &lengths->functions.items[call->function];

		if (calls->thread != stack && !find_share(lengths, calls, stack))
			return false;

		const struct share *now = &lengths->shares.items[call->share = calls->share];

		call->before = (struct share){ now->total - call->before.total,
					       now->off_cpu - call->before.off_cpu };
		call->is_suspended = !call->is_suspended;
	}
	return true;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct call_lengths *lengths = (struct call_lengths *)listener;
	const struct function *function = frame->function;
	uint32_t index = function->is_chosen ? 0 : function->index, number = lengths->first_free;

	if (!note_clock(lengths, stack))
		return false;
	if (unlikely(frame->is_resumed) && function->role != ROLE_INLINED)
		return !frame->user || !open_at(lengths, frame->user)->is_suspended ||
		       mirror_shares(lengths, stack, frame->user);
	if (lengths->sink.stacks.finder.options.chosen && !function->is_chosen)
		return true;
	if (unlikely(index >= lengths->functions.count ||
		     lengths->functions.items[index].function != function) &&
	    !add_function(lengths, function, index))
		return false;

	struct function_calls *calls = &lengths->functions.items[index];
	uint32_t chain = frame->user ? open_at(lengths, frame->user)->chain : 0;

	if (unlikely(chain == MOST_TAIL_CALLS)) {
		calls->left_out++;
		return true;
	}
	if (unlikely(calls->thread != stack) && !find_share(lengths, calls, stack))
		return false;
	if (likely(number))
		lengths->first_free = open_at(lengths, number)->earlier;
	else if (vec_reserve(&lengths->open, 1))
		number = (uint32_t)++lengths->open.count;
	else
		return false;
	*open_at(lengths, number) =
		(struct open_call){ .serial = frame->serial,
				    .start = frame->entry.time,
				    .first_instruction = frame->entry.instructions,
				    .before = lengths->shares.items[calls->share],
				    .function = index,
				    .share = calls->share,
				    .earlier = frame->user,
				    .chain = chain + 1,
				    .is_whole = true };
	frame->user = number;
	return true;
}

/* ---- Ending ---- */

static void flush_latest(struct call_lengths *lengths, struct function_calls *calls,
			 enum measure measure)
{
	struct repeated *latest = &calls->latest[measure];

	if (latest->count)
		pair_counts_add(&lengths->values, calls->key + measure, latest->value,
				latest->count);
	latest->count = 0;
}

ALWAYS_INLINE void count_value(struct call_lengths *lengths, struct function_calls *calls,
			       enum measure measure, uint64_t value)
{
	if (calls->latest[measure].value != value)
		flush_latest(lengths, calls, measure);
	calls->latest[measure].value = value;
	calls->latest[measure].count++;
}

ALWAYS_INLINE bool count_call(struct call_lengths *lengths, uint32_t function,
			      const struct call_example *call, bool is_whole)
{
	struct function_calls *calls = &lengths->functions.items[function];

	calls->left_out += !is_whole;
	if (!is_whole)
		return true;
	calls->calls++;
	count_value(lengths, calls, BY_INSTRUCTIONS, call->instructions);
	if (lengths->main == BY_TIME)
		count_value(lengths, calls, BY_TIME, call->nanoseconds);
	return !lengths->sink.stacks.finder.options.chosen ||
	       vec_find_or_add(&lengths->examples, &lengths->example_index,
			       lengths->main == BY_TIME ? call->nanoseconds : call->instructions,
			       *call);
}

/* Another call needs a loop around the last, so it begins at no higher address than that one did.
 */
static NOINLINE bool add_stay(struct call_lengths *lengths, const struct call_stack *stack,
			      const struct call_frame *frame, struct inlined_stays stay)
{
	uint64_t key = hash_mix((uintptr_t)stack) + (uintptr_t)frame->at.inlined;
	struct inlined_stays *last = vec_find(&lengths->stays, &lengths->stay_index, key);

	stay.call.is_inlined = true;
	if (!last)
		return vec_add(&lengths->stays, &lengths->stay_index, key, stay);
	if (last->call.serial != frame->serial ||
	    (stay.address <= last->address && !frame->is_resumed)) {
		bool counted = count_call(lengths, last->function, &last->call, last->is_whole);

		*last = stay;
		return counted;
	}
	last->address = MAX(last->address, stay.address);
	last->is_whole &= stay.is_whole;
	last->call.end = stay.call.end;
	last->call.last_instruction = stay.call.last_instruction;
	last->call.instructions += stay.call.instructions;
	last->call.nanoseconds += stay.call.nanoseconds;
	last->call.off_cpu += stay.call.off_cpu;
	return true;
}

/* What the same function's calls within this one have added is not added again. */
ALWAYS_INLINE void add_to_totals(struct call_lengths *lengths, const struct open_call *call,
				 const struct meters *used)
{
	struct function_calls *calls = &lengths->functions.items[call->function];
	struct share *share = &lengths->shares.items[call->share], inner = call->before;
	uint64_t total = lengths->main == BY_TIME ? used->time : used->instructions,
		 off_cpu = used->off_cpu;

	if (likely(!call->is_suspended))
		inner = (struct share){ share->total - inner.total,
					share->off_cpu - inner.off_cpu };
	total -= MIN(total, inner.total);
	off_cpu -= MIN(off_cpu, inner.off_cpu);
	share->total += total;
	share->off_cpu += off_cpu;
	calls->total += total;
	calls->off_cpu += off_cpu;
}

ALWAYS_INLINE void add_meters(struct meters *sum, const struct meters *more)
{
	sum->time += more->time;
	sum->instructions += more->instructions;
	sum->off_cpu += more->off_cpu;
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	struct call_lengths *lengths = (struct call_lengths *)listener;
	const struct meters *now = &stack->now;
	bool is_inlined = frame->function->role == ROLE_INLINED;

	if (!note_clock(lengths, stack))
		return false;
	if (!frame->user)
		return true;

	struct open_call *call = open_at(lengths, frame->user);

	if (unlikely(fate == FATE_SUSPENDED) && !frame->is_mixed && !is_inlined)
		return call->is_suspended || mirror_shares(lengths, stack, frame->user);

	struct meters used = { now->time - frame->entry.time,
			       now->instructions - frame->entry.instructions,
			       now->off_cpu - frame->entry.off_cpu, 0 };
	bool is_whole = frame_is_whole(stack, frame, fate) && !frame->is_late &&
			!stack->is_hidden && (frame->entry.time || !now->time);

	if (fate == FATE_TAIL_CALL && !stack->is_hidden) {
		add_meters(&call->used, &used);
		call->is_whole &= is_whole;
		return true;
	}
	while (frame->user) {
		uint32_t number = frame->user;

		call = open_at(lengths, number);
		add_meters(&used, &call->used);
		is_whole &= call->is_whole;
		if (is_whole)
			add_to_totals(lengths, call, &used);

		struct call_example whole = { .serial = call->serial,
					      .start = call->start,
					      .end = now->time,
					      .first_instruction = call->first_instruction,
					      .last_instruction = now->instructions,
					      .nanoseconds = used.time,
					      .off_cpu = used.off_cpu,
					      .instructions = used.instructions,
					      .tid = stack->context.tid };

		frame->user = call->earlier;
		call->earlier = lengths->first_free;
		lengths->first_free = number;
		if (!(is_inlined ? add_stay(lengths, stack, frame,
					    (struct inlined_stays){ whole, frame->address,
								    call->function, is_whole })
				 : count_call(lengths, call->function, &whole, is_whole)))
			return false;
	}
	return true;
}

struct auxflow_summary *measure_calls(struct call_lengths *lengths, const struct export *export,
				      enum measure main, struct auxflow_error *error)
{
	*lengths = (struct call_lengths){
		{ .listener = { enter, leave }, .export = export, .folds_stubs = true },
		.main = main
	};

	struct auxflow_summary *summary = pair_counts_init(&lengths->values) || fail_memory(error)
						  ? follow_calls(&lengths->sink, error)
						  : NULL;
	bool counted = summary;

	vec_foreach (stays, &lengths->stays)
		counted = counted &&
			  count_call(lengths, stays->function, &stays->call, stays->is_whole);
	vec_foreach (calls, &lengths->functions)
		for (enum measure measure = 0; measure < MEASURES; measure++)
			flush_latest(lengths, calls, measure);
	/* Calls of coroutines that were never resumed. */
	for (uint32_t number = lengths->first_free; number;
	     number = open_at(lengths, number)->earlier)
		open_at(lengths, number)->chain = 0;
	vec_foreach (call, &lengths->open)
		lengths->functions.items[call->function].left_out += call->chain > 0;
	return summary_if(summary, !summary || (counted && !lengths->values.out_of_memory) ||
					   fail_memory(error));
}

void call_lengths_deinit(struct call_lengths *lengths)
{
	vec_foreach (stack, &lengths->sink.stacks.stacks)
		free((*stack)->user);
	call_stacks_deinit(&lengths->sink.stacks);
	pair_counts_deinit(&lengths->values);
	vec_free(&lengths->functions);
	vec_free(&lengths->examples);
	vec_free(&lengths->open);
	vec_free(&lengths->shares);
	vec_free(&lengths->stays);
	index_map_free(&lengths->example_index);
	index_map_free(&lengths->share_index);
	index_map_free(&lengths->stay_index);
}
