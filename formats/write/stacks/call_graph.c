/*
 * Callers that are out of sight show only as the flow returns to them. Until then, what runs hangs
 * from an anchor, which is put under them. Anchors are then dissolved, and equal nodes joined.
 */
#include "formats/write/stacks/call_graph.h"

#include "decoder/base/radix_sort.h"
#include "formats/write/stacks/call_numbers.h"
#include "formats/write/stacks/source_frames.h"

enum {
	FEW_ANCHORS = 64, /* only they make nodes that can be joined */
	FEW_NODES = 1 << 16,
	HINTS_LOG = 18,
};

struct graphed_thread {
	uint32_t at;
	uint32_t anchor; /* of the stack, or 0 if its outermost frame was seen to be called */
	uint32_t landed; /* the anchor whose callers are being told, or 0 */
};

/* ---- Nodes ---- */

static uint32_t add_node(call_node_list *nodes, struct call_node like)
{
	like.calls = like.instructions = 0;
	return nodes->count < NO_INDEX && vec_push(nodes, like) ? (uint32_t)nodes->count - 1 : 0;
}

/* 0 when out of memory. */
static uint32_t find_or_add_node(call_node_list *nodes, struct index_map *index,
				 struct call_node like)
{
	uint64_t key = hash_mix(hash_mix(pair_key((int32_t)like.parent, (int32_t)like.site)) +
				(uintptr_t)like.function) +
		       (uintptr_t)like.inlined;
	uint32_t number;

	for (; (number = index_map_get(index, key)) != NO_INDEX; key++) {
		const struct call_node *node = &nodes->items[number];

		if (node->parent == like.parent && node->function == like.function &&
		    node->inlined == like.inlined && node->site == like.site)
			return number;
	}
	number = add_node(nodes, like);
	return number && index_map_put(index, key, number) ? number : 0;
}

static uint32_t number_site(struct call_graph *graph, struct code_point point)
{
	const struct code_point *site = vec_of_pair(&graph->sites, &graph->site_index,
						    (uintptr_t)point.image, point.address, point);

	return site ? (uint32_t)(site - graph->sites.items) : NO_INDEX;
}

static struct code_point point_at(struct call_graph *graph, const struct view *view,
				  uint64_t address)
{
	struct location location = view_locate(view, graph->sink.stacks.finder.store, address);

	return (struct code_point){ location.dso ? location.dso->image : NULL,
				    location.link_address };
}

/* NO_INDEX when out of memory. */
static uint32_t site_at(struct call_graph *graph, const struct view *view, uint64_t address)
{
	if (!address)
		return 0;

	const uint32_t *site =
		vec_of_pair(&graph->seen_sites, &graph->seen_index, view->key, address,
			    number_site(graph, point_at(graph, view, address)));

	return site ? *site : NO_INDEX;
}

static uint32_t owner_of(const struct call_graph *graph, uint32_t number)
{
	return graph->detail == RUNS_BY_FUNCTION ? graph->nodes.items[number].function->index + 1
						 : number;
}

/* ---- Joining ---- */

struct joined {
	uint32_t node; /* in the new list, plus 1; of a dissolved anchor, its parent */
	uint32_t site; /* that its children take, if they know none */
	bool is_in_use;
};

struct joiner {
	struct call_graph *graph;
	bool is_final;
	call_node_list nodes;
	struct index_map index;
	struct joined *joined;
	VEC(uint32_t) waiting; /* for their parents */
};

static bool join_node(struct joiner *joiner, uint32_t number)
{
	struct call_node node = joiner->graph->nodes.items[number];
	struct joined *joined = &joiner->joined[number];
	const struct joined *parent = &joiner->joined[node.parent];
	uint32_t copy = parent->node - 1;

	node.parent = copy;
	if (node.is_anchor && !joined->is_in_use) {
		*joined = (struct joined){ parent->node, node.site, false };
		return true;
	}
	if (!node.site && !node.inlined)
		node.site = parent->site;
	if (!node.function && joiner->is_final)
		node.site = 0;
	copy = node.is_anchor ? add_node(&joiner->nodes, node)
			      : find_or_add_node(&joiner->nodes, &joiner->index, node);
	joiner->nodes.items[copy].calls += node.calls;
	joiner->nodes.items[copy].instructions += node.instructions;
	joined->node = copy + 1;
	return copy;
}

/* Nothing is added any more, so they can stay in their slots. */
static bool renumber_counts(const struct joiner *joiner, struct pair_counts *counts)
{
	for (struct pair_count *count = counts->slots; count < counts->slots + counts->capacity;
	     count++)
		if (count->first)
			count->first = joiner->joined[count->first].node - 1;
	return !counts->out_of_memory;
}

static bool join_counts(const struct joiner *joiner, struct pair_counts *counts)
{
	if (joiner->is_final)
		return renumber_counts(joiner, counts);

	struct pair_counts joined;
	bool made = pair_counts_init(&joined) && !counts->out_of_memory;

	/* Out of order: in that of their hashes, they would pile up at the start of a smaller
	 * table. */
	for (size_t i = 0; made && i < counts->capacity; i++) {
		const struct pair_count *old = &counts->slots[hash_mix(i) & (counts->capacity - 1)];

		if (old->first)
			pair_counts_add(&joined, joiner->joined[old->first].node - 1, old->second,
					old->count);
	}
	pair_counts_deinit(counts);
	*counts = joined;
	return made && !joined.out_of_memory;
}

static bool join_nodes(struct call_graph *graph, bool is_final)
{
	struct joiner joiner = { graph, is_final,
				 .joined = calloc(graph->nodes.count, sizeof *joiner.joined) };
	bool made = joiner.joined && vec_push(&joiner.nodes, graph->nodes.items[0]);

	if (made)
		joiner.joined[0].node = 1;
	vec_foreach (stack, &graph->sink.stacks.stacks)
		if (made && !is_final && (*stack)->user)
			joiner.joined[((struct graphed_thread *)(*stack)->user)->anchor].is_in_use =
				true;
	for (uint32_t number = 1; made && number < graph->nodes.count; number++) {
		for (uint32_t at = number; made && !joiner.joined[at].node;
		     at = graph->nodes.items[at].parent)
			made = vec_push(&joiner.waiting, at);
		while (made && joiner.waiting.count)
			made = join_node(&joiner, joiner.waiting.items[--joiner.waiting.count]);
	}
	made = made &&
	       (graph->detail == RUNS_BY_FUNCTION ? !graph->run_counts.out_of_memory
						  : join_counts(&joiner, &graph->run_counts)) &&
	       join_counts(&joiner, &graph->branches);
	vec_foreach (stack, &graph->sink.stacks.stacks) {
		struct graphed_thread *thread = (*stack)->user;

		if (made && thread)
			*thread = (struct graphed_thread){ joiner.joined[thread->at].node - 1,
							   joiner.joined[thread->anchor].node - 1,
							   0 };
	}
	vec_free(&graph->nodes);
	index_map_free(&graph->node_index);
	graph->nodes = joiner.nodes;
	graph->node_index = joiner.index;
	graph->compact_count = graph->nodes.count;
	graph->anchors = 0;
	if (!is_final)
		memset(graph->hints, 0, sizeof *graph->hints << HINTS_LOG);
	vec_free(&joiner.waiting);
	free(joiner.joined);
	return made;
}

/* ---- Following ---- */

static void count_each_run(struct call_graph *graph, uint32_t number, uint64_t until)
{
	uint32_t owner = owner_of(graph, number);
	struct run run;

	while (read_run(&graph->reader, until, &run)) {
		const struct run_step *step = run.step;

		pair_counts_add(&graph->run_counts, owner,
				(uint64_t)step->node << 16 | (unsigned)run.first << 8 | run.count,
				1);
		if (graph->detail != RUNS_AND_BRANCHES ||
		    run.first + run.count < step->instructions || step->kind == AUXFLOW_KIND_NONE ||
		    step->kind > AUXFLOW_KIND_RETURN)
			continue;

		int64_t reach = (int64_t)(run_target(&graph->reader, step) - step->ip);

		if (reach == (int32_t)reach)
			pair_counts_add(&graph->branches, number,
					(uint64_t)step->node << 32 | (uint32_t)reach, 1);
	}
}

/* What is left before the thread's instruction number @until belongs to node @number. */
ALWAYS_INLINE void count_until(struct call_graph *graph, uint32_t number, uint64_t until)
{
	struct call_node *node = &graph->nodes.items[number];

	node->instructions += until - MIN(until, graph->reader.read);
	if (!node->lacks_source)
		count_each_run(graph, number, until);
	skip_runs(&graph->reader, until);
}

/* The same for the frame that the thread is in, if it @has_frame. */
static void count_runs(struct call_graph *graph, const struct call_stack *stack, bool has_frame,
		       uint64_t until)
{
	if (stack != graph->reader.stack)
		return;
	if (has_frame && !stack->is_hidden)
		count_until(graph, ((const struct graphed_thread *)stack->user)->at, until);
	skip_runs(&graph->reader, until);
}

/* Choose where the outermost @frame goes. Each thread has its own nodes, to count inlined calls. */
static bool begin_stack(struct call_graph *graph, struct graphed_thread *thread,
			const struct call_stack *stack, const struct call_frame *frame)
{
	bool is_all_shown = !graph->sink.stacks.finder.options.chosen;
	bool is_caller = is_all_shown && frame->is_caller && thread->anchor;

	thread->landed = is_caller ? thread->anchor : 0;
	thread->anchor = 0;
	thread->at = find_or_add_node(&graph->nodes, &graph->node_index,
				      (struct call_node){ .comm = stack->context.comm,
							  .site = (uint32_t)stack->context.tid });
	if (thread->at && is_all_shown && (is_caller || frame->first_origin == ORIGIN_FOUND))
		thread->at = thread->anchor =
			add_node(&graph->nodes,
				 (struct call_node){ .parent = thread->at, .is_anchor = true });
	graph->anchors += thread->anchor != 0;
	if (!thread->at || !is_caller)
		return thread->at;

	uint64_t address = frame->is_resumed ? stack->expected : frame->address;
	uint32_t site = site_at(graph, &stack->view, address - (address > 0));

	graph->nodes.items[thread->landed].site = site;
	graph->nodes.items[thread->landed].parent = thread->at;
	return site != NO_INDEX;
}

static NOINLINE uint32_t find_child(struct call_graph *graph, const struct view *view,
				    uint32_t parent, const struct function *function,
				    const struct inlined_call *inlined, uint64_t address)
{
	const struct dso *dso = function->dso;
	struct call_node like = {
		.function = function,
		.inlined = inlined,
		.parent = parent,
		.site = site_at(graph, view, address),
		.address = address,
		.lacks_source = graph->detail != RUNS_AND_BRANCHES && dso &&
				!(dso->image &&
				  source_is_described(graph->sink.stacks.finder.store, dso->image))
	};
	uint32_t number = like.site == NO_INDEX
				  ? 0
				  : find_or_add_node(&graph->nodes, &graph->node_index, like);

	/* Another process has the site at another address. */
	if (number && !inlined)
		graph->nodes.items[number].address = address;
	return number;
}

/* For an @inlined call, or else one from @address. 0 when out of memory. */
ALWAYS_INLINE uint32_t child_for(struct call_graph *graph, const struct view *view, uint32_t parent,
				 const struct function *function,
				 const struct inlined_call *inlined, uint64_t address)
{
	uint32_t *hint = &graph->hints[hash_mix((uintptr_t)function + (uintptr_t)inlined +
						(address << 20) + hash_mix(parent)) >>
				       (64 - HINTS_LOG)];
	const struct call_node *node = &graph->nodes.items[*hint];

	if (likely(node->parent == parent && node->function == function &&
		   node->inlined == inlined && (inlined || node->address == address)))
		return *hint;
	return *hint = find_child(graph, view, parent, function, inlined, address);
}

/* Gives whether the inlined @frame is a new call. */
ALWAYS_INLINE bool begin_stay(struct call_node *node, const struct call_frame *frame)
{
	bool goes_on = stay_goes_on(frame, node->stay_serial, node->address);

	node->stay_serial = frame->serial;
	node->address = goes_on ? MAX(node->address, frame->address) : frame->address;
	return !goes_on;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct call_graph *graph = (struct call_graph *)listener;
	struct graphed_thread *thread = thread_state(stack, sizeof *thread);
	bool is_new = !frame->is_resumed && !frame->is_late;

	if (!thread)
		return false;
	count_runs(graph, stack, stack->depth,
		   is_new && stack->depth ? frame->entry.instructions : stack->now.instructions);
	if (!stack->depth && !(frame->origin == ORIGIN_TAIL_CALL && is_new && thread->anchor) &&
	    !begin_stack(graph, thread, stack, frame))
		return false;

	uint32_t parent = thread->at;
	bool is_inlined = frame->function->role == ROLE_INLINED;

	if (!(thread->at = child_for(graph, &stack->view, parent, frame->function,
				     is_inlined ? frame->at.inlined : NULL,
				     is_inlined ? 0 : address_in_caller(frame))))
		return false;

	struct call_node *node = &graph->nodes.items[thread->at];

	node->calls += (!is_inlined || begin_stay(node, frame)) && frame_entry_is_shown(frame);
	if (unlikely(frame->is_caller) && thread->landed &&
	    graph->nodes.items[thread->landed].parent == parent)
		graph->nodes.items[thread->landed].parent = thread->at;
	return true;
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	struct call_graph *graph = (struct call_graph *)listener;
	struct graphed_thread *thread = stack->user;

	(void)frame, (void)fate;
	count_runs(graph, stack, true, stack->now.instructions);
	thread->at = graph->nodes.items[thread->at].parent;
	return true;
}

static bool take_calls(struct call_listener *listener, struct call_stack *stack,
		       const struct plain_call *first, const struct plain_call *end)
{
	struct call_graph *graph = (struct call_graph *)listener;
	struct {
		uint32_t node;
		uint64_t exit, address; /* in the caller */
	} open[MAX_PLAIN_CALLS + 1], *top = open;

	top->node = ((const struct graphed_thread *)stack->user)->at;
	for (const struct plain_call *call = first; call < end; call++) {
		bool is_inlined = call->origin == ORIGIN_INLINED;
		uint64_t address = is_inlined ? 0 : call->call_site + call->call_size - 1;

		for (; top > open && top - open > call->depth - first->depth; top--) {
			count_until(graph, top->node, top->exit);
			/* A tail call takes over the address of the call that it replaces. */
			address = call->origin == ORIGIN_TAIL_CALL ? top->address : address;
		}
		count_until(graph, top->node, call->entry.instructions);
		top++;
		top->exit = call->exit.instructions;
		top->address = address;
		if (!(top->node = child_for(graph, &stack->view, top[-1].node, call->function,
					    is_inlined ? call->inlined : NULL, top->address)))
			return false;

		struct call_node *node = &graph->nodes.items[top->node];

		node->calls += !is_inlined ||
			       begin_stay(node, &(struct call_frame){ .serial = call->serial,
								      .address = call->address });
	}
	for (; top > open; top--)
		count_until(graph, top->node, top->exit);
	return true;
}

static bool end_flow(struct call_graph *graph)
{
	const struct call_stack *stack = graph->reader.stack;

	count_runs(graph, stack, stack->depth, stack->now.instructions);
	return !graph->reader.out_of_memory &&
	       (graph->anchors < FEW_ANCHORS ||
		graph->nodes.count < 2 * graph->compact_count + FEW_NODES ||
		join_nodes(graph, false));
}

static bool take_flow(struct stack_sink *sink, struct flow_range flow)
{
	struct call_graph *graph = (struct call_graph *)sink;

	return run_reader_take(&graph->reader, &sink->stacks, flow) && end_flow(graph);
}

static bool take(struct stack_sink *sink, const struct span_view *span, struct auxflow_error *error)
{
	struct call_graph *graph = (struct call_graph *)sink;

	if (!span || span->type != SPAN_FLOW)
		return !span || call_stacks_take(&sink->stacks, span) || fail_memory(error);
	return (run_reader_begin(&graph->reader, &sink->stacks, span->context, span->steps) &&
		call_stacks_take(&sink->stacks, span) && end_flow(graph)) ||
	       fail_memory(error);
}

/* ---- Addresses ---- */

static struct code_point start_of(const struct call_graph *graph, const struct node *node)
{
	const struct region *region = &graph->reader.graph->regions[node->region];
	struct image *image = (struct image *)region->image;

	return (struct code_point){ image, locate_in_image(graph->sink.stacks.finder.store, image,
							   region->file_offset + node->offset)
						   .link_address };
}

void code_run_offsets(const struct call_graph *graph, const struct code_run *code,
		      uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1])
{
	offsets[0] = 0;
	if (code->node)
		node_offsets(graph->reader.graph, code->node, offsets);
}

struct code_point counted_branch(const struct call_graph *graph, const struct pair_count *counted,
				 uint64_t *to)
{
	const struct node *node = &graph->reader.graph->nodes[counted->second >> 32];
	struct code_point point = start_of(graph, node);

	*to = point.address + (uint64_t)(int32_t)counted->second;
	point.address += (uint64_t)node->size - node->last_size;
	return point;
}

static struct code_run code_of(const struct call_graph *graph, uint64_t key)
{
	const struct node *node = &graph->reader.graph->nodes[key >> 16];

	return (struct code_run){ start_of(graph, node), node, (uint32_t)graph->code.count,
				  (uint8_t)(key >> 8), (uint8_t)((key >> 8) + key) };
}

static const char *path_of(const struct code_run *code)
{
	return code->start.image ? code->start.image->path ?: "" : "";
}

DEFINE_ORDER(compare_code, struct code_run, BY(start.address) ?: BY(first) ?: BY(end) ?: strcmp(path_of(a), path_of(b)))

/* By address, since the numbers of nodes differ from run to run. */
static bool list_runs(struct call_graph *graph)
{
	const struct pair_counts *counts = &graph->run_counts;
	struct index_map index = { 0 };
	bool made = vec_push(&graph->code, (struct code_run){ .end = 1 });

	for (uint32_t i = 0; made && i < graph->nodes.count; i++)
		if (graph->nodes.items[i].lacks_source && graph->nodes.items[i].instructions)
			made = vec_push(&graph->runs,
					(struct counted_run){
						.owner = owner_of(graph, i),
						.count = graph->nodes.items[i].instructions });
	for (const struct pair_count *count = counts->slots;
	     made && count < counts->slots + counts->capacity; count++) {
		if (!count->first)
			continue;

		const struct code_run *code = vec_find_or_add(&graph->code, &index, count->second,
							      code_of(graph, count->second));

		made = code &&
		       vec_push(&graph->runs, (struct counted_run){ .code = code->number,
								    .owner = count->first,
								    .count = count->count });
	}
	index_map_free(&index);
	vec_sort(&graph->code, compare_code);

	uint32_t *ranks = made ? calloc(graph->code.count + 1, sizeof *ranks) : NULL;

	if (!ranks)
		return false;
	vec_foreach (code, &graph->code)
		ranks[code->number] = (uint32_t)(code - graph->code.items);
	vec_foreach (run, &graph->runs)
		run->code = ranks[run->code];
	free(ranks);
	return vec_radix_sort(&graph->runs, order, 0);
}

/* ---- The pass ---- */

struct auxflow_summary *make_call_graph(struct call_graph *graph, const struct export *export,
					enum graph_detail detail, struct auxflow_error *error)
{
	*graph = (struct call_graph){ .sink = { .listener = { .enter = enter,
							      .leave = leave,
							      .take_calls = take_calls,
							      .takes_chosen_calls = true },
						.take_flow = take_flow,
						.take = take,
						.export = export },
				      .hints = calloc(1 << HINTS_LOG, sizeof *graph->hints),
				      .detail = detail };

	bool made = graph->hints &&
		    run_reader_init(&graph->reader, &export->capture->history.store->graph) &&
		    pair_counts_init(&graph->run_counts) && pair_counts_init(&graph->branches) &&
		    vec_push(&graph->nodes, (struct call_node){ 0 }) &&
		    !number_site(graph, (struct code_point){ 0 });
	struct auxflow_summary *summary =
		made || fail_memory(error) ? follow_calls(&graph->sink, error) : NULL;

	return summary_if(summary, summary && ((join_nodes(graph, true) && list_runs(graph)) ||
					       fail_memory(error)));
}

void call_graph_deinit(struct call_graph *graph)
{
	vec_foreach (stack, &graph->sink.stacks.stacks)
		free((*stack)->user);
	call_stacks_deinit(&graph->sink.stacks);
	run_reader_deinit(&graph->reader);
	pair_counts_deinit(&graph->run_counts);
	pair_counts_deinit(&graph->branches);
	vec_free(&graph->nodes);
	free(graph->hints);
	vec_free(&graph->sites);
	vec_free(&graph->seen_sites);
	vec_free(&graph->code);
	vec_free(&graph->runs);
	index_map_free(&graph->node_index);
	pair_index_free(&graph->site_index);
	pair_index_free(&graph->seen_index);
}
