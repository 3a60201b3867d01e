#include "decoder/walk/walker.h"

/* ---- Addresses ---- */

const struct tlb_entry *walker_translate(struct walker *walker, uint64_t address)
{
	/* Mappings that share a coarse slot, and processes that share addresses, meet here. */
	struct worker *worker = walker->worker;
	struct tlb_entry *fine =
		&worker->fine[((address >> 12) + (hash_mix(walker->view_key) >> 32)) % TLB_ENTRIES];

	if (address - fine->start >= fine->size || fine->view_key != walker->view_key) {
		struct code_lookup lookup = view_lookup(&walker->view, worker->store, address);

		worker->out_of_memory |= lookup.out_of_memory;
		if (!lookup.region) {
			*fine = (struct tlb_entry){ address, 1, NODE_NOWHERE, walker->view_key };
			return fine;
		}
		*fine = (struct tlb_entry){ lookup.mapping->start, lookup.region->size,
					    place_in(lookup.region, walker->isa, 0),
					    walker->view_key };
		if (lookup.only_here) {
			/* Good for this address alone. */
			*fine = (struct tlb_entry){ fine->start, 0, fine->place, 0 };
			return fine;
		}
	}
	*coarse_slot(worker, address) = *fine;
	return fine;
}

size_t walker_read(struct walker *walker, uint64_t address, uint8_t *buffer, size_t size)
{
	const struct tlb_entry *mapped = walker_find(walker, address);
	const struct region *region = place_region(walker->worker->graph, mapped->place);

	return region_read(region, address - mapped->start, buffer, size);
}

static uint64_t thumb_bit_of(const struct walker *walker, uint64_t address)
{
	return address & isa_is_aarch32(walker->isa);
}

/* 1 if the walker is in T32. */
static uint64_t thumb_bit(const struct walker *walker)
{
	uint64_t place = walker->cursor.place;

	return place >> 32 ? thumb_bit_of(walker, place / PLACE_THUMB)
			   : isa_is_thumb(walker->worker->graph->nodes[place].isa);
}

void walker_jump(struct walker *walker, uint64_t address)
{
	uint64_t thumb = thumb_bit_of(walker, address);
	const struct tlb_entry *mapped = walker_find(walker, address - thumb);

	walker->cursor.place =
		mapped->place + (address - thumb - mapped->start) + thumb * PLACE_THUMB;
	walker->cursor.bias = mapped->start;
}

static void check_watch(struct walker *walker, uint64_t address)
{
	if (unlikely(address == walker->watch.address) && address)
		walker->watch.notify(walker->watch.context);
}

static void retranslate(struct walker *walker, enum isa isa)
{
	bool has_address = walker->cursor.place && walker->cursor.place != NODE_AWAITING;
	uint64_t thumb = has_address && isa_is_aarch32(isa) ? thumb_bit(walker) : 0;

	walker->isa = isa;
	walker->view_key = walker->view.key ^ (uint64_t)isa << 60;
	if (has_address)
		walker_jump(walker, walker_address(walker) | thumb);
}

void walker_set_view(struct walker *walker, const struct view *view)
{
	bool changed = view->key != walker->view.key;

	walker->view = *view;
	if (changed)
		retranslate(walker, walker->isa);
}

void walker_set_isa(struct walker *walker, enum isa isa)
{
	assert(!isa_is_thumb(isa));
	if (isa != walker->isa)
		retranslate(walker, isa);
}

void walker_arrive(struct walker *walker, uint64_t address)
{
	if (walker->target_is_open && likely(!walker->worker->out_of_memory))
		vec_last(walker->recording.steps)->to = address - thumb_bit_of(walker, address);
	walker->target_is_open = false;
	walker_jump(walker, address);
	if (walker->open_branch && walker->worker->targets.slots)
		pair_counts_add(&walker->worker->targets, walker->open_branch, walker->cursor.place,
				1);
	walker->open_branch = NO_NODE;
}

void walker_arrive_late(struct walker *walker, uint64_t address)
{
	walker->deferred_targets++;
	walker->target_is_open = walker->mode == WALK_RECORD;
	walker_arrive(walker, address);
}

void walker_reopen_target(struct walker *walker)
{
	const step_list *steps = walker->recording.steps;

	walker->target_is_open =
		walker->mode == WALK_RECORD && steps->count &&
		(vec_last(steps)->group || vec_last(steps)->to == walker_address(walker));
}

void walker_leave(struct walker *walker)
{
	walker->target_is_open = false;
	walker->cursor.place = walker->open_branch = NO_NODE;
	walker->cursor.bias = walker->cursor.bits = 0;
	walker->cursor.bit_count = 0;
}

/* ---- Groups ---- */

static const struct effect *walk_group(struct walker *walker, struct effect *effect)
{
	struct worker *worker = walker->worker;
	struct recording discard = { &worker->discarded, false };
	bool records = walker->mode == WALK_RECORD;
	step_list *steps = walker->recording.steps;

	if (walker->mode == WALK_COUNT)
		return memo_look_up(worker, worker->memo, effect->place, effect->group, true, true);
	if (unlikely(records && !vec_reserve(steps, MAX_GROUP_STEPS))) {
		worker->out_of_memory = true;
		records = false;
	}
	worker->discarded.count = 0;
	group_record(&worker->writer, worker->x86, effect, records ? &walker->recording : &discard,
		     walker->cursor.bias);
	if (records && effect->instructions) {
		enum group_stop stop = effect_stop(effect);

		walker->target_is_open = stop == STOP_AT_TARGET || stop == STOP_RETURN ||
					 effect->next == NODE_AWAITING;
	}
	return effect;
}

enum walk_result walker_return(struct walker *walker)
{
	if (!walker->cursor.depth)
		return WALK_EMPTY_STACK;
	walker_arrive(walker, walker->stack[--walker->cursor.depth % RETURN_STACK_SIZE]);
	return WALK_OK;
}

/* Brent's cycle check: compare with a mark that moves on at each power of two. */
static bool is_endless(struct walker *walker, unsigned visits)
{
	uint64_t address = walker_address(walker);

	if (visits > 1 && walker->loop_check.address == address &&
	    walker->loop_check.bit_count == walker->cursor.bit_count)
		return true;
	if (!(visits & (visits - 1))) {
		walker->loop_check.address = address;
		walker->loop_check.bit_count = walker->cursor.bit_count;
	}
	return false;
}

enum walk_result walker_handle_stop(struct walker *walker, enum group_stop stop, unsigned stops)
{
	const struct node *node = &walker->worker->graph->nodes[walker->cursor.place];
	bool taken = stop == STOP_LEAVES_TAKEN;

	if (stops == 1)
		walker->loop_check.bit_count = UINT32_MAX;
	switch (stop) {
	case STOP_RETURN:
		walker->target_is_open = walker->mode == WALK_RECORD;
		return walker_return(walker);
	case STOP_LEAVES:
	case STOP_LEAVES_TAKEN:
		walker_jump(walker, (walker_address(walker) + (uint64_t)node_reach(node, taken)) |
					    node_leads_to_thumb(node, taken));
		check_watch(walker, walker_address(walker));
		__attribute__((fallthrough));
	case STOP_SPINNING:
		return is_endless(walker, stops) ? WALK_CONTRADICTION : WALK_OK;
	case STOP_NEEDS_TARGET:
		return walker->rules && !walker->worker->x86 ? walker_return(walker)
							     : WALK_NEEDS_TARGET;
	case STOP_UNREADABLE:
		return node->control == CONTROL_INVALID ? WALK_CONTRADICTION : WALK_UNREADABLE;
	default:
		return WALK_CONTRADICTION;
	}
}

static enum walk_result follow(struct walker *walker, bool to_branch)
{
	struct walk_cursor *cursor = &walker->cursor;
	bool is_stalled = false; /* at the branch, with more than a group of bits after it */

	for (unsigned stops = 0; to_branch || cursor->bit_count;) {
		unsigned count = MIN(cursor->bit_count, GROUP_BITS);
		struct effect scratch = { .place = cursor->place };

		scratch.group = (uint16_t)cursor->bits | 1U << count | walker->rules;
		if (to_branch && (count == cursor->bit_count || is_stalled))
			scratch.group |= GROUP_HAS_TARGET;

		const struct effect *effect = walk_group(walker, &scratch);
		enum group_stop stop = effect_stop(effect);

		if (effect->instructions)
			walker->open_branch = walker->mode == WALK_COUNT
						      ? effect_branch(effect, walker->worker->x86)
						      : NO_NODE;
		cursor->place = effect->next;
		cursor->bits >>= effect->bits_used;
		cursor->bit_count -= effect->bits_used;
		cursor->instructions += effect->instructions;
		cursor->depth = stack_apply(walker->stack, cursor->depth, cursor->bias, effect);
		if (to_branch && stop == STOP_AT_TARGET)
			break;
		is_stalled = to_branch && stop == STOP_NEEDS_TARGET;
		if (stop <= STOP_AT_TARGET || is_stalled)
			continue;

		enum walk_result result = walker_handle_stop(walker, stop, ++stops);

		if (result != WALK_OK)
			return result;
	}
	return WALK_OK;
}

enum walk_result walker_flush(struct walker *walker)
{
	return follow(walker, false);
}

enum walk_result walker_run_to_branch(struct walker *walker)
{
	return follow(walker, true);
}

/* ---- Single nodes ---- */

static void record(struct walker *walker, struct step step)
{
	bool taken = step.kind != AUXFLOW_KIND_NONE;

	walker->target_is_open = false;
	walker->open_branch =
		walker->mode == WALK_COUNT && taken && !step.to && step_has_code(&step) ? step.node
											: NO_NODE;
	if (walker->mode != WALK_RECORD || !(taken || walker->recording.keeps_untaken))
		return;
	if (vec_push(walker->recording.steps, step))
		walker->target_is_open = !step.to;
	else
		walker->worker->out_of_memory = true;
}

static void run_node(struct walker *walker, uint32_t id, bool taken, uint64_t to)
{
	const struct node *node = &walker->worker->graph->nodes[id];

	walker->cursor.instructions += node->instructions;
	if (walker->mode == WALK_COUNT)
		worker_execution(walker->worker, id, taken);
	record(walker, (struct step){ .ip = walker->cursor.bias + node->offset,
				      .to = to,
				      .node = id,
				      .kind = taken ? node->kind : AUXFLOW_KIND_NONE });
}

const struct node *walker_node(struct walker *walker)
{
	walker->cursor.place = graph_node_at(&walker->worker->writer, walker->cursor.place);
	return &walker->worker->graph->nodes[walker->cursor.place];
}

/* Go past the current node, whose successor the code names. With @commit it runs. */
static void pass_direct(struct walker *walker, bool taken, bool commit)
{
	const struct node *node = walker_node(walker);
	uint64_t address = walker_address(walker),
		 next = address + (uint64_t)node_reach(node, taken);

	if (commit)
		run_node(walker, (uint32_t)walker->cursor.place, taken, next);
	if (commit && node->control == CONTROL_CALL)
		walker->stack[walker->cursor.depth++ % RETURN_STACK_SIZE] = address + node->size;
	walker_jump(walker, next | node_leads_to_thumb(node, taken));
	if (commit)
		check_watch(walker, next);
}

static bool needs_no_trace(const struct node *node)
{
	return node->control == CONTROL_NEXT ||
	       (isa_is_x86(node->isa) &&
		(node->control == CONTROL_JUMP || node->control == CONTROL_CALL));
}

/* The first @size bytes of the current node, or NO_NODE if no instruction ends there. */
static uint32_t find_part(struct walker *walker, unsigned size, enum auxflow_kind kind)
{
	const struct node *node = walker_node(walker);
	uint32_t whole = (uint32_t)walker->cursor.place;
	struct node_part *known = &walker->worker->parts[(whole * 31 + size) % NODE_PARTS];
	const struct node *part = &walker->worker->graph->nodes[known->part];

	if (known->whole == whole && part->size == size && part->kind == kind)
		return known->part;

	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];
	unsigned count = 0;

	node_offsets(walker->worker->graph, node, offsets);
	while (offsets[count] < size)
		count++;
	if (offsets[count] != size)
		return NO_NODE;
	*known = (struct node_part){ whole, graph_part_of(&walker->worker->writer, whole, 0, count,
							  kind) };
	return known->part;
}

/* Run the current node up to @size bytes into it. */
static enum walk_result run_part(struct walker *walker, unsigned size, enum auxflow_kind kind,
				 bool commit)
{
	uint32_t part = find_part(walker, size, kind);
	uint64_t end = walker_address(walker) + size;

	if (part == NO_NODE)
		return WALK_CONTRADICTION;
	if (commit)
		run_node(walker, part, kind != AUXFLOW_KIND_NONE, kind ? 0 : end);
	walker_jump(walker, end | thumb_bit(walker));
	return WALK_OK;
}

static enum walk_result run_until(struct walker *walker, uint64_t address, enum auxflow_kind kind,
				  bool commit)
{
	for (unsigned visits = 1; walker_address(walker) != address; visits++) {
		const struct node *node = walker_node(walker);
		uint64_t distance = address - walker_address(walker);

		if (node->control >= CONTROL_INVALID)
			return walker_handle_stop(walker, STOP_UNREADABLE, visits);
		if (distance < (uint64_t)node->size + (node->control == CONTROL_NEXT))
			return run_part(walker, (unsigned)distance, kind, commit);
		if (!needs_no_trace(node) || is_endless(walker, visits))
			return WALK_CONTRADICTION;
		pass_direct(walker, node->control != CONTROL_NEXT, commit);
	}
	return WALK_OK;
}

enum walk_result walker_run_until(struct walker *walker, uint64_t address, enum auxflow_kind kind)
{
	/* Only the address proves that this code ran, so first see that the walk gets there. */
	struct walk_cursor start = walker->cursor;
	enum walk_result result = run_until(walker, address, kind, false);

	if (result != WALK_OK)
		return result;
	walker->cursor = start;
	return run_until(walker, address, kind, true);
}

enum walk_result walker_run_out(struct walker *walker, uint64_t address)
{
	for (unsigned visits = 1;; visits++) {
		const struct node *node = walker_node(walker);
		uint64_t here = walker_address(walker);

		if (node->control >= CONTROL_RETURN)
			return walker_run_to_branch(walker);

		bool taken = node->control != CONTROL_NEXT;

		if (node->control == CONTROL_CONDITIONAL && here + node->size == address)
			taken = false;

		bool leaves = here + (uint64_t)node_reach(node, taken) == address;

		if (!leaves && address - here < node->size && node->control != CONTROL_JUMP &&
		    node->control != CONTROL_CALL && address != here)
			return run_part(walker, (unsigned)(address - here), AUXFLOW_KIND_NONE,
					true);
		if (!leaves && (!needs_no_trace(node) || is_endless(walker, visits)))
			return WALK_CONTRADICTION;
		pass_direct(walker, taken, true);
		if (leaves)
			return WALK_OK;
	}
}

void walker_event(struct walker *walker, uint64_t ip, enum auxflow_kind kind)
{
	uint32_t node = NODE_EVENT + walker->isa + (uint32_t)thumb_bit(walker);

	record(walker, (struct step){ .ip = ip, .node = node, .kind = (uint8_t)kind });
}

void walker_stated_run(struct walker *walker, uint64_t ip, const struct node *shape)
{
	bool taken = shape->kind != AUXFLOW_KIND_NONE;

	walker_arrive(walker, ip);
	if (!place_is_point(walker->cursor.place))
		return;
	check_watch(walker, ip);
	walker->stated_instructions += shape->instructions;
	run_node(walker, graph_stated_node(&walker->worker->writer, walker->cursor.place, shape),
		 taken, taken ? 0 : walker_address(walker) + shape->size);
	if (taken)
		walker->cursor.place = NODE_AWAITING;
	else
		walker_jump(walker, ip + shape->size);
}
