#include "decoder/walk/group.h"

_Static_assert(sizeof(struct effect) == 32, "two effects must fill a cache line");
_Static_assert(MEMO_LOG <= 16, "`filled_slots` has 16 bits for each");

/* A group ends after so many nodes that need no trace, which bounds its size. */
enum {
	MAX_IDLE_NODES = 8
};

enum purpose {
	FOR_EFFECT,
	FOR_COUNTING,
	FOR_RECORDING
};

/* One walk of one group. All of it lives in registers. */
struct walk {
	struct graph_writer *writer;
	const struct node *nodes;
	uint32_t at, bits, instructions;
	int depth;
	uint32_t callers[MAX_GROUP_PUSHES];
	uint32_t branch; /* Arm: see effect_branch() */

	enum purpose purpose;
	struct worker *lister; /* or NULL */
	struct worker *counter;
	struct pair_counts *targets;
	uint64_t weight;
	struct step *out;
	uint64_t bias;
	bool keeps_untaken;
};

/* Let the node run. @to is an offset in its region, and counts only if @to_is_known. */
ALWAYS_INLINE void run_node(struct walk *walk, bool taken, bool to_is_known, uint64_t to)
{
	const struct node *node = &walk->nodes[walk->at];

	walk->instructions += node->instructions;
	if (walk->lister)
		worker_list_execution(walk->lister, walk->at, taken);
	if (walk->purpose == FOR_COUNTING)
		worker_executions(walk->counter, walk->at)[taken] += walk->weight;
	if (walk->purpose != FOR_RECORDING)
		return;
	*walk->out = (struct step){ .ip = walk->bias + node->offset,
				    .to = to_is_known ? walk->bias + to : 0,
				    .node = walk->at,
				    .kind = node->kind & (uint8_t)-taken };
	walk->out += taken | walk->keeps_untaken;
}

/* Run a node whose successor the code names. False if that is in another mapping. */
ALWAYS_INLINE bool run_direct(struct walk *walk, bool taken)
{
	const struct node *node = &walk->nodes[walk->at];
	uint32_t next = graph_successor(walk->writer, walk->nodes, walk->at, taken);

	run_node(walk, taken, true, node->offset + (uint64_t)node_reach(node, taken));
	if (unlikely(!next))
		return false;
	walk->at = next;
	return true;
}

ALWAYS_INLINE enum group_stop leaves(bool taken)
{
	return taken ? STOP_LEAVES_TAKEN : STOP_LEAVES;
}

/* In PT only conditional branches and compressed returns take a bit. */
ALWAYS_INLINE enum group_stop walk_x86(struct walk *walk, bool has_target, bool uses_stack)
{
	for (unsigned idle = 0; walk->bits > 1 || has_target;) {
		enum control control = walk->nodes[walk->at].control;
		bool taken = walk->bits & 1;

		if (likely(control == CONTROL_CONDITIONAL)) {
			if (unlikely(walk->bits == 1))
				return STOP_CONTRADICTION;
			walk->bits >>= 1;
			idle = 0;
			if (!run_direct(walk, taken))
				return leaves(taken);
			continue;
		}
		if (control == CONTROL_RETURN && uses_stack && walk->bits > 1) {
			if (unlikely(!taken))
				return STOP_CONTRADICTION;
			if (!walk->depth) {
				walk->bits >>= 1;
				run_node(walk, true, false, 0);
				return STOP_RETURN;
			}

			uint32_t site = graph_successor(walk->writer, walk->nodes,
							walk->callers[walk->depth - 1], false);

			if (unlikely(!site))
				return STOP_NONE; /* the next group pops it from the real stack */
			walk->bits >>= 1;
			walk->depth--;
			idle = 0;
			run_node(walk, true, true, walk->nodes[site].offset);
			if (walk->purpose == FOR_COUNTING && walk->targets->slots)
				pair_counts_add(walk->targets, walk->at, site, walk->weight);
			walk->at = site;
			continue;
		}
		if (unlikely(control >= CONTROL_INVALID))
			return STOP_UNREADABLE;
		if (control >= CONTROL_RETURN && !has_target)
			return STOP_NEEDS_TARGET;
		if (control == CONTROL_CALL || control == CONTROL_INDIRECT_CALL) {
			if (walk->depth == MAX_GROUP_PUSHES)
				return STOP_NONE;
			walk->callers[walk->depth++] = walk->at;
		}
		if (control >= CONTROL_RETURN) {
			walk->depth -= control == CONTROL_RETURN; /* compressed or not, it pops */
			run_node(walk, true, false, 0);
			return STOP_AT_TARGET;
		}
		if (!run_direct(walk, control != CONTROL_NEXT))
			return leaves(control != CONTROL_NEXT);
		if (unlikely(++idle == MAX_IDLE_NODES))
			return STOP_SPINNING;
	}
	return STOP_NONE;
}

/* On Arm every branch takes an atom. */
ALWAYS_INLINE enum group_stop walk_arm(struct walk *walk, bool uses_stack)
{
	for (unsigned idle = 0; walk->bits > 1;) {
		const struct node *node = &walk->nodes[walk->at];
		enum control control = node->control;
		bool taken = walk->bits & 1;

		if (unlikely(control >= CONTROL_INVALID))
			return walk->at == NODE_AWAITING ? STOP_NEEDS_TARGET : STOP_UNREADABLE;
		if (unlikely(control == CONTROL_NEXT || control == CONTROL_WAYPOINT)) {
			walk->bits >>= control == CONTROL_WAYPOINT;
			if (!run_direct(walk, false))
				return STOP_LEAVES;
			if (++idle == MAX_IDLE_NODES)
				return STOP_SPINNING;
			continue;
		}
		if (unlikely(!(taken | (control == CONTROL_CONDITIONAL)))) {
			if (node->may_fall_through) {
				walk->bits >>= 1;
				if (!run_direct(walk, false))
					return STOP_LEAVES;
				continue;
			}
			/* Some cores do report a jump to the next instruction as not taken. */
			if (control > CONTROL_CALL || node->displacement)
				return STOP_CONTRADICTION;
			taken = true;
		}
		if (uses_stack) {
			bool calls = control == CONTROL_CALL || control == CONTROL_INDIRECT_CALL;

			if (walk->depth + calls + (control >= CONTROL_RETURN) > MAX_GROUP_PUSHES)
				return STOP_NONE;
			if (calls)
				walk->callers[walk->depth++] = walk->at;
		}
		walk->bits >>= 1;
		if (control >= CONTROL_RETURN) {
			run_node(walk, true, false, 0);
			walk->branch = walk->at;
			walk->at = NODE_AWAITING;
		} else if (!run_direct(walk, taken)) {
			return leaves(taken);
		}
	}
	return walk->at == NODE_AWAITING ? STOP_AT_TARGET : STOP_NONE;
}

ALWAYS_INLINE void walk_group(struct graph_writer *writer, bool x86, struct effect *effect,
			      struct walk *walk)
{
	uint32_t bits = effect->group & (uint32_t)low_bits(GROUP_BITS + 1);
	bool uses_stack = effect->group & GROUP_USES_STACK;

	walk->writer = writer;
	walk->nodes = writer->graph->nodes;
	walk->at = graph_node_at(walk->writer, effect->place);
	walk->bits = bits;

	enum group_stop stop = x86 ? walk_x86(walk, effect->group & GROUP_HAS_TARGET, uses_stack)
				   : walk_arm(walk, uses_stack);

	if (stop == STOP_NONE && walk->bits == bits && (x86 || bits > 1))
		stop = STOP_SPINNING;
	for (int i = 0; i < MAX_GROUP_PUSHES; i++) {
		const struct node *caller = &walk->nodes[walk->callers[i]];

		effect->pushes[i] = caller->offset + caller->size + isa_is_thumb(caller->isa);
	}
	if (walk->branch)
		effect->pushes[MAX_GROUP_PUSHES - 1] = walk->branch;
	effect->next = walk->at;
	effect->instructions = (uint16_t)walk->instructions;
	effect->bits_used = (uint8_t)(__builtin_clz(walk->bits) - __builtin_clz(bits));
	effect->outcome = (uint8_t)((unsigned)walk->depth << 4 | stop);
}

void group_record(struct graph_writer *writer, bool x86, struct effect *effect,
		  const struct recording *recording, uint64_t bias)
{
	step_list *steps = recording->steps;
	struct walk walk = { .purpose = FOR_RECORDING,
			     .out = steps->items + steps->count,
			     .bias = bias,
			     .keeps_untaken = recording->keeps_untaken };

	walk_group(writer, x86, effect, &walk);
	steps->count = (size_t)(walk.out - steps->items);
}

size_t path_expand(struct graph *graph, const struct step *path, bool keeps_untaken,
		   struct step *steps)
{
	/* The path has been walked before, so this adds nothing to the graph. */
	struct graph_writer writer = { .graph = graph };
	struct effect effect = { .place = path->node, .group = path->group };
	step_list list = { .items = steps };

	group_record(&writer, isa_is_x86(graph->nodes[path->node].isa), &effect,
		     &(struct recording){ &list, keeps_untaken }, path->ip);
	if (path->to && list.count)
		steps[list.count - 1].to = path->to;
	return list.count;
}

static const struct effect *remember_path(struct worker *worker, struct effect *slot,
					  struct effect *other, uint64_t place, uint32_t group)
{
	struct walk walk = { .purpose = FOR_EFFECT };

	if (slot->place)
		*other = *slot;
	slot->group = group;
	slot->place = slot->first = graph_node_at(&worker->writer, place);
	walk_group(&worker->writer, worker->x86, slot, &walk);
	slot->place = place;
	return slot;
}

ALWAYS_INLINE void count_for(struct worker *worker, struct worker *lister, struct effect *effect,
			     uint64_t weight)
{
	struct walk walk = { .purpose = FOR_COUNTING,
			     .lister = lister,
			     .counter = worker,
			     .targets = &worker->targets,
			     .weight = weight };

	walk_group(&worker->writer, worker->x86, effect, &walk);
	effect->hits = 0;
}

static NOINLINE void count_and_list(struct worker *worker, struct effect *effect, uint64_t weight)
{
	count_for(worker, worker, effect, weight);
}

static void count_group(struct worker *worker, struct effect *effect, uint64_t weight)
{
	if (worker->executed && weight)
		count_and_list(worker, effect, weight);
	else
		count_for(worker, NULL, effect, weight);
}

NOINLINE const struct effect *memo_miss(struct worker *worker, struct effect *slot, uint64_t place,
					uint32_t group, bool weight)
{
	struct effect *other = &worker->memo[(slot - worker->memo) ^ 1];

	if (other->place == place && other->group == group) {
		other->hits += worker->executions && weight;
		return other;
	}

	if (!worker->executions)
		return remember_path(worker, slot, other, place, group);
	if (slot->place && (!other->place || other->hits < slot->hits))
		slot = other;
	if (slot->hits)
		count_group(worker, slot, slot->hits);
	if (!slot->group)
		worker->filled_slots[worker->filled_count++] = (uint16_t)(slot - worker->memo);
	/* The first walk counts as it goes, so an entry that never hits is free to drop. */
	slot->place = place;
	slot->group = group;
	count_group(worker, slot, weight);
	return slot;
}

void worker_settle(struct worker *worker)
{
	enum {
		AHEAD = 16
	};

	while (worker->filled_count) {
		if (worker->filled_count > AHEAD)
			__builtin_prefetch(
				&worker->memo[worker->filled_slots[worker->filled_count - AHEAD]]);
		struct effect *slot = &worker->memo[worker->filled_slots[--worker->filled_count]];

		if (slot->hits)
			count_group(worker, slot, slot->hits);
		*slot = (struct effect){ 0 };
	}
}
