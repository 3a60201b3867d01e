/* What each element of ETMv4 and ETE trace means for the walk through the code. */
#include "decoder/backends/coresight/decoder.h"

enum {
	CONFIG_BRANCH_BROADCAST = 1 << 3,
	EXCEPTION_IRQ = 14,
	EXCEPTION_FIQ = 15,
	M_EXCEPTION_SVC = 11,
	M_FIRST_INTERRUPT = 14, /* PendSV */
};

void etm_stop_following(struct etm_decoder *decoder, enum auxflow_cause stack_lost_to)
{
	walker_leave(etm_walker(decoder));
	walker_forget_calls(etm_walker(decoder));
	decoder->following = decoder->has_pending_q = decoder->counts_cycles = false;
	decoder->stack_lost_to = stack_lost_to;
}

bool etm_check_walk(struct etm_decoder *decoder, enum walk_result result)
{
	if (result == WALK_OK)
		return true;
	etm_stop_following(decoder,
			   unit_walk_failed(decoder->unit, result, decoder->stack_lost_to));
	return false;
}

bool etm_catch_up(struct etm_decoder *decoder)
{
	return decoder->following && etm_check_walk(decoder, walker_flush(etm_walker(decoder)));
}

static bool awaits_target(struct etm_decoder *decoder)
{
	return etm_walker(decoder)->cursor.place == NODE_AWAITING;
}

/* As etm_catch_up(), before an element that shows that no address is coming. */
static bool settle_place(struct etm_decoder *decoder)
{
	struct walker *walker = etm_walker(decoder);

	return etm_catch_up(decoder) &&
	       (!awaits_target(decoder) ||
		etm_check_walk(decoder, walker->rules ? walker_return(walker) : WALK_NEEDS_TARGET));
}

static void add_atoms(struct etm_decoder *decoder, uint32_t atoms, unsigned count)
{
	if (!walker_has_room(etm_walker(decoder), count))
		etm_catch_up(decoder);
	if (decoder->following)
		walker_add_bits(etm_walker(decoder), atoms, count);
	else
		unit_lacks_sync(decoder->unit);
	decoder->expects_address = decoder->has_left = false;
}

static void follow_from(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	struct unit_decoder *unit = decoder->unit;
	uint64_t address = packet->address;

	if (!decoder->has_context || !decoder->has_info || !unit_owns_bytes(unit))
		return;
	if (!decoder->following || decoder->time_is_stale)
		etm_enter_thread(decoder, address);
	if (unit_lacks_thread(unit)) {
		etm_stop_following(decoder, AUXFLOW_CAUSE_AMBIGUOUS_THREAD);
		return;
	}
	withdrawals_note_address(unit, !decoder->following || decoder->stack_restarts);
	if (!decoder->following)
		unit_resume(unit);
	/* A sync point can come while untraced code runs. */
	decoder->has_left |= !decoder->following && !decoder->begins;
	if (decoder->begins) {
		unit_return(unit, address, etm_latest_time(decoder));
		builder_event(&unit->builder, 0, AUXFLOW_KIND_BEGIN);
	}
	if (decoder->stack_restarts) {
		walker_forget_calls(etm_walker(decoder));
		decoder->stack_lost_to = AUXFLOW_CAUSE_WRONG_CODE;
	}
	decoder->following = true;
	decoder->begins = decoder->stack_restarts = false;
	decoder->expects_address = decoder->has_left;
	decoder->target = etm_target(packet);
	walker_arrive(etm_walker(decoder),
		      isa_is_aarch32(etm_walker(decoder)->isa) ? decoder->target : address);
}

/* The address at which AArch32 begins may come before its context, and tells if it is T32. */
static void set_isa(struct etm_decoder *decoder, bool is_aarch64)
{
	struct walker *walker = etm_walker(decoder);
	bool enters_aarch32 = !is_aarch64 && !isa_is_aarch32(walker->isa);

	walker_set_isa(walker, etm_isa(decoder->setup, is_aarch64));
	if (enters_aarch32 && decoder->following && !awaits_target(decoder) &&
	    (walker_address(walker) | 1) == decoder->target)
		walker_jump(walker, decoder->target);
}

static void apply_context(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	int32_t last_tid = decoder->tid;

	if (!packet->has_context)
		return;
	etm_catch_up(decoder);
	set_isa(decoder, packet->is_aarch64);
	if (!etm_packet_tid(decoder->setup, packet, &decoder->tid) && decoder->restates_context)
		decoder->tid = AUXFLOW_UNKNOWN;
	decoder->restates_context = false;
	decoder->has_context = true;
	decoder->time_is_stale |= decoder->tid != last_tid && last_tid != AUXFLOW_UNKNOWN;
	if (decoder->following)
		etm_enter_thread(decoder, packet->address);
}

/* Where the next @count instructions end, or 0 if that takes more than one node of T32. */
static uint64_t end_of_count(struct walker *walker, uint64_t count)
{
	const struct node *node = walker_node(walker);
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	if (!isa_is_thumb(node->isa))
		return walker_address(walker) + 4 * count;
	node_offsets(walker->worker->graph, node, offsets);
	return count <= node->instructions ? walker_address(walker) + offsets[count] : 0;
}

/* A Q element ran @count instructions and went on at @next. Only a straight path is certain. */
static void run_count(struct etm_decoder *decoder, uint64_t count, uint64_t next)
{
	struct walker *walker = etm_walker(decoder);

	decoder->has_pending_q = false;
	if (!settle_place(decoder))
		return;

	const struct node *node = walker_node(walker);
	uint64_t end = end_of_count(walker, count);

	if (count && count == node->instructions && node->control != CONTROL_NEXT) {
		add_atoms(decoder, !node_is_conditional(walker->worker->graph, node) || next != end,
			  1);
		etm_catch_up(decoder);
	} else if (!count || end != next ||
		   walker_run_until(walker, next, AUXFLOW_KIND_NONE) != WALK_OK) {
		unit_gap(decoder->unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
		etm_stop_following(decoder, AUXFLOW_CAUSE_UNSUPPORTED);
	}
}

/* An address where the code says that none is needed must be the one that the code gives. */
static void check_address(struct etm_decoder *decoder, uint64_t address)
{
	struct walker *walker = etm_walker(decoder);

	if (etm_catch_up(decoder) && !decoder->expects_address && !awaits_target(decoder) &&
	    walker_address(walker) != address) {
		/* With branch broadcast, the code may have been patched. */
		if (decoder->setup->configr & CONFIG_BRANCH_BROADCAST ||
		    etm_is_return_value(decoder, walker_address(walker)))
			walker_reopen_target(walker);
		else
			etm_check_walk(decoder, WALK_CONTRADICTION);
	}
}

void etm_finish_at(struct etm_decoder *decoder, uint64_t address)
{
	if (decoder->has_pending_q)
		run_count(decoder, decoder->pending_q, address);
	else
		check_address(decoder, address);
	if (decoder->following)
		walker_arrive(etm_walker(decoder), address);
}

static void apply_address(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	bool ends_q = decoder->has_pending_q;

	etm_finish_at(decoder, packet->address);
	apply_context(decoder, packet);
	follow_from(decoder, packet);
	if (ends_q)
		withdrawals_note_barrier(decoder->unit);
}

/* A Cortex-M went from one handler's return straight into the next, and so returned nowhere. */
static void chain_exception(struct etm_decoder *decoder)
{
	struct walker *walker = etm_walker(decoder);

	builder_event(&decoder->unit->builder, 0, AUXFLOW_KIND_INTERRUPT);
	walker->cursor.place = NODE_AWAITING;
	decoder->expects_address = true;
}

/* A Cortex-M that is interrupted inside a wide instruction gives the address of its second half. */
static uint64_t interrupted_address(struct etm_decoder *decoder, uint64_t address)
{
	struct walker *walker = etm_walker(decoder);
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	if (!decoder->setup->m_profile)
		return address;

	const struct node *node = walker_node(walker);
	uint64_t distance = address - walker_address(walker);

	node_offsets(walker->worker->graph, node, offsets);
	for (unsigned i = 0; i < node->instructions; i++)
		if (offsets[i] < distance && distance < offsets[i + 1])
			return walker_address(walker) + offsets[i];
	return address;
}

/* All before the exception's address ran. Flow goes on there, unless an address follows. */
static void run_to_exception(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	struct walker *walker = etm_walker(decoder);

	etm_catch_up(decoder);
	apply_context(decoder, packet);
	if (decoder->following && etm_is_return_value(decoder, packet->address)) {
		chain_exception(decoder);
		return;
	}
	if (packet->address_is_target || (decoder->following && !awaits_target(decoder) &&
					  etm_is_return_value(decoder, walker_address(walker))))
		follow_from(decoder, packet);
	if (!settle_place(decoder))
		return;

	uint64_t address = interrupted_address(decoder, packet->address);
	bool is_call = etm_edge_type(decoder->setup, packet->value) == EDGE_SYSCALL &&
		       walker_address(walker) != address;

	if (!etm_check_walk(decoder,
			    walker_run_until(walker, address,
					     is_call ? AUXFLOW_KIND_SYSCALL : AUXFLOW_KIND_NONE)))
		return;
	if (!is_call)
		builder_event(&decoder->unit->builder, address, AUXFLOW_KIND_INTERRUPT);
	decoder->expects_address = true;
}

enum edge_type etm_edge_type(const struct etm_setup *setup, uint64_t number)
{
	if (setup->m_profile)
		return number == M_EXCEPTION_SVC     ? EDGE_SYSCALL
		       : number >= M_FIRST_INTERRUPT ? EDGE_INTERRUPT
						     : EDGE_TRAP;
	return number == EXCEPTION_CALL                             ? EDGE_SYSCALL
	       : number == EXCEPTION_IRQ || number == EXCEPTION_FIQ ? EDGE_INTERRUPT
								    : EDGE_TRAP;
}

static void apply_exception(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	run_to_exception(decoder, packet);
	decoder->has_left = true;
	unit_exit(decoder->unit, etm_edge_type(decoder->setup, packet->value), packet->address);
}

/* The branch at the packet's address was taken, and none before it. */
static void apply_source(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	struct walker *walker = etm_walker(decoder);
	uint64_t source = packet->address;

	if (settle_place(decoder) && source < walker_address(walker))
		etm_check_walk(decoder, WALK_CONTRADICTION);
	while (decoder->following) {
		const struct node *node = walker_node(walker);
		uint64_t end = walker_address(walker) + node->size;

		if (node->control == CONTROL_NEXT && end <= source) {
			etm_check_walk(decoder, walker_run_until(walker, end, AUXFLOW_KIND_NONE));
		} else if (node->control >= CONTROL_INVALID || end <= source) {
			add_atoms(decoder, 0, 1);
			if (etm_catch_up(decoder) && walker_address(walker) != end)
				etm_check_walk(decoder, WALK_CONTRADICTION);
		} else {
			if (end - node->last_size != source)
				etm_check_walk(decoder, WALK_CONTRADICTION);
			break;
		}
	}
	if (!decoder->following)
		follow_from(decoder, packet);
	add_atoms(decoder, 1, 1);
}

/* The first count may reach back to before the flow was traced. */
static void apply_cycles(struct etm_decoder *decoder, uint64_t cycles)
{
	if (decoder->counts_cycles) {
		decoder->cycles += cycles;
	} else if (etm_catch_up(decoder)) {
		decoder->counts_cycles = true;
		decoder->cycles = 0;
		decoder->first_instruction = etm_walker(decoder)->cursor.instructions;
	}
}

void etm_report_cycles(struct etm_decoder *decoder)
{
	if (decoder->counts_cycles && etm_catch_up(decoder))
		builder_report_cycles(&decoder->unit->builder, decoder->cycles,
				      decoder->first_instruction);
	decoder->counts_cycles = false;
}

static void apply_break(struct etm_decoder *decoder, enum auxflow_kind kind)
{
	struct walker *walker = etm_walker(decoder);
	bool was_followed = etm_catch_up(decoder) && !awaits_target(decoder);

	if (was_followed && (!decoder->expects_address || kind == AUXFLOW_KIND_ABORT))
		builder_event(&decoder->unit->builder, walker_address(walker), kind);
	etm_report_cycles(decoder);
	if (was_followed && !decoder->has_left)
		unit_exit(decoder->unit, EDGE_UNKNOWN, 0);
	decoder->has_left = false;
	etm_stop_following(decoder, AUXFLOW_CAUSE_WRONG_CODE);
	unit_resume(decoder->unit);
	decoder->begins = decoder->time_is_stale = true;
}

void etm_apply(struct etm_decoder *decoder, const struct etm_packet *packet)
{
	switch (packet->type) {
	case ETM_ATOMS:
		add_atoms(decoder, packet->atoms, packet->atom_count);
		break;
	case ETM_ADDRESS:
		apply_address(decoder, packet);
		break;
	case ETM_CONTEXT:
		apply_context(decoder, packet);
		break;
	case ETM_EXCEPTION:
		apply_exception(decoder, packet);
		break;
	case ETM_SOURCE:
		apply_source(decoder, packet);
		break;
	case ETM_Q:
		decoder->has_pending_q = true;
		decoder->pending_q = packet->value;
		if (packet->has_address)
			apply_address(decoder, packet);
		break;
	case ETM_CYCLES:
		apply_cycles(decoder, packet->value);
		break;
	case ETM_TIMESTAMP:
		etm_catch_up(decoder);
		etm_set_time(decoder, packet->value);
		break;
	case ETM_INFO:
		etm_catch_up(decoder);
		decoder->stack_restarts = decoder->time_is_stale = decoder->restates_context = true;
		break;
	case ETM_TRACE_ON:
	case ETM_RESET:
	case ETM_DISCARD:
		apply_break(decoder, AUXFLOW_KIND_END);
		break;
	case ETM_TRANSACTION_FAIL:
		apply_break(decoder, AUXFLOW_KIND_ABORT);
		break;
	default:
		break;
	}
}
