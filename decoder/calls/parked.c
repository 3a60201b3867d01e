#include "decoder/calls/parked.h"

enum {
	MOST_FRAMES = 1024, /* of one stack; the outer ones are lost */
	MOST_NODES = 1 << 19,
	MOST_DETOURS = 16,
};

/* A frame, of all the parked stacks that are the same from their innermost frame to this. */
struct parked_node {
	struct call_frame frame; /* of the first; its meters but the time hold what it has used */
	uint64_t parked_at;
	uint32_t callee;          /* the node that it hangs from */
	uint32_t stacks;          /* how many have it */
	uint32_t callers, caller; /* how many of those nodes have stacks, and their numbers' XOR */
	/* Stacks that were parked again while their callers were in doubt, and where those are. */
	uint32_t doubtful, detour;
};

static struct parked_node *node_at(struct mover it, uint32_t number)
{
	return &it.stacks->parked.nodes.items[number - 1];
}

/* Innermost frames have no @callee, and are told apart by their process. */
static uint64_t key_of(struct mover it, uint32_t callee, uint64_t return_address)
{
	uint64_t process = hash_mix(it.stacks->parked.losses + 1) + (uint32_t)it.stack->pid;

	return hash_mix(callee ? callee : process) + return_address;
}

/* Numbers count from 1. */
static uint32_t find_node(struct mover it, uint32_t callee, uint64_t return_address)
{
	uint32_t number =
		index_map_get(&it.stacks->parked.index, key_of(it, callee, return_address)) + 1;

	return number && node_at(it, number)->callee == callee ? number : 0;
}

static uint32_t waiting_node(struct mover it, uint32_t callee, uint64_t return_address)
{
	uint32_t number = find_node(it, callee, return_address);

	return number && node_at(it, number)->stacks ? number : 0;
}

/* From a frame's meters at its entry to what it has used, and back. */
static void mirror_meters(struct meters *meters, const struct meters *now)
{
	meters->instructions = now->instructions - meters->instructions;
	meters->off_cpu = now->off_cpu - meters->off_cpu;
	meters->gaps = now->gaps - meters->gaps;
}

/* ---- Parking ---- */

static uint32_t node_for(struct mover it, uint32_t callee, uint64_t return_address)
{
	struct parked_stacks *parked = &it.stacks->parked;
	uint32_t number = find_node(it, callee, return_address);

	if (number || parked->nodes.count == MOST_NODES)
		return number;
	if (vec_add(&parked->nodes, &parked->index, key_of(it, callee, return_address),
		    (struct parked_node){ .callee = callee }))
		return (uint32_t)parked->nodes.count;
	it.stacks->out_of_memory = true;
	return 0;
}

/* Move the last frame to a node that hangs from @callee. Gives that, or 0 if the stack ends. */
static uint32_t park_frame(struct mover it, uint32_t callee)
{
	struct call_frame *frame = top(it);

	if (frame->awaits && callee) {
		node_at(it, callee)->doubtful++;
		if (frame->awaits != callee)
			node_at(it, callee)->detour = frame->awaits;
		pop(it, FATE_SUSPENDED);
		return 0;
	}

	uint32_t number = node_for(it, callee, frame->return_address);

	if (!number)
		return 0;

	struct parked_node *node = node_at(it, number);

	frame->is_mixed |= node->stacks > 0;
	node->frame.is_mixed |= node->stacks > 0;
	if (node->stacks++) {
		pop(it, FATE_SUSPENDED);
		return number;
	}

	pop(it, FATE_SUSPENDED);
	node->frame = *frame;
	node->parked_at = it.stack->now.time;
	mirror_meters(&node->frame.entry, &it.stack->now);
	if (callee) {
		node_at(it, callee)->callers++;
		node_at(it, callee)->caller ^= number;
	}
	return number;
}

void park_to(struct mover it, size_t depth)
{
	while (depth_of(it) > depth) {
		size_t base = depth_of(it) - 1;
		uint32_t node = 0;

		while (base > depth && !frame_at(it, base)->has_switched)
			base--;
		for (size_t left = MIN(depth_of(it) - base, MOST_FRAMES); left; left--)
			if (!(node = park_frame(it, node)))
				break;
		pop_to(it, base, FATE_LOST);
	}
}

/* ---- Resuming ---- */

bool parked_waits_at(struct mover it, uint64_t address)
{
	return waiting_node(it, 0, address);
}

/* Take the node's frame for a stack that has been running again @since. */
static struct call_frame take_frame(struct mover it, uint32_t number, const struct meters *since)
{
	struct parked_node *node = node_at(it, number);
	struct call_frame frame = node->frame;

	frame.entry.off_cpu += since->time - MIN(since->time, node->parked_at);
	mirror_meters(&frame.entry, since);
	node->frame.user = 0;
	if (!--node->stacks && node->callee) {
		node_at(it, node->callee)->callers--;
		node_at(it, node->callee)->caller ^= number;
	}
	return frame;
}

static void note_resumed(struct mover it, struct call_frame frame)
{
	it.stacks->out_of_memory |= !vec_push(&it.stacks->resumed, frame);
}

/* Take the callers of a node as far as they are certain, and then one frame that awaits the rest.
 */
static void take_callers(struct mover it, uint32_t number, const struct meters *since)
{
	struct parked_node *node = node_at(it, number);

	for (; node->callers == 1 && !node->doubtful; node = node_at(it, number))
		note_resumed(it, take_frame(it, number = node->caller, since));
	if (!node->callers && !node->doubtful)
		return;
	node->doubtful -= node->doubtful > 0;

	uint64_t address = node->frame.return_address;
	struct site site = site_at(it, address - 1).site;

	note_resumed(it,
		     (struct call_frame){
			     .function = site.code->role == ROLE_UNKNOWN
						 ? find_unknown_function(&it.stacks->finder,
									 &it.stack->view, address)
						 : site.code,
			     .at = site,
			     .address = address,
			     .serial = ++it.stacks->serial,
			     .entry = *since,
			     .awaits = number,
			     .origin = ORIGIN_FOUND,
			     .first_origin = ORIGIN_FOUND });
}

static void push_resumed(struct mover it, bool are_callers)
{
	while (it.stacks->resumed.count) {
		struct call_frame parked = it.stacks->resumed.items[--it.stacks->resumed.count];
		struct call_frame *frame = begin_push(it, parked.function);

		parked.is_under_chosen = frame->is_under_chosen || parked.follows_chosen;
		parked.kernel_depth = frame->kernel_depth;
		parked.is_late |= frame->is_late;
		parked.is_caller = are_callers && !frame->is_late;
		parked.is_resumed = true;
		/* The index must not take a frame of another stack for this one. */
		parked.serial = parked.is_mixed ? frame->serial : parked.serial;
		*frame = parked;
	}
	show_frames(it);
}

void resume_at(struct mover it, uint64_t address)
{
	uint32_t number = waiting_node(it, 0, address);

	assert(number && !depth_of(it));
	note_resumed(it, take_frame(it, number, &it.stack->now));
	take_callers(it, number, &it.stack->now);
	push_resumed(it, false);
}

bool resume_callers(struct mover it, uint64_t address)
{
	struct call_frame *frame = top(it);
	struct meters since = frame->entry;
	uint32_t callee = frame->awaits, number = 0, detours = 0;

	for (; callee && detours < MOST_DETOURS && !(number = waiting_node(it, callee, address));
	     detours++)
		callee = node_at(it, callee)->detour;
	if (!number)
		return false;

	struct call_frame real = take_frame(it, number, &since);

	if (frame->origin == ORIGIN_FOUND && !frame->user) {
		frame->origin = real.origin;
		frame->entry = real.entry;
		frame->user = real.user;
		frame->is_late |= real.is_late;
		frame->is_mixed = real.is_mixed || detours;
	}
	pop_to(it, 0, FATE_RETURNED);
	take_callers(it, number, &since);
	/* What they ran between the two suspensions was not counted. */
	vec_foreach (caller, &it.stacks->resumed)
		caller->is_mixed |= detours > 0;
	push_resumed(it, true);
	return true;
}

void park_beneath(struct mover it, size_t depth)
{
	while (depth_of(it) > depth) {
		const struct call_frame *frame = top(it);

		pop(it, FATE_SUSPENDED);
		note_resumed(it, *frame);
	}
	park_to(it, 0);
	push_resumed(it, false);
}
