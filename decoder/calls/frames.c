#include "decoder/calls/frames.h"

void pop_to(struct mover it, size_t depth, enum frame_fate fate)
{
	while (depth_of(it) > depth)
		pop(it, fate);
}

void make_room(struct mover it)
{
	if (depth_of(it) < MAX_DEPTH && vec_reserve(&it.stack->frames, 1))
		return;
	it.stacks->out_of_memory |= depth_of(it) < MAX_DEPTH;
	pop_to(it, 0, FATE_LOST);
}

static void tell_if_chosen(struct mover it, struct call_frame *frame, bool is_inside_chosen)
{
	frame->is_shown = false;
	if (is_inside_chosen || !it.stacks->finder.options.chosen)
		tell_entry(it, frame);
}

/* ---- Inlined frames ---- */

/* The innermost inlined call that the listener has heard of in @host, or NULL. */
static const struct inlined_call *told_call(struct mover it, const struct call_frame *host)
{
	const struct call_frame *last =
		it.stack->inlined.count ? vec_last(&it.stack->inlined) : NULL;

	return last && last->serial == host->serial ? last->at.inlined : NULL;
}

static void close_one(struct mover it, enum frame_fate fate)
{
	tell_exit(it, vec_last(&it.stack->inlined), fate);
	it.stack->inlined.count--;
}

void close_inlined(struct mover it, enum frame_fate fate)
{
	while (told_call(it, top(it)))
		close_one(it, fate == FATE_TAIL_CALL ? FATE_RETURNED : fate);
}

/*
 * Make @call the innermost that has been told in @host. Without an @address, the frames come with
 * the host, and were entered earlier. The DWARF reader bounds the recursion.
 */
static void tell_inlined(struct mover it, const struct call_frame *host,
			 const struct inlined_call *call, uint64_t address)
{
	const struct inlined_call *told;

	while ((told = told_call(it, host)) && told != call &&
	       told->depth >= (call ? call->depth : 0))
		close_one(it, FATE_RETURNED);
	if (told == call)
		return;
	tell_inlined(it, host, call->caller, address);
	if (!vec_push(&it.stack->inlined,
		      (struct call_frame){ .function = call->function,
					   .at = { host->at.code, call },
					   .address = address,
					   .serial = host->serial,
					   .entry = it.stack->now,
					   .origin = address ? ORIGIN_INLINED : ORIGIN_FOUND,
					   .is_late = !address && !host->is_resumed &&
						      !host->is_caller,
					   .is_resumed = !address && host->is_resumed,
					   .is_caller = !address && host->is_caller })) {
		it.stacks->out_of_memory = true;
		return;
	}
	tell_if_chosen(it, vec_last(&it.stack->inlined), host->is_shown || call->is_inside_chosen);
}

void show_inlined(struct mover it, uint64_t address)
{
	if (it.stack->told == depth_of(it) && !it.stack->is_hidden && it.stacks->listener)
		tell_inlined(it, top(it), top(it)->at.inlined, address);
}

void show_frames(struct mover it)
{
	struct call_stack *stack = it.stack;

	if (stack->is_hidden || !it.stacks->listener)
		return;
	for (size_t depth = MAX(stack->told, 1); depth <= depth_of(it); depth++) {
		struct call_frame *frame = frame_at(it, depth);

		if (depth > stack->told) {
			if (is_passed_over(it, frame))
				return;
			stack->told = depth;
			tell_if_chosen(it, frame,
				       frame->is_under_chosen || frame->function->is_chosen);
		}
		tell_inlined(it, frame, frame->at.inlined, 0);
	}
}

void show_pushed(struct mover it)
{
	struct call_frame *frame = top(it);

	if (is_passed_over(it, frame))
		return;
	if (it.stack->told + 1 != depth_of(it) || frame->at.inlined) {
		show_frames(it);
		return;
	}
	it.stack->told++;
	tell_if_chosen(it, frame, frame->is_under_chosen || frame->function->is_chosen);
}

const char *frame_call_site(struct call_stacks *stacks, const struct call_stack *stack,
			    const struct call_frame *frame)
{
	if (frame->function->role == ROLE_INLINED)
		return frame->at.inlined->call_site;
	return frame->call_site
		       ? find_code_name(&stacks->finder, &stack->view, frame->call_site).text
		       : NULL;
}

/* ---- The index ---- */

enum {
	BY_RETURN_ADDRESS,
	BY_FAMILY,
	KEYS
};

struct indexed_frame {
	uint64_t serial, keys[KEYS];
	uint32_t outer[KEYS]; /* what the maps gave before */
};

/* Each frame is added and removed at most once, so a search costs little however deep the stack. */
static size_t depth_with(struct mover it, int kind, uint64_t key)
{
	struct frame_index *index = &it.stack->index;
	bool had_memory = true;

	while (index->entries.count > depth_of(it) ||
	       (index->entries.count &&
		vec_last(&index->entries)->serial != frame_at(it, index->entries.count)->serial)) {
		const struct indexed_frame *entry = &index->entries.items[--index->entries.count];

		for (int i = 0; i < KEYS; i++)
			had_memory &=
				index_map_put(&index->maps[i], entry->keys[i], entry->outer[i]);
	}
	while (had_memory && index->entries.count < depth_of(it)) {
		uint32_t depth = (uint32_t)index->entries.count + 1;
		const struct call_frame *frame = frame_at(it, depth);
		struct indexed_frame entry = { frame->serial,
					       { frame->return_address, frame->function->family },
					       { 0 } };

		for (int i = 0; i < KEYS; i++) {
			uint32_t outer = index_map_get(&index->maps[i], entry.keys[i]);

			entry.outer[i] = outer == NO_INDEX ? 0 : outer;
			had_memory &= index_map_put(&index->maps[i], entry.keys[i], depth);
		}
		had_memory &= vec_push(&index->entries, entry);
	}
	it.stacks->out_of_memory |= !had_memory;

	uint32_t depth = index_map_get(&index->maps[kind], key);

	return depth <= depth_of(it) ? depth : 0;
}

size_t depth_returning_to(struct mover it, uint64_t address)
{
	return depth_with(it, BY_RETURN_ADDRESS, address);
}

size_t depth_of_family(struct mover it, uint64_t family)
{
	return depth_with(it, BY_FAMILY, family);
}

void frame_index_deinit(struct frame_index *index)
{
	vec_free(&index->entries);
	for (int i = 0; i < KEYS; i++)
		index_map_free(&index->maps[i]);
}
