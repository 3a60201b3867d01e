#include "decoder/backends/pt/cr3_filter.h"

static bool writes_cr3(const uint8_t *code, unsigned size)
{
	bool has_rex = size == 4 && (code[0] & 0xf4) == 0x40;

	code += has_rex;
	return size == 3U + has_rex && code[0] == 0x0f && code[1] == 0x22 &&
	       (code[2] >> 3 & 7) == 3;
}

/* How many of the writes ahead have had their PIP. */
static unsigned proven_writes(struct pt_decoder *decoder)
{
	return decoder->cr3_writes.instructions == pt_walker(decoder)->cursor.instructions
		       ? decoder->cr3_writes.count
		       : 0;
}

void pt_note_cr3_write(struct pt_decoder *decoder)
{
	if (!decoder->clock.capture->pt.may_filter_cr3 || !pt_catch_up(decoder, true))
		return;
	decoder->cr3_writes.count = proven_writes(decoder) + 1;
	decoder->cr3_writes.instructions = pt_walker(decoder)->cursor.instructions;
}

uint64_t pt_cr3_exit(struct pt_decoder *decoder)
{
	if (!decoder->clock.capture->pt.may_filter_cr3)
		return 0;
	return pt_look_ahead(pt_walker(decoder), writes_cr3, proven_writes(decoder)).after_found;
}

void pt_run_cr3_writes(struct pt_decoder *decoder)
{
	struct walker *walker = pt_walker(decoder);

	for (unsigned left = proven_writes(decoder); left && pt_knows_place(decoder); left--) {
		struct way_ahead way = pt_look_ahead(walker, writes_cr3, 0);

		/* A far branch has a PIP too, and then only its TIP is missing. */
		if (!way.found && way.last->control == CONTROL_INDIRECT_JUMP)
			break;
		pt_check_walk(decoder, way.found ? walker_run_until(walker, way.after_found,
								    AUXFLOW_KIND_NONE)
						 : WALK_CONTRADICTION);
	}
	decoder->cr3_writes.count = 0;
}
