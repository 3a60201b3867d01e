#include "decoder/verify/verify.h"

#include "decoder/base/threads.h"

#include <inttypes.h>

/* ---- One engine's flow, an instruction at a time ---- */

struct token {
	enum {
		TOKEN_INSTRUCTION,
		TOKEN_GAP,
		TOKEN_SYNC,
		TOKEN_END
	} type;
	uint64_t ip, to, time;
	enum auxflow_kind kind;
	enum auxflow_cause cause;
	int32_t tid;
};

struct engine_reader {
	struct unit_decoder *decoder;
	struct worker *worker;
	struct batch batch;
	size_t span, step;
	unsigned instruction;
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];
	bool sync_is_due;
	struct token token;
};

/* The step with the next instruction, or NULL at a gap and at the end of the batch. */
static const struct step *next_step(struct engine_reader *reader)
{
	const struct batch *batch = &reader->batch;

	for (; reader->span < batch->spans.count; reader->span++, reader->step = 0) {
		const struct span *span = &batch->spans.items[reader->span];

		if (span->type == SPAN_GAP)
			break;
		for (; reader->step < span->steps; reader->step++, reader->instruction = 0) {
			const struct step *step = &batch->steps.items[span->first + reader->step];

			if (reader->instruction <
			    reader->worker->graph->nodes[step->node].instructions)
				return step;
		}
	}
	return NULL;
}

static int32_t thread_of(const struct engine_reader *reader)
{
	return reader->batch.contexts.items[reader->batch.spans.items[reader->span].context].tid;
}

static void read_instruction(struct engine_reader *reader, const struct step *step)
{
	const struct node *node = &reader->worker->graph->nodes[step->node];

	if (!reader->instruction)
		node_offsets(reader->worker->graph, node, reader->offsets);

	uint64_t ip = step->ip + reader->offsets[reader->instruction++];
	uint64_t next = step->ip + reader->offsets[reader->instruction];
	/* A branch to the next instruction looks the same taken or not. */
	bool branches = reader->instruction == node->instructions && step->to != next;

	reader->token = (struct token){ .ip = ip,
					.to = branches ? step->to : next,
					.time = reader->batch.spans.items[reader->span].at.time,
					.kind = branches ? step->kind : AUXFLOW_KIND_NONE,
					.tid = thread_of(reader) };
}

static bool read_gap(struct engine_reader *reader, const struct gap *gap)
{
	if (gap)
		reader->token = (struct token){ .type = TOKEN_GAP,
						.cause = gap->cause,
						.time = gap->start.time,
						.tid = gap->tid };
	return gap;
}

static bool read_from_batch(struct engine_reader *reader)
{
	struct batch *batch = &reader->batch;
	const struct step *step = next_step(reader);

	if (batch->has_leading_gap) {
		batch->has_leading_gap = false;
		return read_gap(reader, &batch->leading_gap);
	}
	if (step) {
		read_instruction(reader, step);
		return true;
	}
	if (reader->span < batch->spans.count)
		return read_gap(reader,
				&batch->gaps.items[batch->spans.items[reader->span++].first]);
	/* A gap that is still open belongs before the sync point. */
	return reader->decoder->state >= UNIT_AT_SYNC &&
	       read_gap(reader, builder_take_open_gap(&reader->decoder->builder));
}

static void advance(struct engine_reader *reader)
{
	while (!read_from_batch(reader)) {
		if (reader->sync_is_due || reader->decoder->state == UNIT_DONE ||
		    reader->worker->out_of_memory) {
			reader->token = (struct token){ .type = reader->sync_is_due ? TOKEN_SYNC
										    : TOKEN_END };
			reader->sync_is_due = false;
			return;
		}
		batch_clear(&reader->batch);
		reader->span = reader->step = reader->instruction = 0;
		unit_decode(reader->decoder, reader->worker, &reader->batch);
		reader->sync_is_due = reader->decoder->state == UNIT_AT_SYNC;
	}
}

/* ---- Comparing ---- */

struct engine_pair {
	struct engine_reader fast, library;
	uint64_t agreed, unchecked;
};

static bool same_instruction(const struct token *a, const struct token *b)
{
	/* Where the flow leaves what is traced, a library may not learn how or where to. */
	return a->ip == b->ip && a->tid == b->tid &&
	       (!a->to || !b->to || (a->to == b->to && a->kind == b->kind));
}

static uint64_t skip_to_sync(struct engine_reader *reader)
{
	uint64_t instructions = 0;

	for (; reader->token.type < TOKEN_SYNC; advance(reader))
		instructions += reader->token.type == TOKEN_INSTRUCTION;
	return instructions;
}

/*
 * The engines may notice one gap a few instructions apart, since they judge at different points.
 * Bring both past it. False if only one of them has a gap here.
 */
static bool pass_gap(struct engine_pair *pair)
{
	enum {
		MAX_LAG = 4 * MAX_NODE_INSTRUCTIONS
	};
	struct engine_reader *fast = &pair->fast, *library = &pair->library;
	struct engine_reader *late = fast->token.type == TOKEN_GAP ? library : fast;
	bool is_known_fault = library->token.type == TOKEN_GAP &&
			      library->token.cause == AUXFLOW_CAUSE_UNSUPPORTED;

	for (unsigned lag = 0; !is_known_fault && late->token.type != TOKEN_GAP; lag++) {
		if (late->token.type != TOKEN_INSTRUCTION || lag == MAX_LAG)
			return false;
		pair->unchecked += late == fast;
		advance(late);
	}
	/* The fast engine finds back at the next address. A library may need a sync point. */
	if (is_known_fault || fast->decoder->backend->find_library_sync) {
		pair->unchecked += skip_to_sync(fast);
		skip_to_sync(library);
	}
	return true;
}

/*
 * Runs with the same start and size hold the same instructions, so the flow is taken apart only
 * where the engines cut it differently.
 */
static void pass_equal_runs(struct engine_pair *pair)
{
	const struct node *nodes = pair->fast.worker->graph->nodes;

	for (const struct step *a, *b;
	     (a = next_step(&pair->fast)) && (b = next_step(&pair->library));) {
		const struct node *ours = &nodes[a->node], *theirs = &nodes[b->node];

		if (pair->fast.instruction || pair->library.instruction ||
		    thread_of(&pair->fast) != thread_of(&pair->library) || a->ip != b->ip ||
		    a->to != b->to || a->kind != b->kind || ours->size != theirs->size ||
		    ours->instructions != theirs->instructions || ours->isa != theirs->isa)
			return;
		pair->agreed += ours->instructions;
		pair->fast.step++;
		pair->library.step++;
	}
}

/* False at a difference, with what each engine had there in @at. */
static bool compare(struct engine_pair *pair, struct token at[2])
{
	struct token *fast = &pair->fast.token, *library = &pair->library.token;

	do {
		advance(&pair->fast);
		advance(&pair->library);
		at[0] = *fast;
		at[1] = *library;
		if ((fast->type == TOKEN_GAP || library->type == TOKEN_GAP) && !pass_gap(pair))
			return false;
		if (fast->type != library->type ||
		    (fast->type == TOKEN_INSTRUCTION && !same_instruction(fast, library)))
			return false;
		if (fast->type == TOKEN_INSTRUCTION) {
			pair->agreed++;
			pass_equal_runs(pair);
		}
	} while (fast->type != TOKEN_END);
	return true;
}

/* ---- All units ---- */

struct verifier {
	struct pass pass;
	struct unit_setup library_setup;
	pthread_mutex_t lock; /* for all that follows */
	size_t lane, unit;    /* the next to compare */
	uint64_t taken, first_difference;
	struct auxflow_verdict *verdict;
	struct auxflow_error *error;
	bool failed;
};

static void describe(char *text, size_t size, const struct token *token)
{
	if (token->type == TOKEN_INSTRUCTION)
		snprintf(text, size, "0x%" PRIx64 " (%s to 0x%" PRIx64 ") in thread %d", token->ip,
			 token->kind ? auxflow_kind_name(token->kind) : "on", token->to,
			 token->tid);
	else if (token->type == TOKEN_GAP)
		snprintf(text, size, "a gap (%s)", auxflow_cause_name(token->cause));
	else
		snprintf(text, size, "nothing more before the next sync point");
}

static void describe_difference(struct verifier *verifier, const struct engine_pair *pair,
				const struct token at[2])
{
	const struct window *window = &pair->fast.decoder->window;
	const struct backend *backend = pair->fast.decoder->backend;
	uint64_t offset, time = at[0].time ? at[0].time : at[1].time;
	uint32_t block = window_locate(window, window_position(window, window->at), &offset);
	char fast[128], library[128];

	describe(fast, sizeof fast, &at[0]);
	describe(library, sizeof library, &at[1]);
	verifier->verdict->differs = true;
	snprintf(verifier->verdict->difference, sizeof verifier->verdict->difference,
		 "on CPU %d at time %" PRIu64 ".%09" PRIu64 ", before file offset 0x%" PRIx64
		 ": the fast engine has %s; %s has %s%s",
		 window->stream->cpu, time / 1000000000, time % 1000000000,
		 block_file_offset(window->stream->track, block, offset), fast,
		 verifier->verdict->library, library,
		 backend->library_faults ? backend->library_faults(window->stream) : "");
}

static void verify_unit(struct verifier *verifier, struct worker *worker,
			const struct stream *stream, struct unit_range unit, uint64_t number)
{
	struct engine_pair pair = {
		.fast = { .decoder = start_unit(&verifier->pass.setup, stream, unit),
			  .worker = worker },
		.library = { .decoder = start_unit(&verifier->library_setup, stream, unit),
			     .worker = worker },
	};
	struct unit_decoder *fast = pair.fast.decoder, *library = pair.library.decoder;
	struct token at[2];
	bool agree = fast && library && compare(&pair, at);
	/* Where the fast engine hands over, the library is compared with itself. */
	uint64_t same_opinion =
		agree ? MIN(pair.agreed, fast->builder.walker.stated_instructions) : 0;

	pthread_mutex_lock(&verifier->lock);
	if (!fast || !library)
		verifier->failed = !fail_memory(verifier->error);
	else if (unit_failed(fast, verifier->error) || unit_failed(library, verifier->error))
		verifier->failed = true;
	else if (!agree && number < verifier->first_difference)
		describe_difference(verifier, &pair, at), verifier->first_difference = number;
	verifier->verdict->instructions += pair.agreed - same_opinion;
	verifier->verdict->unchecked += pair.unchecked + same_opinion;
	pthread_mutex_unlock(&verifier->lock);
	unit_destroy(fast);
	unit_destroy(library);
	batch_deinit(&pair.fast.batch);
	batch_deinit(&pair.library.batch);
}

static void *work(void *context)
{
	struct verifier *verifier = context;
	struct worker *worker = worker_for(&verifier->pass.setup.flow, USE_PATHS);

	pthread_mutex_lock(&verifier->lock);
	if (!worker)
		verifier->failed = !fail_memory(verifier->error);
	while (!verifier->failed && verifier->lane < verifier->pass.planned.count) {
		const struct plan_lane *lane = &verifier->pass.planned.items[verifier->lane];

		if (verifier->unit == lane->units.count || !stream_has_flow(lane->stream)) {
			verifier->lane++;
			verifier->unit = 0;
			continue;
		}

		struct unit_range unit = lane->units.items[verifier->unit++];
		uint64_t number = verifier->taken++;

		pthread_mutex_unlock(&verifier->lock);
		verify_unit(verifier, worker, lane->stream, unit, number);
		pthread_mutex_lock(&verifier->lock);
	}
	pthread_mutex_unlock(&verifier->lock);
	worker_destroy(worker);
	return NULL;
}

bool verify_engines(const struct auxflow_capture *capture, const struct auxflow_options *options,
		    struct auxflow_verdict *verdict, struct auxflow_error *error)
{
	const struct driver *driver = capture->split.driver;
	struct auxflow_options with_library = *options;
	struct verifier verifier = { .lock = PTHREAD_MUTEX_INITIALIZER,
				     .first_difference = UINT64_MAX,
				     .verdict = verdict,
				     .error = error };

	*verdict = (struct auxflow_verdict){ .library = driver ? driver->library : NULL };
	if (driver && !driver->library)
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: no library decodes %s to compare with; use `auxflow stats`",
			    capture->recorded.name, capture->recorded.pmu_name);
	if (options->last)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "the last lines cannot be verified alone; choose a time instead");
	with_library.engine = AUXFLOW_ENGINE_LIBRARY;
	verifier.failed = !pass_init(&verifier.pass, capture, &with_library, DETAIL_RUNS, error);
	if (!verifier.failed) {
		planner_plan(&verifier.pass.planner, &verifier.pass.planned);
		verifier.failed = verifier.pass.planner.failed;
	}
	/* The engines date instructions differently, so a time range only picks the units. */
	with_library.time_start = with_library.time_end = 0;
	verifier.pass.setup.pauses_at_sync = true;
	verifier.pass.setup.edges = EDGES_UNUSED;
	verifier.library_setup = verifier.pass.setup;
	verifier.pass.setup.engine = AUXFLOW_ENGINE_FAST;
	if (!verifier.failed)
		run_on_threads(options->jobs, work, &verifier);
	pass_deinit(&verifier.pass);
	return !verifier.failed;
}
