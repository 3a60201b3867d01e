/*
 * The walk proceeds in groups of up to 16 decisions (TNT bits or atoms). What a group does depends
 * only on its place and its bits: calls and returns inside it cancel, and it stops at a return to
 * an outside caller. So a count of the flow remembers each group's effect in a memo, and a hit
 * costs one lookup and one increment. The nodes get their counts when the entry is settled.
 */
#pragma once

#include "decoder/walk/worker.h"

enum {
	GROUP_BITS = 16,            /* oldest lowest, under a stop bit */
	GROUP_HAS_TARGET = 1 << 17, /* PT: walk on to the branch that an address packet is for */
	GROUP_MASK = (1 << 19) - 1,
	GROUP_USES_STACK = 1 << 18, /* return compression, or Arm's return stack */
};

enum group_stop {
	STOP_NONE,      /* go on from `next` */
	STOP_AT_TARGET, /* the last branch needs an address: in PT that is `next`, which ran */
	STOP_RETURN,    /* PT: go on from the top of the return stack */
	STOP_SPINNING,  /* go on from `next`, which may be in a loop that needs no trace */
	STOP_LEAVES,    /* `next` ran, and its successor is in another mapping */
	STOP_LEAVES_TAKEN,
	/* In these, `next` did not run. */
	STOP_NEEDS_TARGET,
	STOP_UNREADABLE,
	STOP_CONTRADICTION,
};

enum {
	MAX_GROUP_PUSHES = 2
};

/* Two of these fill a cache line, and are each other's second choice in the memo. */
struct effect {
	uint64_t place;
	uint32_t group;
	union {
		uint32_t hits;  /* in a count: not yet added to the nodes */
		uint32_t first; /* else: the node at `place` */
	};
	uint32_t pushes[MAX_GROUP_PUSHES]; /* return addresses, as offsets in the region */
	uint32_t next;
	uint16_t instructions;
	uint8_t bits_used;
	uint8_t outcome; /* see below */
};

static inline enum group_stop effect_stop(const struct effect *effect)
{
	return effect->outcome & 15;
}

/* The change in the depth of the return stack: -1 to MAX_GROUP_PUSHES. */
static inline int effect_depth(const struct effect *effect)
{
	return (int8_t)effect->outcome >> 4;
}

/*
 * The branch at the end of the group that waits for its target, or NO_NODE. On Arm `next` does not
 * tell it, so it takes the place of the last push.
 */
ALWAYS_INLINE uint32_t effect_branch(const struct effect *effect, bool x86)
{
	if (!x86)
		return effect->next == NODE_AWAITING ? effect->pushes[MAX_GROUP_PUSHES - 1]
						     : NO_NODE;
	return effect_stop(effect) == STOP_AT_TARGET || effect_stop(effect) == STOP_RETURN
		       ? effect->next
		       : NO_NODE;
}

/* Add all remembered hits to `executions`, and empty the memo. Needed before 2^32 lookups, and
 * last. */
void worker_settle(struct worker *worker);

ALWAYS_INLINE void worker_list_execution(struct worker *worker, uint32_t node, bool taken)
{
	if (unlikely(!worker_executions(worker, node)[taken]))
		worker->executed[worker->executed_count++] = 2 * node + taken;
}

static inline void worker_execution(struct worker *worker, uint32_t node, bool taken)
{
	if (worker->executed)
		worker_list_execution(worker, node, taken);
	worker_executions(worker, node)[taken]++;
}

const struct effect *memo_miss(struct worker *worker, struct effect *slot, uint64_t place,
			       uint32_t group, bool weight);

ALWAYS_INLINE struct effect *memo_slot(struct effect *memo, uint64_t place, uint32_t group)
{
	return &memo[hash_mix(place ^ (uint64_t)group << 24) >> (64 - MEMO_LOG)];
}

/* A group's effect. In a count, it is passed @weight times. */
ALWAYS_INLINE const struct effect *memo_look_up(struct worker *worker, struct effect *memo,
						uint64_t place, uint32_t group, const bool counting,
						bool weight)
{
	struct effect *slot = memo_slot(memo, place, group);

	if (unlikely(slot->place != place || slot->group != group))
		return memo_miss(worker, slot, place, group, weight);
	if (counting)
		slot->hits += weight;
	return slot;
}

/* Where the steps of a walk go. */
struct recording {
	step_list *steps;
	bool keeps_untaken; /* else only taken branches are kept */
};

/* No group has more steps than this. */
enum {
	MAX_GROUP_STEPS = 256
};

/*
 * Walk the group in @effect and fill in the rest of it. The steps are appended to @recording, which
 * must have room. One whose target the group does not know has `to` 0.
 */
void group_record(struct graph_writer *writer, bool x86, struct effect *effect,
		  const struct recording *recording, uint64_t bias);

/* Put the steps that @path stands for in @steps, which needs MAX_GROUP_STEPS. Returns how many. */
size_t path_expand(struct graph *graph, const struct step *path, bool keeps_untaken,
		   struct step *steps);
