/* The A32 and T32 instructions that take an atom, for all profiles, and the sizes of the others. */
#include "decoder/code/isa/instruction.h"

#include "decoder/base/bytes.h"
#include "decoder/base/compiler.h"

enum {
	ALWAYS = 14,        /* the condition */
	FIRST_WIDE = 0xe800 /* from here on, a half-word begins a 32-bit instruction */
};

static struct instruction plain(uint8_t size)
{
	return (struct instruction){ .size = size, .control = CONTROL_NEXT };
}

static struct instruction waypoint(uint8_t size, bool is_traced)
{
	return (struct instruction){ .size = size,
				     .control = is_traced ? CONTROL_WAYPOINT : CONTROL_NEXT };
}

static struct instruction indirect(uint8_t size, enum auxflow_kind kind)
{
	return (struct instruction){ .size = size,
				     .control = kind == AUXFLOW_KIND_CALL ? CONTROL_INDIRECT_CALL
						: kind == AUXFLOW_KIND_RETURN
							? CONTROL_RETURN
							: CONTROL_INDIRECT_JUMP,
				     .kind = (uint8_t)kind };
}

static struct instruction jump_or_return(uint8_t size, bool returns)
{
	struct instruction branch =
		indirect(size, returns ? AUXFLOW_KIND_RETURN : AUXFLOW_KIND_JUMP);

	/* A computed jump can go to the next instruction, which may be traced as not taken. */
	branch.may_fall_through = !returns;
	return branch;
}

static struct instruction direct(uint8_t size, enum auxflow_kind kind, int64_t displacement)
{
	return (struct instruction){ .size = size,
				     .control = kind == AUXFLOW_KIND_CALL   ? CONTROL_CALL
						: kind == AUXFLOW_KIND_JUMP ? CONTROL_JUMP
									    : CONTROL_CONDITIONAL,
				     .kind = (uint8_t)kind,
				     .may_fall_through = kind == AUXFLOW_KIND_CONDITIONAL,
				     .displacement = (int32_t)displacement };
}

static struct instruction call_other_set(int64_t displacement)
{
	struct instruction call = direct(4, AUXFLOW_KIND_CALL, displacement);

	call.changes_set = true;
	return call;
}

static struct instruction with_condition(struct instruction instruction)
{
	if (instruction.control == CONTROL_JUMP)
		instruction.control = CONTROL_CONDITIONAL;
	if (instruction.kind == AUXFLOW_KIND_JUMP)
		instruction.kind = AUXFLOW_KIND_CONDITIONAL;
	instruction.may_fall_through = instruction.kind != AUXFLOW_KIND_NONE;
	return instruction;
}

/* ---- A32. The PC reads as 4 more than the next instruction's address ---- */

static struct instruction a32_without_condition(uint32_t word)
{
	if ((word & 0x0e000000) == 0x0a000000) /* BLX */
		return call_other_set(sign_extend(word, 24) * 4 + (word >> 23 & 2) + 4);
	if ((word & 0x0e500000) == 0x08100000) /* RFE */
		return indirect(4, AUXFLOW_KIND_SYSRET);
	return waypoint(4, (word & 0x0ffffff0) == 0x057ff060); /* ISB */
}

/* Bits 27:26 are 0, and bits 15:12, which mostly name the result's register, are all set. */
static struct instruction a32_data_to_pc(uint32_t word, bool waits)
{
	if ((word & 0x0fffffe0) == 0x012fff20 || (word & 0x0ffffff0) == 0x012fff10) /* BX... */
		return (word & 0x30) == 0x30 ? indirect(4, AUXFLOW_KIND_CALL)
					     : jump_or_return(4, (word & 0xff) == 0x1e);
	if ((word & 0x02000090) == 0x00000090) /* multiplications and narrow loads */
		return plain(4);
	if ((word & 0x01800000) == 0x01000000) /* comparisons, MSR and hints; WFE and WFI */
		return waypoint(4, waits && (word & 0x0ffffffe) == 0x0320f002);
	if (word & 0x00100000) /* it restores the status too */
		return indirect(4, AUXFLOW_KIND_SYSRET);
	return jump_or_return(4, (word & 0x0fffffff) == 0x01a0f00e); /* MOV PC, LR */
}

static struct instruction a32_operation(uint32_t word, bool waits)
{
	bool is_from_stack = (word >> 16 & 15) == 13;

	if ((word & 0x0e000000) == 0x0a000000)
		return direct(4, word >> 24 & 1 ? AUXFLOW_KIND_CALL : AUXFLOW_KIND_JUMP,
			      sign_extend(word, 24) * 4 + 4);
	/* LDM. A frame in the old procedure call standard is left through FP, and restores SP. */
	if ((word & 0x0e108000) == 0x08108000)
		return word >> 22 & 1
			       ? indirect(4, AUXFLOW_KIND_SYSRET)
			       : jump_or_return(4, is_from_stack || (word & 0xf2000) == 0xb2000);
	if ((word & 0x0c50f000) == 0x0410f000 && (word & 0x02000010) != 0x02000010) /* LDR */
		return jump_or_return(4, is_from_stack && !(word & 0x03000000));
	if ((word & 0x0fffffff) == 0x0160006e) /* ERET */
		return indirect(4, AUXFLOW_KIND_SYSRET);
	return (word & 0x0c00f000) == 0x0000f000 ? a32_data_to_pc(word, waits) : plain(4);
}

static struct instruction decode_a32(uint32_t word, bool waits)
{
	if (word >> 28 > ALWAYS)
		return a32_without_condition(word);
	return word >> 28 == ALWAYS ? a32_operation(word, waits)
				    : with_condition(a32_operation(word, waits));
}

/* ---- T32. The PC reads as 4 more than the instruction's own address ---- */

static struct instruction decode_narrow(unsigned half, bool waits)
{
	if (half >> 12 == 0xd && (half >> 8 & 15) < ALWAYS)
		return direct(2, AUXFLOW_KIND_CONDITIONAL, sign_extend(half, 8) * 2 + 2);
	if (half >> 11 == 0x1c)
		return direct(2, AUXFLOW_KIND_JUMP, sign_extend(half, 11) * 2 + 2);
	if ((half & 0xf500) == 0xb100) /* CBZ, CBNZ */
		return direct(2, AUXFLOW_KIND_CONDITIONAL,
			      (half >> 3 & 0x40) + (half >> 2 & 0x3e) + 2);
	if ((half & 0xff80) == 0x4780) /* BLX, BLXNS */
		return indirect(2, AUXFLOW_KIND_CALL);
	if ((half & 0xff80) == 0x4700) /* BX, BXNS */
		return jump_or_return(2, (half >> 3 & 15) == 14);
	if ((half & 0xfd87) == 0x4487) /* ADD and MOV to PC */
		return jump_or_return(2, half == 0x46f7);
	if (half >> 8 == 0xbd) /* POP */
		return indirect(2, AUXFLOW_KIND_RETURN);
	return waypoint(2, waits && (half | 0x10) == 0xbf30); /* WFE, WFI */
}

/* Armv8.1-M's WLS and LE, with or without tail predication. LE has no register, and goes back. */
static struct instruction loop_branch(uint32_t word)
{
	int64_t distance = (word & 0x7fe) << 1 | (word >> 10 & 2);

	return direct(4, AUXFLOW_KIND_CONDITIONAL, (word >> 16 & 15) == 15 ? -distance : distance);
}

static bool is_loop_branch(uint32_t word)
{
	return (word & 0xff80f001) == 0xf000c001;
}

/* Those that have no condition, where B would have one. */
static struct instruction wide_control(uint32_t word, bool waits)
{
	if ((word & 0xfff00000) == 0xf3c00000) /* BXJ */
		return indirect(4, AUXFLOW_KIND_JUMP);
	if ((word & 0xfff00000) == 0xf3d00000) /* ERET, SUBS PC, LR */
		return indirect(4, AUXFLOW_KIND_SYSRET);
	return waypoint(4, (word & 0xfffffff0) == 0xf3bf8f60 || /* ISB */
				   (waits && (word | 1) == 0xf3af8003));
}

static struct instruction wide_branch(uint32_t word, bool waits)
{
	uint32_t sign = word >> 26 & 1, first = word >> 13 & 1, second = word >> 11 & 1;
	uint32_t low = (word & 0x7ff) << 1;
	int64_t far =
		sign_extend(sign << 24 | (first == sign ? 1U << 23 : 0) |
				    (second == sign ? 1U << 22 : 0) | (word >> 4 & 0x3ff000) | low,
			    25);

	if (word & 0x1000)
		return direct(4, word & 0x4000 ? AUXFLOW_KIND_CALL : AUXFLOW_KIND_JUMP, far);
	if (is_loop_branch(word))
		return loop_branch(word);
	if (word & 0x4000) /* with bit 0, it only prepares a loop or a later branch */
		return word & 1 ? plain(4) : call_other_set(far);
	if ((word >> 22 & 15) >= ALWAYS)
		return wide_control(word, waits);
	return direct(
		4, AUXFLOW_KIND_CONDITIONAL,
		sign_extend(sign << 20 | second << 19 | first << 18 | (word >> 4 & 0x3f000) | low,
			    21));
}

/* @word has the first half on top. */
static struct instruction decode_wide(uint32_t word, bool waits)
{
	bool is_from_stack = (word >> 16 & 15) == 13;
	unsigned order = word >> 23 & 3; /* of a load of several words */

	if ((word & 0xf8008000) == 0xf0008000)
		return wide_branch(word, waits);
	if ((word & 0xfff0ffe0) == 0xe8d0f000) /* TBB, TBH */
		return indirect(4, AUXFLOW_KIND_JUMP);
	if ((word & 0xff70f000) == 0xf850f000) /* LDR */
		return jump_or_return(4, is_from_stack && (word & 0x00800f00) == 0x00000b00);
	if ((word & 0xfe508000) != 0xe8108000)
		return plain(4);
	if (order == 0 || order == 3) /* RFE */
		return indirect(4, AUXFLOW_KIND_SYSRET);
	/* LDM. From the PC, it is Armv8.1-M's CLRM. */
	return (word >> 16 & 15) == 15 ? plain(4) : jump_or_return(4, is_from_stack);
}

static uint32_t load_wide(const uint8_t *code)
{
	return (uint32_t)load16(code) << 16 | load16(code + 2);
}

struct instruction aarch32_decode(enum isa isa, const uint8_t *code, size_t available)
{
	bool waits = isa >= ISA_A32_TRACED_WAITS;

	if (isa_is_thumb(isa) && available >= 2 && load16(code) < FIRST_WIDE)
		return decode_narrow(load16(code), waits);
	if (available < 4)
		return (struct instruction){ .control = CONTROL_CUT_OFF };
	return isa_is_thumb(isa) ? decode_wide(load_wide(code), waits)
				 : decode_a32(load32(code), waits);
}

/* ---- IT blocks ---- */

/*
 * Whether an instruction starts at @at. A half-word below FIRST_WIDE always ends one, and those
 * that follow it up to @at go in pairs.
 */
static bool starts_instruction(const uint8_t *at, const uint8_t *earliest)
{
	bool starts = true;

	for (; at - earliest >= 2 && load16(at - 2) >= FIRST_WIDE; at -= 2)
		starts = !starts;
	return starts;
}

size_t thumb_it_distance(const uint8_t *code, size_t before)
{
	enum {
		LONGEST_BLOCK = 14 /* bytes from IT to its fourth instruction */
	};

	for (size_t back = 2; back <= MIN(before, LONGEST_BLOCK); back += 2) {
		const uint8_t *it = code - back, *member = it + 2;
		unsigned half = load16(it), mask = half & 15;

		if (half >> 8 != 0xbf || !mask || (half >> 4 & 15) >= ALWAYS)
			continue;
		for (; mask & 7 && member < code; mask <<= 1)
			member += load16(member) < FIRST_WIDE ? 2 : 4;
		if (member == code && starts_instruction(it, code - before))
			return back;
	}
	return 0;
}

struct instruction thumb_in_place(struct instruction branch, const uint8_t *code, size_t before,
				  uint64_t address)
{
	if (branch.changes_set)
		branch.displacement -= (int32_t)(address & 2);
	return thumb_it_distance(code, before) ? with_condition(branch) : branch;
}
