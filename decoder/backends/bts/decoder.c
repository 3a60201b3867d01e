/* The backend for Intel BTS, whose records are the two ends of each taken branch. */
#include "decoder/backends/backends.h"
#include "decoder/backends/bts/handlers.h"
#include "decoder/backends/bts/record.h"

enum {
	MAX_HELD_JUMPS = 8,

	RECORDS_IN_TURN = 64,
};

struct bts_decoder {
	bool is_aligned;
	bool has_begun;    /* a record of this sequence has been read */
	bool is_following; /* the flow is known up to the target of the last record */
	const struct fragment *fragment;

	/*
	 * The walker takes decisions many at a time, and needs none for a direct jump. So it can
	 * lag by its waiting bits, and then by these jumps, behind the node `ahead`.
	 */
	struct bts_record jumps[MAX_HELD_JUMPS];
	unsigned jump_count;
	uint32_t ahead;

	struct handler_names handler_names;
};

static bool in_kernel(uint64_t address)
{
	return address >> 63;
}

static bool is_traced(const struct capture *capture, uint64_t address)
{
	return in_kernel(address) ? capture->traces_kernel : !capture->excludes_user;
}

static bool is_direct(const struct node *node)
{
	return node->control <= CONTROL_CALL;
}

static void check_walk(struct unit_decoder *unit, enum walk_result result)
{
	if (result != WALK_OK)
		unit_walk_failed(unit, result, AUXFLOW_CAUSE_WRONG_CODE);
}

static void run_whole(struct walker *walker, const struct node *node, bool taken)
{
	struct node shape = { .size = node->size,
			      .instructions = node->instructions,
			      .last_size = node->last_size,
			      .kind = taken ? node->kind : AUXFLOW_KIND_NONE };

	walker_stated_run(walker, walker_address(walker), &shape);
}

/* Pass the branches that were not taken, to the node with @address or one that cannot be passed. */
static const struct node *pass_untaken(struct walker *walker, uint64_t address, bool commit)
{
	for (;;) {
		const struct node *node = walker_node(walker);
		uint64_t here = walker_address(walker);

		if (address - here < node->size ||
		    (node->control != CONTROL_CONDITIONAL && node->control != CONTROL_NEXT))
			return node;
		if (commit)
			run_whole(walker, node, false);
		else
			walker_jump(walker, here + node->size);
	}
}

/* How a record explains the way out of the code that was running. */
enum exit {
	EXIT_NONE,
	EXIT_BRANCH,
	EXIT_INTERRUPT,
	EXIT_EITHER /* of those two */
};

/* INT and its kin lead to a handler by themselves, and SYSCALL and SYSENTER never do. */
static bool is_software_interrupt(const struct walker *walker, const struct node *node, uint64_t ip)
{
	uint8_t opcode = 0;

	if (node->kind != AUXFLOW_KIND_SYSCALL)
		return false;
	view_read(&walker->view, walker->worker->store, ip, &opcode, 1);
	return opcode != 0x0f;
}

/* For a @record that comes from an instruction that can lead anywhere. */
static enum exit find_indirect_exit(struct unit_decoder *unit, const struct node *node,
				    struct bts_record record)
{
	struct bts_decoder *decoder = (struct bts_decoder *)unit->backend_state;
	const struct walker *walker = &unit->builder.walker;

	if (!in_kernel(record.to) || is_software_interrupt(walker, node, record.from))
		return EXIT_BRANCH;
	if (!in_kernel(record.from) && node->kind != AUXFLOW_KIND_SYSCALL)
		return EXIT_INTERRUPT;

	enum target_kind target = bts_classify_target(&decoder->handler_names, walker, record.to);

	if (target == TARGET_UNNAMED)
		return EXIT_EITHER;
	return target == TARGET_HANDLER ? EXIT_INTERRUPT : EXIT_BRANCH;
}

/* The instruction that may have led to @target is left out. */
static void tell_ambiguous_exit(struct unit_decoder *unit, uint64_t target)
{
	const struct walker *walker = &unit->builder.walker;

	if (view_lookup(&walker->view, walker->worker->store, target).region)
		unit_gap(unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
	else
		unit_lacks_code(unit, target);
}

static enum exit find_exit(struct unit_decoder *unit, const struct node *node, uint64_t start,
			   struct bts_record record, bool is_unseen)
{
	bool is_last = record.from == start + node->size - node->last_size;

	if (node->control >= CONTROL_INVALID)
		return EXIT_NONE;
	if (is_unseen && in_kernel(record.to))
		return node->kind == AUXFLOW_KIND_SYSRET ? EXIT_BRANCH : EXIT_NONE;
	if (is_unseen && record.to - start < node->size)
		return EXIT_INTERRUPT;
	if (is_unseen)
		return node->kind == AUXFLOW_KIND_SYSCALL && record.to == start + node->size
			       ? EXIT_BRANCH
			       : EXIT_NONE;
	if (is_last && !is_direct(node))
		return find_indirect_exit(unit, node, record);
	if (is_last && node->control != CONTROL_NEXT &&
	    record.to == start + (uint64_t)node_reach(node, true))
		return EXIT_BRANCH;
	return record.from - start < node->size && in_kernel(record.to) ? EXIT_INTERRUPT
									: EXIT_NONE;
}

/*
 * Run all that leads up to @record. If it @is_unseen, it comes from code that is not traced, and
 * the way there has no record. From the kernel, only the address where the thread goes on shows how
 * far it had come. Into the kernel, the last visit must have run straight to its return.
 */
static void run_to_record(struct unit_decoder *unit, struct bts_record record, bool is_unseen)
{
	struct walker *walker = &unit->builder.walker;
	struct walk_cursor start = walker->cursor;
	uint64_t end = !is_unseen ? record.from : in_kernel(record.to) ? 0 : record.to;
	/* Only the record proves that this code ran, so first see that the walk gets there. */
	const struct node *node = pass_untaken(walker, end, false);
	enum exit exit = find_exit(unit, node, walker_address(walker), record, is_unseen);
	enum walk_result result = WALK_OK;

	if (exit == EXIT_NONE && node->control >= CONTROL_INVALID) {
		result = walker_handle_stop(walker, STOP_UNREADABLE, 1);
	} else if (exit == EXIT_NONE && is_unseen) {
		/* A signal handler, another program or a restarted call: the way out is unknown. */
		unit_gap(unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
	} else if (exit == EXIT_NONE) {
		result = WALK_CONTRADICTION;
	} else {
		walker_rewind(walker, start);
		pass_untaken(walker, end, true);
		if (exit == EXIT_BRANCH)
			run_whole(walker, node, true);
		else
			result = walker_run_until(walker, end, AUXFLOW_KIND_NONE);
		if (result == WALK_OK && exit == EXIT_INTERRUPT)
			builder_event(&unit->builder, end, AUXFLOW_KIND_INTERRUPT);
		else if (result == WALK_OK && exit == EXIT_EITHER)
			tell_ambiguous_exit(unit, record.to);
	}
	check_walk(unit, result);
}

/* ---- Plain branches, which are nearly all ---- */

static void catch_up(struct unit_decoder *unit)
{
	struct bts_decoder *decoder = (struct bts_decoder *)unit->backend_state;
	struct walker *walker = &unit->builder.walker;

	check_walk(unit, walker_flush(walker));
	for (unsigned i = 0; i < decoder->jump_count; i++) {
		run_to_record(unit, decoder->jumps[i], false);
		walker_arrive(walker, decoder->jumps[i].to);
	}
	decoder->jump_count = 0;
	decoder->ahead = NO_NODE;
}

/* False, with nothing done, unless @record is a branch that a short way in one mapping leads to. */
static bool follow_branch(struct unit_decoder *unit, struct bts_record record)
{
	struct bts_decoder *decoder = (struct bts_decoder *)unit->backend_state;
	struct walker *walker = &unit->builder.walker;
	struct graph_writer *writer = &walker->worker->writer;
	uint32_t id = decoder->ahead ?: graph_node_at(writer, walker->cursor.place);
	const struct node *node = &writer->graph->nodes[id];
	unsigned bits = 0;

	while (record.from - walker->cursor.bias - node->offset >= node->size) {
		bits += node->control == CONTROL_CONDITIONAL;
		if ((node->control != CONTROL_CONDITIONAL && node->control != CONTROL_NEXT) ||
		    !walker_has_room(walker, bits + 1) ||
		    !(id = graph_successor(writer, writer->graph->nodes, id, false)))
			return false;
		node = &writer->graph->nodes[id];
	}
	if (find_exit(unit, node, walker->cursor.bias + node->offset, record, false) != EXIT_BRANCH)
		return false;

	uint32_t next =
		is_direct(node) ? graph_successor(writer, writer->graph->nodes, id, true) : NO_NODE;
	bool is_conditional = node->control == CONTROL_CONDITIONAL;
	bool is_jump = is_direct(node) && !is_conditional;

	if (is_direct(node) && (!next || decoder->jump_count == MAX_HELD_JUMPS))
		return false;
	walker_add_bits(walker, (uint64_t)is_conditional << bits, bits + is_conditional);
	if (bits || !is_jump)
		decoder->jump_count = 0;
	if (is_jump)
		decoder->jumps[decoder->jump_count++] = record;
	decoder->ahead = next;
	if (!is_direct(node)) {
		check_walk(unit, walker_run_to_branch(walker));
		walker_arrive(walker, record.to);
	}
	return true;
}

static void follow_branches(struct unit_decoder *unit)
{
	const struct capture *capture = unit->setup->flow.capture;
	struct window *window = &unit->window;

	for (unsigned turn = 0;
	     turn < RECORDS_IN_TURN && window->at < window->limit &&
	     window->end - window->at >= BTS_RECORD_SIZE && unit_position(unit) < window->unit_end;
	     turn++) {
		struct bts_record record = bts_read_record(window->at);

		if (!is_traced(capture, record.from) || !is_traced(capture, record.to) ||
		    !follow_branch(unit, record))
			break;
		window_skip(window, BTS_RECORD_SIZE);
	}
	/* The next fragment has another place in the order. */
	if (window->at >= window->limit)
		catch_up(unit);
}

/* ---- Any record ---- */

static void follow(struct unit_decoder *unit, struct bts_record record)
{
	struct bts_decoder *decoder = (struct bts_decoder *)unit->backend_state;
	struct span_builder *builder = &unit->builder;
	const struct capture *capture = builder->setup->capture;
	bool is_unseen = !is_traced(capture, record.from);

	catch_up(unit);
	if (decoder->fragment != unit->fragment) {
		/* Nothing tells how far the last thread ran after its last branch. */
		if (decoder->is_following && !capture->traces_kernel &&
		    unit->fragment->tid != builder->context.tid) {
			unit_gap(unit, AUXFLOW_CAUSE_CUT_SHORT, GAP_DECODED);
			decoder->is_following = false;
		}
		decoder->fragment = unit->fragment;
		unit_set_thread(unit, unit->fragment->tid);
	}
	if (unit_owns_bytes(unit) && decoder->is_following)
		run_to_record(unit, record, is_unseen);
	decoder->is_following = is_traced(capture, record.to);
	if (is_unseen || !decoder->is_following)
		walker_leave(&builder->walker);
	if (unit_owns_bytes(unit) && decoder->is_following && (is_unseen || !decoder->has_begun))
		builder_event(builder, 0, AUXFLOW_KIND_BEGIN);
	if (decoder->is_following)
		walker_arrive(&builder->walker, record.to);
	decoder->has_begun = true;
}

static void decode(struct unit_decoder *unit)
{
	struct bts_decoder *decoder = (struct bts_decoder *)unit->backend_state;
	struct window *window = &unit->window;
	const uint8_t *start = window->at;

	if (decoder->is_following && decoder->fragment == unit->fragment &&
	    unit->account.charge == CHARGE_FAST)
		follow_branches(unit);
	if (window->at != start)
		return;

	uint64_t position = unit_position(unit);
	size_t available = (size_t)(window->end - window->at);

	if (!decoder->is_aligned) {
		uint64_t offset;
		uint32_t block = window_locate(window, position, &offset);
		uint64_t into = (window->stream->track->blocks.items[block].offset + offset) %
				BTS_RECORD_SIZE;

		decoder->is_aligned = true;
		window_skip(window, MIN(into ? BTS_RECORD_SIZE - into : 0, available));
		return;
	}

	struct bts_record record = bts_read_record(window->at);

	if (record.from || record.to) {
		follow(unit, record);
		/* The unit before has told the way to this record; the flow after it is claimed. */
		if ((!unit_owns_bytes(unit) || position >= window->unit_end) &&
		    !unit_claim(unit, position))
			return;
		if (unit->account.charge < CHARGE_FAST)
			unit_resume(unit);
	}
	window_skip(window, MIN(BTS_RECORD_SIZE, available));
}

static void start_sequence(struct unit_decoder *unit)
{
	struct bts_decoder *decoder = (struct bts_decoder *)unit->backend_state;

	*decoder = (struct bts_decoder){ .handler_names = decoder->handler_names };
	walker_set_isa(&unit->builder.walker, ISA_X86_64);
}

const struct backend bts_backend = { .state_size = sizeof(struct bts_decoder),
				     .start_sequence = start_sequence,
				     .decode = decode,
				     .catch_up = catch_up,
				     .end_sequence = catch_up };
