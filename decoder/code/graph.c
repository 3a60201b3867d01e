#include "decoder/code/graph.h"

#include "decoder/base/pages.h"

#include <sys/resource.h>

enum {
	MAX_NODES = 1 << 25,
	MAX_REGIONS = 1 << 18,
	NODES_IN_LOT = 128,
	SMALL_GRAPH_BYTES = 512 << 10,
	/* The most that a decoder looks at. */
	INSTRUCTION_BYTES = 32,
};

/* The node table is reserved whole, which must leave room under a limit on address space. */
static uint32_t node_capacity(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(RLIMIT_AS, &limit);
	return (uint32_t)MIN(limit.rlim_cur / 8 / sizeof(struct node), MAX_NODES);
}

bool graph_init(struct graph *graph)
{
	*graph = (struct graph){ .node_capacity = node_capacity(),
				 .node_count = FIRST_REAL_NODE,
				 .region_count = 1 };
	graph->nodes =
		pages_allocate(graph->node_capacity * sizeof(struct node), SMALL_GRAPH_BYTES);
	graph->regions = pages_allocate(MAX_REGIONS * sizeof(struct region),
					MAX_REGIONS * sizeof(struct region));
	if (!graph->nodes || !graph->regions)
		return false;
	for (uint32_t id = 0; id < FIRST_REAL_NODE; id++) {
		graph->nodes[id].control = CONTROL_CUT_OFF;
		graph->nodes[id].isa = (uint8_t)(id < NODE_EVENT ? 0 : id - NODE_EVENT);
	}
	return true;
}

void graph_deinit(struct graph *graph)
{
	for (uint32_t i = 1; i < graph->region_count; i++)
		free(graph->regions[i].buckets);
	pages_free(graph->nodes, graph->node_capacity * sizeof(struct node));
	pages_free(graph->regions, MAX_REGIONS * sizeof(struct region));
	index_map_free(&graph->region_index);
}

bool graph_fail_full(const struct graph *graph, struct auxflow_error *error)
{
	return fail(error, AUXFLOW_ERROR_LIMIT,
		    "more than %u different blocks of code ran; decode a part with --time or --pid",
		    graph->node_capacity);
}

const struct region *graph_region(struct graph *graph, const struct image *image,
				  uint64_t file_offset, uint32_t size, uint64_t address)
{
	uint32_t skew = address & 2;
	uint64_t key = hash_mix(hash_mix((uintptr_t)image) + file_offset) + size;

	for (uint32_t id; (id = index_map_get(&graph->region_index, key)) != NO_INDEX; key++) {
		const struct region *known = &graph->regions[id];

		if (known->image == image && known->file_offset == file_offset &&
		    known->size == size && known->skew == skew)
			return known;
	}

	uint32_t id = graph->region_count;
	_Atomic uint32_t *buckets = calloc((size >> BUCKET_SHIFT) + 1, sizeof *buckets);

	if (id == MAX_REGIONS || !buckets || !index_map_put(&graph->region_index, key, id)) {
		free(buckets);
		return NULL;
	}
	graph->regions[graph->region_count++] =
		(struct region){ image, file_offset, image->memory + file_offset,
				 size,  0,           id,
				 skew,  buckets,     image->file };
	return &graph->regions[id];
}

static bool same_run(const struct node *a, const struct node *b)
{
	return a->offset == b->offset && a->isa == b->isa && a->stated == b->stated &&
	       (!a->stated ||
		(a->size == b->size && a->instructions == b->instructions && a->kind == b->kind));
}

static uint32_t find_in_chain(const struct graph *graph, uint32_t id, const struct node *wanted)
{
	while (id && !same_run(&graph->nodes[id], wanted))
		id = graph->nodes[id].same_bucket;
	return id;
}

/* Complete the @instruction at offset @at, which ends a run. */
static struct instruction in_place(const struct region *region, enum isa isa, uint32_t at,
				   struct instruction instruction)
{
	if (!isa_is_thumb(isa) || instruction.kind == AUXFLOW_KIND_NONE)
		return instruction;
	return thumb_in_place(instruction, region->bytes + at, region_look_back(region, isa, at),
			      region->skew + at);
}

static void discover(const struct region *region, struct node *node)
{
	enum {
		LOADED_AHEAD = 256
	};
	uint64_t loaded_end = 0;

	node->control = CONTROL_NEXT;
	do {
		uint32_t at = node->offset + node->size;

		if (at + INSTRUCTION_BYTES > loaded_end)
			loaded_end = at + region_load(region, at, LOADED_AHEAD);

		struct instruction instruction =
			instruction_decode(node->isa, region->bytes + at, loaded_end - at);

		if (instruction.control >= CONTROL_INVALID) {
			/* It gets a node of its own, so that the sound run before it counts. */
			if (!node->instructions)
				node->control = instruction.control;
			return;
		}
		if (unlikely(isa_is_aarch32(node->isa))) {
			instruction = in_place(region, node->isa, at, instruction);
			node->may_fall_through = instruction.may_fall_through;
			node->changes_set = instruction.changes_set;
		}
		node->instructions++;
		node->size += instruction.size;
		node->last_size = instruction.size;
		node->control = instruction.control;
		node->kind = instruction.kind;
		node->displacement = instruction.displacement;
	} while (node->control == CONTROL_NEXT && node->instructions < MAX_NODE_INSTRUCTIONS &&
		 node->offset + node->size < region->size);
}

static bool take_lot(struct graph_writer *writer)
{
	struct graph *graph = writer->graph;

	if (!writer->full) {
		writer->next_node = writer->chunk_end =
			atomic_fetch_add(&graph->node_count, NODES_IN_LOT);
		writer->full = writer->next_node + NODES_IN_LOT > graph->node_capacity;
	}
	if (!writer->full)
		writer->chunk_end += NODES_IN_LOT;
	return !writer->full;
}

/* Find the node like @wanted, or add it. If two threads race, both get the winner's. */
static uint32_t intern(struct graph_writer *writer, const struct node *wanted)
{
	struct graph *graph = writer->graph;
	const struct region *region = &graph->regions[wanted->region];
	_Atomic uint32_t *bucket = &region->buckets[wanted->offset >> BUCKET_SHIFT];
	/* New code is in no cache, and neither is its bucket: wait for both at once. */
	__builtin_prefetch(region->bytes + wanted->offset);
	__builtin_prefetch(region->bytes + MIN(wanted->offset + 64, region->size));

	uint32_t head = atomic_load_explicit(bucket, memory_order_acquire);
	uint32_t id = find_in_chain(graph, head, wanted);

	if (id)
		return id;
	if (writer->next_node == writer->chunk_end && !take_lot(writer))
		return NODE_NOWHERE;

	struct node *node = &graph->nodes[writer->next_node];

	memcpy(node, wanted, sizeof *node);
	if (!node->stated)
		discover(region, node);
	do {
		node->same_bucket = head;
		if (atomic_compare_exchange_strong(bucket, &head, writer->next_node))
			return writer->next_node++;
	} while (!(id = find_in_chain(graph, head, wanted)));
	return id;
}

static struct node node_at_point(uint64_t place)
{
	return (struct node){ .isa = (uint8_t)(place >> 56),
			      .region = place >> 32 & 0xffffff,
			      .offset = (uint32_t)place };
}

uint32_t graph_node_at_point(struct graph_writer *writer, uint64_t place)
{
	struct node wanted = node_at_point(place);

	return intern(writer, &wanted);
}

uint32_t graph_stated_node(struct graph_writer *writer, uint64_t place, const struct node *shape)
{
	struct node wanted = node_at_point(place);

	wanted.stated = true;
	wanted.control = CONTROL_INVALID;
	wanted.size = shape->size;
	wanted.instructions = shape->instructions;
	wanted.kind = shape->kind;
	wanted.last_size = shape->last_size;
	return intern(writer, &wanted);
}

uint32_t graph_part_of(struct graph_writer *writer, uint32_t id, unsigned first, unsigned end,
		       enum auxflow_kind kind)
{
	const struct node *node = &writer->graph->nodes[id];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	node_offsets(writer->graph, node, offsets);

	struct node shape = { .size = (uint16_t)(offsets[end] - offsets[first]),
			      .instructions = (uint8_t)(end - first),
			      .kind = (uint8_t)kind,
			      .last_size = (uint8_t)(offsets[end] - offsets[end - 1]) };

	return graph_stated_node(writer,
				 place_in(&writer->graph->regions[node->region], node->isa,
					  node->offset + offsets[first]),
				 &shape);
}

uint32_t graph_link(struct graph_writer *writer, uint32_t id, bool taken)
{
	struct node *node = &writer->graph->nodes[id];
	uint64_t offset = node->offset + (uint64_t)node_reach(node, taken);

	if (offset >= writer->graph->regions[node->region].size)
		return NO_NODE;

	struct node wanted = { .isa = node->isa ^ (taken && node->changes_set),
			       .region = node->region,
			       .offset = (uint32_t)offset };
	uint32_t next = intern(writer, &wanted);

	if (next != NODE_NOWHERE)
		atomic_store_explicit(&node->next[taken], next, memory_order_release);
	return next;
}

const uint8_t *node_bytes(const struct graph *graph, const struct node *node, unsigned first,
			  unsigned end)
{
	const struct region *region = &graph->regions[node->region];

	return first < end && region_load(region, node->offset, end) == end
		       ? region->bytes + node->offset + first
		       : NULL;
}

static struct instruction last_instruction(const struct graph *graph, const struct node *node)
{
	unsigned at = (unsigned)node->size - node->last_size;
	const uint8_t *last = node->stated ? node_bytes(graph, node, at, node->size) : NULL;

	if (!last)
		return (struct instruction){ .control = node->control,
					     .may_fall_through = node->may_fall_through };
	return in_place(&graph->regions[node->region], node->isa, node->offset + at,
			instruction_decode(node->isa, last, node->last_size));
}

bool node_is_conditional(const struct graph *graph, const struct node *node)
{
	struct instruction last = last_instruction(graph, node);

	return last.control == CONTROL_CONDITIONAL || last.may_fall_through;
}

bool node_is_indirect(const struct graph *graph, const struct node *node)
{
	enum control control = last_instruction(graph, node).control;

	return control >= CONTROL_RETURN && control < CONTROL_INVALID;
}

void node_offsets(const struct graph *graph, const struct node *node,
		  uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1])
{
	const struct region *region = &graph->regions[node->region];
	size_t loaded = region_load(region, node->offset, (size_t)node->size + INSTRUCTION_BYTES);
	unsigned at = 0;

	for (unsigned i = 0; i < node->instructions; i++) {
		uint32_t offset = node->offset + at;

		offsets[i] = (uint16_t)at;
		at += instruction_decode(node->isa, region->bytes + offset,
					 loaded - MIN(at, loaded))
			      .size;
		at = MIN(at, node->size); /* a library may have sized these differently */
	}
	offsets[node->instructions] = node->size;
}
