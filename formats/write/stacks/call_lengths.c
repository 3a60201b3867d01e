#include "formats/write/stacks/call_lengths.h"

#include "formats/write/stacks/call_numbers.h"

enum {
	MOST_TAIL_CALLS = 1 << 16, /* in a row; the later ones are left out */
	USUAL_TOP = 5
};

/* What a function's calls in one thread have added to its totals. */
struct share {
	uint64_t instructions, time, off_cpu;
};

ALWAYS_INLINE struct share share_since(const struct share *now, const struct share *before)
{
	return (struct share){ now->instructions - before->instructions, now->time - before->time,
			       now->off_cpu - before->off_cpu };
}

struct thread_clocks {
	uint64_t time, breaks; /* at the last call or return */
	/* Self time is read from a clock that each return sets back to where it was at the call. */
	uint64_t set_back;
	VEC(uint64_t) at_entry; /* for each open frame */
};

/* A frame's `user` is its own, or else the last of those that led to it by tail calls. */
struct open_call {
	uint64_t number, serial, start, first_instruction, self;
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

ALWAYS_INLINE void note_time(struct call_lengths *lengths, const struct call_stack *stack,
			     uint64_t time)
{
	struct thread_clocks *last = stack->user;
	uint64_t breaks = stack->now.off_cpu + stack->now.gaps + stack->hidden.time;

	if (last->time == time)
		return;
	if (last->time && last->breaks == breaks)
		pair_counts_add(&lengths->values, CLOCK_STEPS, time - last->time, 1);
	last->time = time;
	last->breaks = breaks;
}

static struct thread_clocks *note_clock(struct call_lengths *lengths, struct call_stack *stack)
{
	struct thread_clocks *last = thread_state(stack, sizeof *last);

	if (last && !stack->is_hidden)
		note_time(lengths, stack, stack->now.time);
	return last;
}

ALWAYS_INLINE uint64_t own_clock(const struct call_lengths *lengths,
				 const struct thread_clocks *clocks, const struct meters *meters)
{
	return (lengths->main == BY_TIME ? meters->time - meters->off_cpu : meters->instructions) -
	       clocks->set_back;
}

/* The index of the function's row, or NO_INDEX if it has none. */
ALWAYS_INLINE uint32_t row_of(const struct call_lengths *lengths, const struct function *function)
{
	return !lengths->sink.stacks.finder.options.chosen ? function->index
	       : function->is_chosen                       ? 0
							   : NO_INDEX;
}

static uint64_t stays_key(const struct call_stack *stack, const struct call_frame *frame)
{
	return hash_mix((uintptr_t)stack) + (uintptr_t)frame->at.inlined;
}

/* ---- Beginning ---- */

static NOINLINE bool find_share(struct call_lengths *lengths, struct function_calls *calls,
				const struct call_stack *stack)
{
	const struct share *share =
		vec_find_or_add(&lengths->shares, &lengths->share_index,
				hash_mix((uintptr_t)stack) + calls->key, (struct share){ 0 });

	calls->thread = stack;
	calls->added_until = 0;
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
	calls->has_several_binaries |= calls->function && calls->function->dso != function->dso;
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

		call->before = share_since(now, &call->before);
		call->is_suspended = !call->is_suspended;
	}
	return true;
}

/* Of a call of the chosen function; 0 if its start is not shown. */
static NOINLINE uint64_t number_call(struct call_lengths *lengths, const struct call_stack *stack,
				     const struct call_frame *frame)
{
	const struct inlined_stays *last =
		frame->function->role == ROLE_INLINED
			? vec_find(&lengths->stays, &lengths->stay_index, stays_key(stack, frame))
			: NULL;

	if (last && stay_goes_on(frame, last->call.serial, last->address))
		return last->call.number;
	return frame_entry_is_shown(frame) ? ++lengths->numbered : 0;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct call_lengths *lengths = (struct call_lengths *)listener;
	const struct function *function = frame->function;
	uint32_t index = row_of(lengths, function), number = lengths->first_free;
	struct thread_clocks *clocks = note_clock(lengths, stack);

	if (!clocks ||
	    !vec_push(&clocks->at_entry,
		      own_clock(lengths, clocks,
				frame->is_resumed || frame->is_late ? &stack->now : &frame->entry)))
		return false;
	if (unlikely(frame->is_resumed) && function->role != ROLE_INLINED)
		return !frame->user || !open_at(lengths, frame->user)->is_suspended ||
		       mirror_shares(lengths, stack, frame->user);
	if (index == NO_INDEX)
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
	*open_at(lengths, number) = (struct open_call){
		.number = function->is_chosen ? number_call(lengths, stack, frame) : 0,
		.serial = frame->serial,
		.start = frame->entry.time,
		.first_instruction = frame->entry.instructions,
		.before = lengths->shares.items[calls->share],
		.function = index,
		.share = calls->share,
		.earlier = frame->user,
		.chain = chain + 1,
		.is_whole = true
	};
	frame->user = number;
	return true;
}

/* ---- Ending ---- */

/* A value waits in a queue while its slot is fetched. */
ALWAYS_INLINE void queue_value(struct call_lengths *lengths, struct pair_count value)
{
	struct pair_count *oldest = &lengths->queue[lengths->queued++ % QUEUED_VALUES];

	__builtin_prefetch(pair_slot(&lengths->values, value.first, value.second));
	pair_counts_add(&lengths->values, oldest->first, oldest->second, oldest->count);
	*oldest = value;
}

static void flush_latest(struct call_lengths *lengths, struct function_calls *calls,
			 enum measure measure)
{
	struct repeated *latest = &calls->latest[measure];

	if (latest->count)
		queue_value(lengths, (struct pair_count){ latest->value, latest->count,
							  calls->key + measure });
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

DEFINE_ORDER(compare_ranks, struct ranked_call, -BY(rank) ?: BY(call.number))

static void keep_top(struct call_lengths *lengths)
{
	vec_sort(&lengths->slowest, compare_ranks);
	lengths->slowest.count = MIN(lengths->slowest.count, lengths->top);
}

static NOINLINE bool keep_example(struct call_lengths *lengths, const struct call_example *call)
{
	struct ranked_call ranked = { rank_of(call, lengths->rank), *call };

	if (lengths->slowest.count / 2 >= lengths->top) {
		keep_top(lengths);
		lengths->least_rank = vec_last(&lengths->slowest)->rank;
	}
	if (ranked.rank >= lengths->least_rank && !vec_push(&lengths->slowest, ranked))
		return false;
	return vec_find_or_add(&lengths->examples, &lengths->example_index,
			       lengths->main == BY_TIME ? call->nanoseconds : call->instructions,
			       *call);
}

ALWAYS_INLINE void count_lengths(struct call_lengths *lengths, struct function_calls *calls,
				 struct reading used, uint64_t self)
{
	calls->calls++;
	calls->self += self;
	count_value(lengths, calls, BY_INSTRUCTIONS, used.instructions);
	if (lengths->main == BY_TIME)
		count_value(lengths, calls, BY_TIME, used.time);
}

ALWAYS_INLINE bool count_call(struct call_lengths *lengths, uint32_t function,
			      const struct call_example *call, bool is_whole)
{
	struct function_calls *calls = &lengths->functions.items[function];

	calls->left_out += !is_whole;
	if (!is_whole)
		return true;
	count_lengths(lengths, calls, (struct reading){ call->nanoseconds, call->instructions },
		      call->self);
	return !lengths->sink.stacks.finder.options.chosen || keep_example(lengths, call);
}

static NOINLINE bool add_stay(struct call_lengths *lengths, const struct call_stack *stack,
			      const struct call_frame *frame, struct inlined_stays stay)
{
	uint64_t key = stays_key(stack, frame);
	struct inlined_stays *last = vec_find(&lengths->stays, &lengths->stay_index, key);

	stay.call.is_inlined = true;
	if (!last)
		return vec_add(&lengths->stays, &lengths->stay_index, key, stay);
	if (!stay_goes_on(frame, last->call.serial, last->address)) {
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
	last->call.self += stay.call.self;
	return true;
}

/* What the same function's calls within this one have added is not added again. */
ALWAYS_INLINE void add_to_totals(struct call_lengths *lengths, const struct open_call *call,
				 const struct meters *used)
{
	struct function_calls *calls = &lengths->functions.items[call->function];
	struct share *share = &lengths->shares.items[call->share], inner = call->before;

	if (likely(!call->is_suspended))
		inner = share_since(share, &inner);

	struct share more = { used->instructions - MIN(used->instructions, inner.instructions),
			      used->time - MIN(used->time, inner.time),
			      used->off_cpu - MIN(used->off_cpu, inner.off_cpu) };

	share->instructions += more.instructions;
	share->time += more.time;
	share->off_cpu += more.off_cpu;
	calls->instructions += more.instructions;
	calls->time += more.time;
	calls->off_cpu += more.off_cpu;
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
	struct thread_clocks *clocks = stack->user;

	if (!stack->is_hidden)
		note_time(lengths, stack, now->time);

	uint64_t self =
		own_clock(lengths, clocks, now) - clocks->at_entry.items[--clocks->at_entry.count];

	clocks->set_back += self;
	if (!frame->user)
		return true;

	struct open_call *call = open_at(lengths, frame->user);

	if (likely(call->function == row_of(lengths, frame->function)))
		call->self += self;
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

		struct call_example whole = { .number = call->number,
					      .serial = call->serial,
					      .start = call->start,
					      .end = now->time,
					      .first_instruction = call->first_instruction,
					      .last_instruction = now->instructions,
					      .nanoseconds = used.time,
					      .off_cpu = used.off_cpu,
					      .instructions = used.instructions,
					      .self = call->self,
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

/* ---- Plain calls ---- */

/* The last of the tail calls that @call leads to. */
static const struct plain_call *end_of_chain(const struct plain_call *call)
{
	while (call->is_replaced)
		call += call->size;
	return call;
}

ALWAYS_INLINE uint64_t own_length(const struct call_lengths *lengths, const struct plain_call *call)
{
	return lengths->main == BY_TIME ? call->exit.time - call->entry.time
					: call->exit.instructions - call->entry.instructions;
}

static NOINLINE bool add_plain_stay(struct call_lengths *lengths, const struct call_stack *stack,
				    const struct plain_call *call)
{
	struct call_example stay = { .serial = call->serial,
				     .start = call->entry.time,
				     .end = call->exit.time,
				     .first_instruction = call->entry.instructions,
				     .last_instruction = call->exit.instructions,
				     .nanoseconds = call->exit.time - call->entry.time,
				     .instructions =
					     call->exit.instructions - call->entry.instructions,
				     .self = own_length(lengths, call),
				     .tid = stack->context.tid };

	for (const struct plain_call *inner = call + 1; inner < call + call->size;
	     inner += inner->size)
		stay.self -= own_length(lengths, inner);
	return add_stay(lengths, stack,
			&(struct call_frame){ .at.inlined = call->inlined,
					      .address = call->address,
					      .serial = call->serial,
					      .origin = ORIGIN_INLINED },
			(struct inlined_stays){ stay, call->address, call->function->index, true });
}

/* Only few calls have something to do at their exit. They are kept with the innermost last. */
struct exits {
	const struct plain_call *calls[MAX_PLAIN_CALLS + 1];
	size_t count;
};

ALWAYS_INLINE bool take_exits(struct call_lengths *lengths, const struct call_stack *stack,
			      struct exits *exits, const struct plain_call *next)
{
	while (exits->count) {
		const struct plain_call *call = exits->calls[exits->count - 1];

		if (call + call->size > next)
			break;
		exits->count--;
		note_time(lengths, stack, call->exit.time);
		if (call->origin == ORIGIN_INLINED && !add_plain_stay(lengths, stack, call))
			return false;
	}
	return true;
}

/* A call within another of its function adds nothing to the totals. */
ALWAYS_INLINE void add_plain_totals(struct call_lengths *lengths, struct function_calls *calls,
				    const struct plain_call *last, struct reading used)
{
	struct share *share = &lengths->shares.items[calls->share];
	uint64_t is_outermost = -(uint64_t)(last->exit.instructions > calls->added_until);

	calls->added_until = MAX(calls->added_until, last->exit.instructions);
	share->instructions += used.instructions & is_outermost;
	share->time += used.time & is_outermost;
	calls->instructions += used.instructions & is_outermost;
	calls->time += used.time & is_outermost;
}

static bool take_calls(struct call_listener *listener, struct call_stack *stack,
		       const struct plain_call *first, const struct plain_call *end)
{
	struct call_lengths *lengths = (struct call_lengths *)listener;
	struct thread_clocks *clocks = stack->user;
	struct level {
		const struct plain_call *last;
		uint32_t function; /* or NO_INDEX, if the self time is not yet that of its row */
	} levels[MAX_PLAIN_CALLS + 1];
	struct exits exits;

	exits.count = 0;
	levels[first->depth - 1].function = NO_INDEX;
	for (const struct plain_call *call = first; call < end; call++) {
		const struct function *function = call->function;
		struct level *level = &levels[call->depth];
		uint64_t own = own_length(lengths, call);

		if (!take_exits(lengths, stack, &exits, call) ||
		    (unlikely(function->index >= lengths->functions.count ||
			      lengths->functions.items[function->index].function != function) &&
		     !add_function(lengths, function, function->index)))
			return false;

		struct function_calls *calls = &lengths->functions.items[function->index];

		if (unlikely(calls->thread != stack) && !find_share(lengths, calls, stack))
			return false;
		note_time(lengths, stack, call->shown_at);
		exits.calls[exits.count] = call;
		exits.count +=
			(call->origin == ORIGIN_INLINED) | (call->exit.time != call->shown_at);
		if (call->origin != ORIGIN_TAIL_CALL)
			level->last = end_of_chain(call);

		struct reading used = { level->last->exit.time - call->entry.time,
					level->last->exit.instructions - call->entry.instructions };

		add_plain_totals(lengths, calls, level->last, used);
		clocks->set_back += call->depth == first->depth ? own : 0;
		if (level[-1].function != NO_INDEX)
			lengths->functions.items[level[-1].function].self -= own;
		level->function = call->origin == ORIGIN_INLINED ? NO_INDEX : function->index;
		if (call->origin != ORIGIN_INLINED)
			count_lengths(lengths, calls, used, own);
	}
	return take_exits(lengths, stack, &exits, end);
}

struct auxflow_summary *measure_calls(struct call_lengths *lengths, const struct export *export,
				      enum measure main, struct auxflow_error *error)
{
	enum auxflow_rank rank = export->output->rank;

	*lengths = (struct call_lengths){
		{ .listener = { .enter = enter, .leave = leave, .take_calls = take_calls },
		  .export = export,
		  .folds_stubs = true },
		.main = main,
		.rank = main == BY_TIME || rank == AUXFLOW_RANK_SELF ? rank
								     : AUXFLOW_RANK_INSTRUCTIONS,
		.top = export->output->top ?: USUAL_TOP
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
	for (size_t i = 0; summary && i < QUEUED_VALUES; i++)
		queue_value(lengths, (struct pair_count){ 0 });
	keep_top(lengths);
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
	vec_foreach (stack, &lengths->sink.stacks.stacks) {
		struct thread_clocks *clocks = (*stack)->user;

		if (clocks)
			vec_free(&clocks->at_entry);
		free(clocks);
	}
	call_stacks_deinit(&lengths->sink.stacks);
	pair_counts_deinit(&lengths->values);
	vec_free(&lengths->functions);
	vec_free(&lengths->examples);
	vec_free(&lengths->slowest);
	vec_free(&lengths->open);
	vec_free(&lengths->shares);
	vec_free(&lengths->stays);
	index_map_free(&lengths->example_index);
	index_map_free(&lengths->share_index);
	index_map_free(&lengths->stay_index);
}
