#include "decoder/bts/decoder.h"

#include "decoder/bts/record.h"

struct bts_decoder {
	bool is_aligned;
	bool has_begun;    /* a record of this run has been read */
	bool is_following; /* the walker is at the target of the last record */
	const struct fragment *fragment;
};

static bool in_kernel(uint64_t address)
{
	return address >> 63;
}

static bool is_direct(const struct node *node)
{
	return node->control <= CONTROL_CALL;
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
			walker_arrive(walker, here + node->size);
	}
}

/* How a record explains the way out of the code that was running. */
enum exit {
	EXIT_NONE,
	EXIT_BRANCH,
	EXIT_INTERRUPT
};

static enum exit find_exit(const struct node *node, uint64_t start, struct bts_record record,
			   bool is_unseen)
{
	bool is_last = record.from == start + node->size - node->last_size;

	if (node->control >= CONTROL_INVALID)
		return EXIT_NONE;
	if (is_unseen && record.to - start < node->size)
		return EXIT_INTERRUPT;
	if (is_unseen)
		return node->kind == AUXFLOW_KIND_SYSCALL && record.to == start + node->size
			       ? EXIT_BRANCH
			       : EXIT_NONE;

	bool enters_kernel = in_kernel(record.to) && !in_kernel(record.from);

	if (is_last && node->control != CONTROL_NEXT &&
	    (is_direct(node) ? record.to == start + (uint64_t)node_reach(node, true)
			     : !enters_kernel || node->kind == AUXFLOW_KIND_SYSCALL))
		return EXIT_BRANCH;
	return record.from - start < node->size && in_kernel(record.to) ? EXIT_INTERRUPT
									: EXIT_NONE;
}

/*
 * Run all that leads up to @record. If it @is_unseen, it returns from a kernel whose entry was not
 * traced, and only the address where the thread goes on shows how far it had come.
 */
static void run_to_record(struct segment *segment, struct bts_record record, bool is_unseen)
{
	struct walker *walker = &segment->tracker.walker;
	struct cursor start = walker->cursor;
	uint64_t end = is_unseen ? record.to : record.from;
	/* Only the record proves that this code ran, so first see that the walk gets there. */
	const struct node *node = pass_untaken(walker, end, false);
	enum exit exit = find_exit(node, walker_address(walker), record, is_unseen);
	enum walk_result result = WALK_OK;

	if (exit == EXIT_NONE && node->control >= CONTROL_INVALID) {
		result = walker_handle_stop(walker, STOP_UNREADABLE, 1);
	} else if (exit == EXIT_NONE && is_unseen) {
		/* A signal handler, another program or a restarted call: the way out is unknown. */
		segment_gap(segment, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
	} else if (exit == EXIT_NONE) {
		result = WALK_CONTRADICTION;
	} else {
		walker->cursor = start;
		pass_untaken(walker, end, true);
		if (exit == EXIT_BRANCH)
			run_whole(walker, node, true);
		else if ((result = walker_run_until(walker, end, AUXFLOW_KIND_NONE)) == WALK_OK)
			tracker_event(&segment->tracker, end, AUXFLOW_KIND_INTERRUPT);
	}
	if (result != WALK_OK)
		segment_walk_failed(segment, result, AUXFLOW_CAUSE_WRONG_CODE);
}

static void follow(struct segment *segment, struct bts_record record)
{
	struct bts_decoder *decoder = (struct bts_decoder *)segment->state;
	struct tracker *tracker = &segment->tracker;
	bool sees_kernel = tracker->setup->capture->traces_kernel;
	bool is_unseen = !sees_kernel && in_kernel(record.from);

	if (decoder->fragment != segment->fragment) {
		/* Nothing tells how far the last thread ran after its last branch. */
		if (decoder->is_following && !sees_kernel &&
		    segment->fragment->tid != tracker->context.tid) {
			segment_gap(segment, AUXFLOW_CAUSE_CUT_SHORT, GAP_DECODED);
			decoder->is_following = false;
		}
		decoder->fragment = segment->fragment;
		segment_set_thread(segment, segment->fragment->tid);
	}
	if (segment->owning && decoder->is_following)
		run_to_record(segment, record, is_unseen);
	decoder->is_following = sees_kernel || !in_kernel(record.to);
	if (is_unseen || !decoder->is_following)
		walker_leave(&tracker->walker);
	if (segment->owning && decoder->is_following && (is_unseen || !decoder->has_begun))
		tracker_event(tracker, 0, AUXFLOW_KIND_BEGIN);
	if (decoder->is_following)
		walker_arrive(&tracker->walker, record.to);
	decoder->has_begun = true;
}

static void decode(struct segment *segment)
{
	struct bts_decoder *decoder = (struct bts_decoder *)segment->state;
	struct window *window = &segment->window;
	uint64_t position = segment_position(segment);
	size_t available = (size_t)(window->end - window->at);

	if (!decoder->is_aligned) {
		uint64_t offset;
		uint32_t block = window_locate(window, position, &offset);
		uint64_t into = (window->stream->track->blocks.items[block].offset + offset) %
				BTS_RECORD_SIZE;

		decoder->is_aligned = true;
		window->at += MIN(into ? BTS_RECORD_SIZE - into : 0, available);
		return;
	}

	struct bts_record record = bts_read_record(window->at);

	if (record.from || record.to) {
		follow(segment, record);
		/* The unit before has told the way to this record; the flow after it is claimed. */
		if ((!segment->owning || position >= window->unit_end) &&
		    !segment_claim(segment, position))
			return;
		if (segment->charge < CHARGE_FAST)
			segment_resume(segment);
	}
	window->at += MIN(BTS_RECORD_SIZE, available);
}

static void start_run(struct segment *segment)
{
	*(struct bts_decoder *)segment->state = (struct bts_decoder){ 0 };
	walker_set_isa(&segment->tracker.walker, ISA_X86_64);
}

const struct backend bts_backend = { .state_size = sizeof(struct bts_decoder),
				     .start_run = start_run,
				     .decode = decode,
				     .catch_up = segment_do_nothing,
				     .end_run = segment_do_nothing };
