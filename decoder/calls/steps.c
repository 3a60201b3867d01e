#include "decoder/calls/steps.h"

ALWAYS_INLINE void come_to(struct mover it, uint64_t address, struct site site)
{
	const struct call_frame *frame = top(it);

	if (frame->at.code != site.code || frame->at.inlined != site.inlined)
		follow_new_site(it, address, site);
}

ALWAYS_INLINE void note_chosen(struct mover it, struct chosen_instructions *chosen, unsigned count)
{
	bool is_inside = depth_of(it) && frame_is_inside_chosen(top(it));

	if (unlikely(is_inside != chosen->edges.count % 2))
		it.stacks->out_of_memory |= !vec_push(&chosen->edges, chosen->count);
	chosen->count += count;
}

static NOINLINE void take_event(struct mover it, const struct step *step,
				struct chosen_instructions *chosen)
{
	uint64_t address = step->kind == AUXFLOW_KIND_BEGIN ? step->to : step->ip;

	if (address) {
		arrive(it, address);
		come_to(it, address, site_at(it, address).site);
	}
	if (chosen)
		note_chosen(it, chosen, 1);
	if (step->kind != AUXFLOW_KIND_BEGIN && depth_of(it) && it.stack->state == FLOW_GOES_ON)
		follow_branch(it, &(struct branch){ .next = address,
						    .to = target_at(it, step->to),
						    .kind = step->kind });
}

static NOINLINE void take_branch(struct mover it, const struct move *move)
{
	struct target target = move->action == ACTION_RETURN
				       ? target_at(it, move->to)
				       : (struct target){ move->to, move->callee, move->to_entry };

	follow_branch(it, &(struct branch){ move->next - move->last_size, move->next, target,
					    move->kind, move->is_indirect });
}

ALWAYS_INLINE void follow_move(struct mover it, const struct move *move,
			       struct chosen_instructions *chosen)
{
	come_to(it, move->ip, move->site);
	if (chosen)
		note_chosen(it, chosen, move->instructions);

	struct call_frame *frame = top(it);
	uint64_t from = move->next - move->last_size, to = move->to;

	it.stack->now.instructions += move->instructions;
	it.stack->expected = to;
	if (unlikely(move->loads_stack_pointer))
		frame->has_switched = true;
	if (move->action == ACTION_NONE)
		return;
	if (move->action == ACTION_PLAIN_CALL)
		end_push(it, begin_call(it, move->callee, from, move->next, to));
	else if (move->action == ACTION_RETURN && to == frame->return_address && to &&
		 !frame->has_switched && depth_of(it) > 1)
		pop(it, FATE_RETURNED);
	else if (move->action == ACTION_TAIL_CALL && !frame->has_switched &&
		 is_tail_call(move, frame->function, frame->return_address))
		replace_frame(it, move->callee, move->callee, from, to);
	else
		take_branch(it, move);
}

void take_move(struct mover it, const struct move *move)
{
	arrive(it, move->ip);
	follow_move(it, move, NULL);
}

/* The loads of many steps overlap here. Later, a wrong guess at a move would end each. */
ALWAYS_INLINE void fetch_moves(const struct path_cache *paths, const struct step *step,
			       const struct step *end, uint64_t view_hash)
{
	for (; step < end; step++) {
		struct step key = move_key(step, view_hash);

		__builtin_prefetch(path_items(paths, path_slot(paths, &key)));
	}
}

void take_steps(struct mover it, struct step_range steps, struct chosen_instructions *chosen)
{
	uint64_t view_hash = hash_mix(it.stack->view.shared_key);

	fetch_moves(&it.stacks->paths, steps.first, steps.end, view_hash);
	for (const struct step *step = steps.first; step < steps.end; step++) {
		struct move_range moves = moves_of(it, step, view_hash);

		if (likely(moves.first < moves.end))
			arrive(it, moves.first->ip);
		else if (!step->group && !it.stacks->out_of_memory)
			take_event(it, step, chosen);
		for (const struct move *move = moves.first; move < moves.end; move++)
			follow_move(it, move, chosen);
	}
}
