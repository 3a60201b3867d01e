#include "decoder/calls/moves.h"

#include "decoder/calls/roles.h"
#include "decoder/calls/rules.h"

/* The move that instructions at @site go into. A thunk that is jumped to has no site of its own. */
static struct move *move_for(struct call_stacks *stacks, struct site site, uint64_t ip)
{
	struct move *last = stacks->learnt.count ? vec_last(&stacks->learnt) : NULL;

	if (last && last->action == ACTION_NONE &&
	    ((last->site.code == site.code && last->site.inlined == site.inlined) ||
	     (site.code->is_folded && last->kind != AUXFLOW_KIND_NONE)))
		return last;
	return vec_push(&stacks->learnt, (struct move){ .site = site, .ip = ip })
		       ? vec_last(&stacks->learnt)
		       : NULL;
}

/* Gives the move of the last instruction. */
static struct move *add_instructions(struct call_stacks *stacks, const struct view *view,
				     const struct step *step)
{
	const struct node *node = &stacks->graph->nodes[step->node];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];
	struct move *move = NULL;

	offsets[0] = 0;
	for (unsigned first = 0, end; first < node->instructions; first = end) {
		struct found_site found =
			find_site(&stacks->finder, view, step->ip + offsets[first]);
		uint64_t until = (uint64_t)offsets[first] + found.size;

		end = node->instructions;
		if (until < node->size) {
			if (!first)
				node_offsets(stacks->graph, node, offsets);
			for (end = first + 1; end < node->instructions && offsets[end] < until;)
				end++;
		}
		if (!(move = move_for(stacks, found.site, step->ip + offsets[first])))
			return NULL;
		move->instructions += (uint16_t)(end - first);
		move->kind = AUXFLOW_KIND_NONE;
	}
	if (move && move->site.code->may_switch_stacks) {
		const uint8_t *code = node_bytes(stacks->graph, node, 0, node->size);

		move->loads_stack_pointer |=
			code && code_loads_stack_pointer(node->isa, code, node->size);
	}
	return move;
}

static enum action action_of(const struct move *move)
{
	const struct function *code = move->site.code, *callee = move->callee;

	if (!move->to || move->kind > AUXFLOW_KIND_CALL)
		return ACTION_BRANCH;
	if (move->kind == AUXFLOW_KIND_CALL)
		return move->to_entry && call_is_plain(code, callee) ? ACTION_PLAIN_CALL
								     : ACTION_BRANCH;
	if (move->kind == AUXFLOW_KIND_NONE || (callee == code && !code->is_folded) ||
	    (callee->is_folded && !move->is_indirect))
		return ACTION_NONE;
	return move->to_entry && jump_is_tail_call(code, callee,
						   move->kind == AUXFLOW_KIND_CONDITIONAL)
		       ? ACTION_TAIL_CALL
		       : ACTION_BRANCH;
}

static void aim_move(struct mover it, struct move *move, uint64_t to)
{
	move->to = to;
	if (to && move->kind != AUXFLOW_KIND_NONE && move->kind != AUXFLOW_KIND_RETURN) {
		struct found_site target = site_at(it, to);

		move->callee = target.site.code;
		move->to_entry = target.is_entry;
	}
	move->action =
		(uint8_t)(move->kind == AUXFLOW_KIND_RETURN ? ACTION_RETURN : action_of(move));
}

static bool needs_frames(const struct move *move)
{
	bool enters = move->action == ACTION_PLAIN_CALL || move->action == ACTION_TAIL_CALL;

	return move->loads_stack_pointer || (enters && move->callee->is_chosen) ||
	       (move->site.inlined && move->site.inlined->is_inside_chosen) ||
	       (move->site.code->is_folded && move->action != ACTION_NONE &&
		move->action != ACTION_TAIL_CALL);
}

const struct known_path *learn_moves(struct mover it, const struct step *whole)
{
	struct call_stacks *stacks = it.stacks;
	const struct view *view = &it.stack->view;
	struct step steps[MAX_GROUP_STEPS], key = move_key(whole, hash_mix(view->shared_key));
	const struct known_path *known = NULL;
	size_t count = 1;

	if (whole->group)
		count = path_expand(&stacks->finder.store->graph, whole, true, steps);
	else if (stacks->graph->nodes[whole->node].instructions)
		steps[0] = *whole;
	else
		return NULL;
	stacks->learnt.count = 0;
	for (const struct step *step = steps; step < steps + count; step++) {
		const struct node *node = &stacks->graph->nodes[step->node];
		struct move *move = add_instructions(stacks, view, step);

		if (!move) {
			stacks->out_of_memory = true;
			return NULL;
		}
		move->next = step->ip + node->size;
		move->kind = (uint8_t)step->kind;
		move->last_size = node->last_size;
		move->is_indirect =
			step->kind != AUXFLOW_KIND_NONE && node_is_indirect(stacks->graph, node);
		aim_move(it, move, step->to);
	}
	vec_foreach (move, &stacks->learnt) {
		move->plain_action = needs_frames(move) ? ACTION_BRANCH : move->action;
		if (move < vec_last(&stacks->learnt))
			move->to = move[1].ip;
	}
	known = path_cache_add(&stacks->paths, &key, stacks->learnt.items, stacks->learnt.count);
	stacks->out_of_memory |= !known;
	return known;
}
