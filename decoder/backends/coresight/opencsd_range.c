#include "decoder/backends/coresight/opencsd_range.h"

#include "decoder/backends/coresight/decoder.h"

/* As the walker takes it. */
static uint64_t address_in(const ocsd_generic_trace_elem *range, uint64_t address)
{
	return address | (range->isa == ocsd_isa_thumb2);
}

static bool ends_in_branch(const ocsd_generic_trace_elem *range)
{
	return range->last_i_type == OCSD_INSTR_BR || range->last_i_type == OCSD_INSTR_BR_INDIRECT;
}

static enum auxflow_kind kind_of(const ocsd_generic_trace_elem *range)
{
	if (!ends_in_branch(range) || !range->last_instr_exec)
		return AUXFLOW_KIND_NONE;
	switch (range->last_i_subtype) {
	case OCSD_S_INSTR_BR_LINK:
		return AUXFLOW_KIND_CALL;
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		return AUXFLOW_KIND_RETURN;
	case OCSD_S_INSTR_V8_ERET:
		return AUXFLOW_KIND_SYSRET;
	default:
		return range->last_instr_cond ? AUXFLOW_KIND_CONDITIONAL : AUXFLOW_KIND_JUMP;
	}
}

/* As much of @range from @ip on as one node can hold. */
static struct node next_run(struct walker *walker, const ocsd_generic_trace_elem *range,
			    uint64_t ip)
{
	const struct tlb_entry *mapping = walker_find(walker, ip);

	if (ip == range->st_addr && range->num_instr_range - 1 < MAX_NODE_INSTRUCTIONS &&
	    mapping->place != NODE_NOWHERE && range->en_addr - mapping->start <= mapping->size)
		return (struct node){ .size = (uint16_t)(range->en_addr - ip),
				      .instructions = (uint8_t)range->num_instr_range,
				      .last_size = range->last_instr_sz };

	uint8_t code[MAX_NODE_INSTRUCTIONS * 4];
	size_t size = walker_read(walker, ip, code, MIN(sizeof code, range->en_addr - ip));
	struct node run = { 0 };

	while (run.instructions < MAX_NODE_INSTRUCTIONS && run.size < size) {
		uint8_t next_size =
			instruction_decode(range->isa == ocsd_isa_thumb2 ? ISA_T32 : walker->isa,
					   code + run.size, size - run.size)
				.size;

		if (!next_size)
			break;
		run.last_size = next_size;
		run.size += next_size;
		run.instructions++;
	}
	return run;
}

/* The first branch of @range, by our own reading of the code; or NULL. */
static const struct node *first_branch(struct walker *walker, const ocsd_generic_trace_elem *range,
				       uint64_t *end)
{
	struct walk_cursor cursor = walker->cursor;
	const struct node *node;

	*end = range->st_addr;
	do {
		walker_jump(walker, address_in(range, *end));
		node = walker_node(walker);
		*end += node->size;
	} while (!node->kind && node->size && *end < range->en_addr);
	walker_rewind(walker, cursor);
	return node->kind && *end <= range->en_addr ? node : NULL;
}

/* Gives false. */
static bool contradict(struct unit_decoder *unit)
{
	unit_walk_failed(unit, WALK_CONTRADICTION, AUXFLOW_CAUSE_WRONG_CODE);
	return false;
}

/* OpenCSD accepts an unconditional branch that is not taken. */
bool opencsd_check_range(struct unit_decoder *unit, const ocsd_generic_trace_elem *range)
{
	return range->isa != ocsd_isa_aarch64 || !ends_in_branch(range) || range->last_instr_exec ||
	       range->last_instr_cond || contradict(unit);
}

/*
 * In A32 and T32, OpenCSD knows no IT blocks, and older versions miss ERET and the loops of
 * Armv8.1-M. So the code decides how the range ends.
 */
static bool check_aarch32(struct unit_decoder *unit, const ocsd_generic_trace_elem *range,
			  enum auxflow_kind *kind)
{
	uint64_t end;
	const struct node *branch = first_branch(&unit->builder.walker, range, &end);

	if (!branch)
		return true;
	if (end < range->en_addr) {
		unit_gap(unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
		return false;
	}
	if (range->last_instr_exec)
		*kind = branch->kind;
	else if (!branch->may_fall_through &&
		 (branch->control > CONTROL_CALL || branch->displacement))
		return contradict(unit);
	return true;
}

bool opencsd_tell_range(struct unit_decoder *unit, const ocsd_generic_trace_elem *range,
			bool ends_in_call)
{
	struct walker *walker = &unit->builder.walker;
	enum auxflow_kind kind = ends_in_call ? AUXFLOW_KIND_SYSCALL : kind_of(range);

	walker_set_isa(walker, etm_isa(unit->window.stream->etm, range->isa == ocsd_isa_aarch64));
	if (range->isa != ocsd_isa_aarch64 && !check_aarch32(unit, range, &kind))
		return false;
	for (uint64_t ip = range->st_addr; ip < range->en_addr;) {
		struct node run = next_run(walker, range, ip);

		if (!run.instructions) {
			unit_lacks_code(unit, ip);
			break;
		}
		if (ip + run.size == range->en_addr)
			run.kind = (uint8_t)kind;
		walker_stated_run(walker, address_in(range, ip), &run);
		ip += run.size;
	}
	return true;
}
