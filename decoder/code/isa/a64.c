/* The A64 instructions that take an atom ("P0" in Arm's words), and the sizes of the others. */
#include "decoder/code/isa/instruction.h"

#include "decoder/base/bytes.h"

static struct instruction a64(enum control control, enum auxflow_kind kind)
{
	return (struct instruction){ .size = 4,
				     .control = (uint8_t)control,
				     .kind = (uint8_t)kind };
}

/* The target is a signed count of words from the branch, in @bits bits from bit @lowest. */
static struct instruction direct(enum control control, enum auxflow_kind kind, uint32_t word,
				 unsigned lowest, unsigned bits)
{
	struct instruction branch = a64(control, kind);

	branch.displacement = (int32_t)sign_extend(word >> lowest, bits) * 4 - 4;
	return branch;
}

static struct instruction conditional(uint32_t word, unsigned bits)
{
	return direct(CONTROL_CONDITIONAL, AUXFLOW_KIND_CONDITIONAL, word, 5, bits);
}

/* Bits 24:21 name the operation; the authenticated forms differ only in lower bits. */
static struct instruction branch_to_register(uint32_t word)
{
	switch (word >> 21 & 15) {
	case 0: /* BR */
	case 8:
		return a64(CONTROL_INDIRECT_JUMP, AUXFLOW_KIND_JUMP);
	case 1: /* BLR */
	case 9:
		return a64(CONTROL_INDIRECT_CALL, AUXFLOW_KIND_CALL);
	case 2:
		return a64(CONTROL_RETURN, AUXFLOW_KIND_RETURN);
	case 4: /* ERET */
	case 7: /* TEXIT */
		return a64(CONTROL_INDIRECT_JUMP, AUXFLOW_KIND_SYSRET);
	default:
		return a64(CONTROL_NEXT, AUXFLOW_KIND_NONE);
	}
}

static bool is_waypoint(uint32_t word, bool waits)
{
	bool isb = (word & 0xfffff0ff) == 0xd50330df, tstart = (word & 0xffffffe0) == 0xd5233060;
	bool wait = (word & 0xffffffdf) == 0xd503205f;
	bool timed_wait = (word & 0xffffffc0) == 0xd5031000;

	return isb || tstart || (waits && (wait || timed_wait));
}

static struct instruction decode_a64(uint32_t word, bool waits)
{
	/* Every branch and system instruction has 101 in bits 28:26. */
	if ((word & 0x1c000000) != 0x14000000) {
		/* UDF never retires, so flow that passes one is not in this code. */
		return a64(word >> 16 ? CONTROL_NEXT : CONTROL_INVALID, AUXFLOW_KIND_NONE);
	}
	if ((word & 0xfc000000) == 0x14000000)
		return direct(CONTROL_JUMP, AUXFLOW_KIND_JUMP, word, 0, 26);
	if ((word & 0xfc000000) == 0x94000000)
		return direct(CONTROL_CALL, AUXFLOW_KIND_CALL, word, 0, 26);
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return conditional(word, 19); /* B.cond, BC.cond, CBZ, CBNZ */
	if ((word & 0x7e000000) == 0x36000000)
		return conditional(word, 14); /* TBZ, TBNZ */
	if ((word & 0x7e000000) == 0x74000000)
		return conditional(word, 9); /* CB<cc> */
	if ((word & 0xfe000000) == 0xd6000000)
		return branch_to_register(word);
	if ((word & 0xffc0001f) == 0x5500001f) /* RETAASPPC, RETABSPPC */
		return a64(CONTROL_RETURN, AUXFLOW_KIND_RETURN);
	return a64(is_waypoint(word, waits) ? CONTROL_WAYPOINT : CONTROL_NEXT, AUXFLOW_KIND_NONE);
}

struct instruction a64_decode(enum isa isa, const uint8_t *code, size_t available)
{
	if (available < 4)
		return (struct instruction){ .control = CONTROL_CUT_OFF };
	return decode_a64(load32(code), isa == ISA_A64_TRACED_WAITS);
}

uint64_t adrp_page(uint32_t adrp, uint64_t address)
{
	return (address & ~UINT64_C(0xfff)) +
	       (uint64_t)sign_extend((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), 21) * 4096;
}
