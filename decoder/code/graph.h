/*
 * The code graph: each instruction is decoded once, into a node that is a straight run of code up
 * to its first branch. Nodes belong to a region, an unchanging window of a file, and know only
 * their offset in it. So every process and capture that maps the same window shares them.
 *
 * Threads add nodes without a lock. A published node never moves, and only its links change.
 * Their numbers depend on which thread came first, so no output may follow their order.
 */
#pragma once

#include "decoder/code/image.h"
#include "decoder/code/isa/instruction.h"

enum {
	NO_NODE,
	NODE_NOWHERE,  /* stands for an address that has no code */
	NODE_AWAITING, /* stands for a branch target that the trace has yet to give */
	NODE_EVENT,    /* plus an enum isa: no instructions, but an event in code of that set */
	FIRST_REAL_NODE = NODE_EVENT + ISA_COUNT,
};

enum {
	MAX_NODE_INSTRUCTIONS = 255,
	BUCKET_SHIFT = 5, /* see struct region */
};

struct node {
	_Atomic uint32_t next[2]; /* not taken, taken; NO_NODE until first followed */
	uint32_t offset;
	uint16_t size;
	uint8_t instructions;
	uint8_t control; /* enum control, of the last instruction */
	uint8_t kind;    /* enum auxflow_kind, if it is taken */
	uint8_t last_size;
	uint8_t isa;
	bool may_fall_through : 1, changes_set : 1; /* see struct instruction */
	bool stated : 1; /* its extent was given: it is counted, but never followed */
	int32_t displacement;
	uint32_t region;
	uint32_t same_bucket;
};

struct region {
	const struct image *image;
	uint64_t file_offset;
	const uint8_t *bytes; /* see region_load() */
	uint32_t size;
	uint32_t spill; /* more bytes after those, for an instruction that begins in the region */
	uint32_t id;
	uint32_t skew; /* bit 1 of its address, on which the target of Thumb's BLX depends */
	/* Chains of nodes by offset. Near code lands in near buckets, and nothing is rehashed. */
	_Atomic uint32_t *buckets;
	struct file_copy *file; /* that holds `bytes`, or NULL if they are all there */
};

static inline size_t region_bytes_from(const struct region *region, uint64_t offset)
{
	uint64_t end = (uint64_t)region->size + region->spill;

	return end - MIN(offset, end);
}

/* Make up to @size of the `bytes` from @offset ready, and return how many are. */
static inline size_t region_load(const struct region *region, uint64_t offset, size_t size)
{
	size = MIN(size, region_bytes_from(region, offset));
	return !region->file || file_copy_load(region->file,
					       (uint64_t)(region->bytes - region->file->memory) +
						       offset,
					       size)
		       ? size
		       : 0;
}

/* For T32: make the bytes that lead up to @offset ready, and return how many are. */
static inline size_t region_look_back(const struct region *region, enum isa isa, uint64_t offset)
{
	size_t size = MIN(offset, THUMB_LOOK_BACK);

	return isa_is_thumb(isa) ? region_load(region, offset - size, size) : 0;
}

/* Copy up to @size bytes, and return how many. @region may be NULL. */
static inline size_t region_read(const struct region *region, uint64_t offset, uint8_t *buffer,
				 size_t size)
{
	size = region ? region_load(region, offset, size) : 0;
	if (size)
		memcpy(buffer, region->bytes + offset, size);
	return size;
}

struct graph {
	struct node *nodes;
	uint32_t node_capacity;
	_Atomic uint32_t node_count;
	struct region *regions;
	uint32_t region_count;
	struct index_map region_index;
};

/* Adds one thread's nodes. It takes their numbers in chunks, so threads share no cache line. */
struct graph_writer {
	struct graph *graph;
	uint32_t next_node, chunk_end;
	bool full; /* a node could not be added; see graph_fail_full() */
};

/*
 * A place is a node number, or a point in the code that may have no node yet. The second kind
 * comes from an address by one addition, so the walk can ask its memo without finding the node.
 */
static inline uint64_t place_in(const struct region *region, enum isa isa, uint32_t offset)
{
	return (uint64_t)isa << 56 | (uint64_t)region->id << 32 | offset;
}

/* Turns a point in A32 into one in T32. NODE_NOWHERE can have it too, until there is code. */
#define PLACE_THUMB (UINT64_C(1) << 56)

static inline bool place_is_point(uint64_t place)
{
	return place >> 32 & 0xffffff;
}

static inline uint32_t place_offset(const struct graph *graph, uint64_t place)
{
	return place_is_point(place) ? (uint32_t)place : graph->nodes[(uint32_t)place].offset;
}

/* NULL where there is no code. */
static inline const struct region *place_region(const struct graph *graph, uint64_t place)
{
	uint32_t id = place_is_point(place) ? place >> 32 & 0xffffff
					    : graph->nodes[(uint32_t)place].region;

	return id ? &graph->regions[id] : NULL;
}

bool graph_init(struct graph *graph);
void graph_deinit(struct graph *graph);
bool graph_fail_full(const struct graph *graph, struct auxflow_error *error);

/* The caller keeps other threads out of this one call. */
const struct region *graph_region(struct graph *graph, const struct image *image,
				  uint64_t file_offset, uint32_t size, uint64_t address);

/* These give NODE_NOWHERE, and set `full`, when the graph has no room. */
uint32_t graph_node_at_point(struct graph_writer *writer, uint64_t place);
/* A run whose extent is known from elsewhere: @shape has `size` to `last_size` filled in. */
uint32_t graph_stated_node(struct graph_writer *writer, uint64_t place, const struct node *shape);
/* Instructions @first up to @end of a node, as a run that ends with @kind. */
uint32_t graph_part_of(struct graph_writer *writer, uint32_t id, unsigned first, unsigned end,
		       enum auxflow_kind kind);

/* NO_NODE if the successor lies outside the region. */
uint32_t graph_link(struct graph_writer *writer, uint32_t id, bool taken);

/* Where each instruction starts, from the node's start, and last the node's size. */
void node_offsets(const struct graph *graph, const struct node *node,
		  uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1]);

/* The node's bytes from @first up to @end, or NULL if its region does not have them all. */
const uint8_t *node_bytes(const struct graph *graph, const struct node *node, unsigned first,
			  unsigned end);

/* Whether its last instruction is a branch that may not be taken, also if the node is stated. */
bool node_is_conditional(const struct graph *graph, const struct node *node);

/* Whether its last instruction takes its target from a register or memory. */
bool node_is_indirect(const struct graph *graph, const struct node *node);

static inline uint32_t graph_node_at(struct graph_writer *writer, uint64_t place)
{
	return place_is_point(place) ? graph_node_at_point(writer, place) : (uint32_t)place;
}

/* NO_NODE if it is in another mapping. */
ALWAYS_INLINE uint32_t graph_successor(struct graph_writer *writer, const struct node *nodes,
				       uint32_t id, bool taken)
{
	uint32_t next = atomic_load_explicit(&nodes[id].next[taken], memory_order_acquire);

	return likely(next) ? next : graph_link(writer, id, taken);
}

/* 1 if its successor is in T32. */
static inline unsigned node_leads_to_thumb(const struct node *node, bool taken)
{
	return isa_is_thumb(node->isa) != (taken && node->changes_set);
}

/* From the node's start to its successor. */
static inline int64_t node_reach(const struct node *node, bool taken)
{
	return (int64_t)node->size + (node->displacement & -(int32_t)taken);
}
