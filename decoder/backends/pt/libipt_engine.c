#include "decoder/backends/pt/libipt_engine.h"

#include "decoder/backends/pt/errata.h"
#include "decoder/backends/pt/libipt_input.h"

#include <errno.h>
#include <intel-pt.h>

enum {
	INSTRUCTIONS_IN_TURN = 256,
	/* libipt follows a loop that needs no trace for ever. */
	MAX_INSTRUCTIONS_WITHOUT_TRACE = 1 << 16,
};

struct libipt_engine {
	struct pt_insn_decoder *library;
	struct libipt_input input;
	int status;
	uint64_t
		already_told; /* instructions and events from the fast engine, still to pass over */
	bool needs_thread;
	unsigned without_trace;

	/* The run so far. It is told when the next address shows how it ended. */
	uint64_t run_ip;
	struct node run;

	/* From the decoder's own reading of the packets. */
	bool last_bit;
	unsigned tip_count, tips_when_checked;

	/*
	 * The CPU pops its return stack at every return, and libipt only at compressed ones. So
	 * after any other, libipt starts again and is led through calls that rebuild the stack.
	 */
	uint64_t calls[HARDWARE_STACK_SIZE]; /* oldest first */
	unsigned depth;
	bool is_rebuilding;
	bool returning;
	uint64_t return_address; /* from `calls`, while `returning`; 0 if a TIP gave it */

	uint64_t last_branch; /* the last instruction's address if it was a jump or call, or 0 */
};

bool libipt_is_available(void)
{
	return true;
}

void libipt_destroy(struct libipt_engine *engine)
{
	if (!engine)
		return;
	pt_insn_free_decoder(engine->library);
	free(engine->input.bytes);
	free(engine);
}

static bool is_past_filter(struct pt_decoder *decoder, uint64_t ip)
{
	uint64_t branch = decoder->library->last_branch;

	return branch && pt_leaves_filter(decoder, branch, ip);
}

/*
 * For SKL014 libipt wants the filter's ranges as fixed addresses, but they differ by process. So it
 * finds a far branch past their edge, which takes the TIP.PGD and is not shown.
 */
static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *context)
{
	enum {
		FAR_RETURN = 0xcb
	};
	struct pt_decoder *decoder = context;

	(void)asid;
	if (size >= INDIRECT_CALL_SIZE && decoder->library && decoder->library->is_rebuilding) {
		buffer[0] = 0xff; /* call *%rax */
		buffer[1] = 0xd0;
		return INDIRECT_CALL_SIZE;
	}
	if (size && decoder->library && is_past_filter(decoder, ip)) {
		*buffer = FAR_RETURN;
		return 1;
	}

	size_t got = walker_read(pt_walker(decoder), ip, buffer, size);

	return got ? (int)got : -pte_nomap;
}

static bool start_library(struct pt_decoder *decoder, struct libipt_engine *engine)
{
	const struct pt_setup *setup = &decoder->clock.capture->pt;
	struct pt_config config;

	pt_config_init(&config);
	config.begin = engine->input.bytes;
	config.end = engine->input.bytes + INPUT_HEADROOM + engine->input.size;
	config.cpu = (struct pt_cpu){ pcv_intel, setup->family, setup->model, setup->stepping };
	pt_cpu_errata(&config.errata, &config.cpu); /* a model that it does not know has none */
	engine->library = pt_insn_alloc_decoder(&config);
	if (!engine->library)
		return false;
	pt_image_set_callback(pt_insn_get_image(engine->library), read_code, decoder);
	engine->status = pt_insn_sync_set(engine->library, INPUT_HEADROOM);
	return true;
}

bool libipt_take_over(struct pt_decoder *decoder)
{
	errno = 0;

	struct libipt_engine *engine = calloc(1, sizeof *engine);

	if (!engine || !decoder->clock.capture->pt.branches || decoder->in_guest ||
	    !libipt_input_init(&engine->input, decoder) || !start_library(decoder, engine)) {
		worker_check(pt_walker(decoder)->worker, errno != ENOMEM);
		libipt_destroy(engine);
		return false;
	}
	engine->already_told = pt_walker(decoder)->cursor.instructions -
			       decoder->instructions_at_psb + decoder->events_since_psb;
	decoder->library = engine;

	unit_charge(decoder->unit, CHARGE_LIBRARY);
	return true;
}

/* ---- Time and thread, from the packets that libipt has passed ---- */

static uint64_t end_position(const struct pt_decoder *decoder)
{
	return decoder->unit->window.sync + decoder->library->input.size;
}

/* Read on to @until, or through a packet of type @wanted. Without one, stop where flow breaks. */
static void scan(struct pt_decoder *decoder, uint64_t until, enum pt_type wanted)
{
	struct libipt_engine *engine = decoder->library;
	struct unit_decoder *unit = decoder->unit;

	while (unit_position(unit) < until && unit_advance(unit)) {
		struct pt_reader reader = decoder->reader;
		struct intel_packet packet =
			pt_read_packet(&reader, unit->window.at, unit->window.end);

		if (wanted == PT_BAD &&
		    (packet.type == PT_PGD || packet.type == PT_PGE || packet.type == PT_OVF))
			return;
		decoder->reader = reader;
		window_skip(&unit->window, packet.size);
		pt_clock_update(&decoder->clock, &packet, unit->fragment->reference);
		pt_report_packet(decoder, &packet);
		if (packet.type == PT_TIP)
			engine->tip_count++;
		else if (packet.type == PT_TNT && packet.count)
			engine->last_bit = packet.value >> (packet.count - 1) & 1;
		if (packet.type == wanted)
			return;
	}
}

static void keep_pace(struct pt_decoder *decoder)
{
	uint64_t offset = 0;

	pt_insn_get_offset(decoder->library->library, &offset);
	scan(decoder, decoder->unit->window.sync + offset - MIN(offset, INPUT_HEADROOM), PT_BAD);
}

/* ---- Runs ---- */

static void tell_run(struct pt_decoder *decoder, bool taken)
{
	struct libipt_engine *engine = decoder->library;

	if (!engine->run.instructions)
		return;
	if (!taken && engine->run.kind == AUXFLOW_KIND_CONDITIONAL)
		engine->run.kind = AUXFLOW_KIND_NONE;
	walker_stated_run(pt_walker(decoder), engine->run_ip, &engine->run);
	engine->run = (struct node){ 0 };
}

/* The flow is now at @ip. False if libipt got there by its stale return stack. */
static bool arrive(struct pt_decoder *decoder, uint64_t ip)
{
	struct libipt_engine *engine = decoder->library;
	bool is_sound = !engine->returning || !engine->return_address ||
			engine->return_address == ip || engine->already_told;

	engine->returning = false;

	if (!engine->already_told) {
		tell_run(decoder, ip != engine->run_ip + engine->run.size);
		if (is_sound)
			walker_arrive(pt_walker(decoder), ip);
	}
	return is_sound;
}

static enum isa isa_of(enum pt_exec_mode mode)
{
	return mode == ptem_16bit ? ISA_X86_16 : mode == ptem_32bit ? ISA_X86_32 : ISA_X86_64;
}

static enum auxflow_kind kind_of(const struct pt_insn *instruction)
{
	switch (instruction->iclass) {
	case ptic_call:
		return AUXFLOW_KIND_CALL;
	case ptic_return:
		return AUXFLOW_KIND_RETURN;
	case ptic_jump:
		return AUXFLOW_KIND_JUMP;
	case ptic_cond_jump:
		return AUXFLOW_KIND_CONDITIONAL;
	case ptic_far_call:
	case ptic_far_return:
	case ptic_far_jump: /* libipt does not tell a system call from a far call */
		return x86_decode(isa_of(instruction->mode), instruction->raw, instruction->size)
			.kind;
	default:
		return AUXFLOW_KIND_NONE;
	}
}

static void rebuild_stack(struct libipt_engine *engine, enum isa isa)
{
	size_t offset = libipt_input_restart(&engine->input, isa, engine->calls, engine->depth);

	engine->is_rebuilding = true;
	engine->status = pt_insn_sync_set(engine->library, offset);
	for (unsigned calls = 0; engine->status >= 0 && calls < engine->depth;) {
		struct pt_event event;
		struct pt_insn call;

		calls += !(engine->status & pts_event_pending);
		engine->status = engine->status & pts_event_pending
					 ? pt_insn_event(engine->library, &event, sizeof event)
					 : pt_insn_next(engine->library, &call, sizeof call);
	}
	engine->is_rebuilding = false;
}

static void keep_stack(struct libipt_engine *engine, const struct pt_insn *instruction,
		       bool is_compressing)
{
	enum isa isa = isa_of(instruction->mode);
	struct instruction branch = x86_decode(isa, instruction->raw, instruction->size);

	if (branch.control == CONTROL_CALL || branch.control == CONTROL_INDIRECT_CALL) {
		if (engine->depth == HARDWARE_STACK_SIZE)
			memmove(engine->calls, engine->calls + 1,
				--engine->depth * sizeof *engine->calls);
		engine->calls[engine->depth++] = instruction->ip + instruction->size;
	}
	if (instruction->iclass == ptic_cond_jump)
		libipt_input_take_bit(&engine->input);
	else if (branch.control == CONTROL_INDIRECT_JUMP || branch.control == CONTROL_INDIRECT_CALL)
		libipt_input_take_tip(&engine->input);
	if (!engine->returning)
		return;

	bool was_known = engine->depth,
	     has_tip = libipt_input_take_return(&engine->input) == RETURN_BY_TIP;
	uint64_t popped = was_known ? engine->calls[--engine->depth] : UINT64_MAX;

	engine->return_address = has_tip || !is_compressing ? 0 : popped;
	if (has_tip && was_known && is_compressing)
		rebuild_stack(engine, isa);
}

static void add_instruction(struct pt_decoder *decoder, const struct pt_insn *instruction)
{
	struct libipt_engine *engine = decoder->library;
	enum auxflow_kind kind = kind_of(instruction);

	engine->returning = instruction->iclass == ptic_return;
	if (instruction->iclass > ptic_other)
		keep_stack(engine, instruction, decoder->clock.capture->pt.return_compression);
	if (engine->already_told) {
		engine->already_told--;
		return;
	}
	if (!engine->run.instructions) {
		engine->run_ip = instruction->ip;
		walker_set_isa(pt_walker(decoder), isa_of(instruction->mode));
	}
	engine->run.instructions++;
	engine->run.size += instruction->size;
	engine->run.last_size = instruction->size;
	engine->run.kind = (uint8_t)kind;
}

/* ---- Events ---- */

static bool is_new(struct libipt_engine *engine)
{
	return !engine->already_told || !engine->already_told--;
}

static bool interrupt(struct pt_decoder *decoder, uint64_t from, const struct pt_event *event,
		      uint64_t to)
{
	if (!arrive(decoder, from))
		return false;
	if (is_new(decoder->library)) {
		builder_event(&decoder->unit->builder, from,
			      decoder->aborting ? AUXFLOW_KIND_ABORT : AUXFLOW_KIND_INTERRUPT);
		if (!event->ip_suppressed)
			walker_arrive(pt_walker(decoder), to);
	}
	decoder->aborting = false;
	return true;
}

static void leave(struct pt_decoder *decoder, bool taken)
{
	tell_run(decoder, taken);
	decoder->library->returning = false;
}

static void disable(struct pt_decoder *decoder, const struct pt_event *event)
{
	struct libipt_engine *engine = decoder->library;
	uint64_t next = engine->run_ip + engine->run.size;
	bool is_call = engine->run.kind == AUXFLOW_KIND_SYSCALL,
	     is_untold = engine->run.instructions;

	leave(decoder, event->variant.disabled.ip != next);
	if (!event->ip_suppressed && !engine->already_told)
		walker_arrive(pt_walker(decoder), event->variant.disabled.ip);
	if (is_untold)
		pt_go_off(decoder, is_call ? EDGE_SYSCALL : EDGE_UNKNOWN, next);
}

static bool handle_event(struct pt_decoder *decoder, const struct pt_event *event)
{
	struct libipt_engine *engine = decoder->library;
	bool is_untold = !engine->already_told;

	if (event->type == ptev_disabled || event->type == ptev_async_disabled ||
	    event->type == ptev_overflow)
		engine->last_branch = 0;
	switch (event->type) {
	case ptev_enabled:
		libipt_input_skip_to(&engine->input, PT_PGE);
		if (!is_new(engine))
			break;
		walker_leave(pt_walker(decoder));
		scan(decoder, end_position(decoder), PT_PGE);
		if (!pt_come_on(decoder, event->variant.enabled.ip))
			return false;
		unit_charge(decoder->unit, CHARGE_LIBRARY);
		builder_event(&decoder->unit->builder, 0, AUXFLOW_KIND_BEGIN);
		walker_arrive(pt_walker(decoder), event->variant.enabled.ip);
		engine->needs_thread = false;
		break;
	case ptev_disabled:
		disable(decoder, event);
		break;
	case ptev_async_disabled:
		if (!interrupt(decoder, event->variant.async_disabled.at, event,
			       event->variant.async_disabled.ip))
			return false;
		if (is_untold)
			pt_go_off(decoder, EDGE_TRAP, event->variant.async_disabled.at);
		break;
	case ptev_async_branch:
		libipt_input_take_tip(&engine->input);
		return interrupt(decoder, event->variant.async_branch.from, event,
				 event->variant.async_branch.to);
	case ptev_tsx:
		decoder->aborting = event->variant.tsx.aborted && !event->status_update;
		break;
	case ptev_overflow:
		libipt_input_skip_to(&engine->input, PT_OVF);
		keep_pace(decoder);
		leave(decoder, engine->last_bit);
		unit_gap(decoder->unit, AUXFLOW_CAUSE_OVERFLOW, GAP_RECORDED);
		scan(decoder, end_position(decoder), PT_OVF);
		engine->depth = 0;
		engine->needs_thread = true;
		break;
	default:
		break;
	}
	return true;
}

/* ---- The loop ---- */

static void hand_back(struct pt_decoder *decoder)
{
	walker_leave(pt_walker(decoder));
	scan(decoder, end_position(decoder), PT_CUT);
	libipt_destroy(decoder->library);
	decoder->library = NULL;

	decoder->state = PT_OFF;
}

static void fail_at(struct pt_decoder *decoder, int status, uint64_t ip)
{
	struct unit_decoder *unit = decoder->unit;

	/* libipt also says this when bad trace fills its queue of events. */
	worker_check(pt_walker(decoder)->worker, status != -pte_nomem || errno != ENOMEM);
	if (status == -pte_nomap) {
		unit_lacks_code(unit, ip);
	} else if (status == -pte_not_supported) {
		if (!unit_lacks_thread(unit))
			unit_gap(unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
	} else if (status != -pte_eos) {
		walker_leave(pt_walker(decoder));
		walker_arrive(pt_walker(decoder), ip);
		unit_walk_failed(unit, WALK_CONTRADICTION, AUXFLOW_CAUSE_WRONG_CODE);
	}
	hand_back(decoder);
}

/* It gives a wrong size for APX's REX2 prefix, and for the opcode maps past the third. */
static bool is_too_new(const struct pt_insn *instruction)
{
	const uint8_t *code = instruction->raw;

	return instruction->mode == ptem_64bit &&
	       (code[0] == 0xd5 || (code[0] == 0x62 && (code[1] & 7) > 3) ||
		(code[0] == 0xc4 && (code[1] & 0x1f) > 3));
}

/* False when libipt has come to an end. */
static bool next_instruction(struct pt_decoder *decoder)
{
	struct libipt_engine *engine = decoder->library;
	bool trace_is_used_up = engine->status & pts_eos;
	struct pt_insn instruction = { 0 };

	engine->status = pt_insn_next(engine->library, &instruction, sizeof instruction);
	if (engine->status >= 0 && is_past_filter(decoder, instruction.ip)) {
		arrive(decoder, instruction.ip);
		if (!(engine->status & pts_event_pending))
			engine->status = -pte_bad_query; /* tracing went on */
		return true;
	}
	engine->last_branch = instruction.iclass == ptic_call || instruction.iclass == ptic_jump
				      ? instruction.ip
				      : 0;

	bool is_last = trace_is_used_up &&
		       (!engine->input.has_end_ip || instruction.ip == engine->input.end_ip);
	if (!is_last && unlikely(is_too_new(&instruction)))
		engine->status = -pte_not_supported;

	bool starts_sequence = is_last || engine->status == -pte_not_supported ||
			       engine->status == -pte_nomap || engine->run.kind ||
			       engine->returning ||
			       instruction.ip == pt_walker(decoder)->watch.address ||
			       engine->run.instructions == MAX_NODE_INSTRUCTIONS;

	if (starts_sequence && instruction.ip && !arrive(decoder, instruction.ip))
		engine->status = -pte_not_supported;
	else if (is_last)
		engine->status = -pte_eos;
	else if (engine->status == -pte_eos && trace_is_used_up && instruction.ip)
		engine->status = -pte_bad_query; /* it should have reached the next PSB's address */
	if (instruction.iclass > ptic_other && instruction.iclass != ptic_jump &&
	    instruction.iclass != ptic_call)
		engine->without_trace = 0;
	if (engine->status < 0) {
		fail_at(decoder, engine->status, instruction.ip);
		return false;
	}
	if (starts_sequence && !engine->already_told) {
		keep_pace(decoder);
		pt_time_passed(decoder);
	}
	add_instruction(decoder, &instruction);
	return true;
}

static bool is_spinning(struct pt_decoder *decoder)
{
	struct libipt_engine *engine = decoder->library;

	if (engine->tip_count != engine->tips_when_checked)
		engine->without_trace = 0;
	engine->tips_when_checked = engine->tip_count;
	return ++engine->without_trace > MAX_INSTRUCTIONS_WITHOUT_TRACE;
}

void libipt_decode(struct pt_decoder *decoder)
{
	struct libipt_engine *engine = decoder->library;

	for (unsigned turn = 0; turn < INSTRUCTIONS_IN_TURN; turn++) {
		struct pt_event event;

		if (engine->status < 0 || is_spinning(decoder)) {
			fail_at(decoder, MIN(engine->status, -pte_internal), engine->run_ip);
			return;
		}
		if (engine->status & pts_event_pending) {
			engine->status = pt_insn_event(engine->library, &event, sizeof event);
			if (engine->status >= 0 && !handle_event(decoder, &event))
				engine->status = -pte_not_supported;
			continue;
		}
		if (engine->needs_thread) {
			keep_pace(decoder);
			pt_choose_thread(decoder, 0);
			unit_charge(decoder->unit, CHARGE_LIBRARY);
			engine->needs_thread = false;
		}
		if (!next_instruction(decoder))
			return;
	}
}
