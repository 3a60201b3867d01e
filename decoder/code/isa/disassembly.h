/* Instructions as text: x86 by Zydis in AT&T syntax, and Arm by capstone, loaded on first use. */
#pragma once

#include "decoder/code/store.h"

enum {
	LONGEST_ASSEMBLY = 256
};

/*
 * Writes no more than LONGEST_ASSEMBLY bytes and no NUL; nothing if it cannot. Returns the end. So
 * many bytes @before the instruction can be read, of which T32 needs THUMB_LOOK_BACK.
 */
char *put_assembly(char *out, struct auxflow_code *store, enum isa isa, const uint8_t *bytes,
		   size_t size, size_t before, uint64_t address);

void disassembler_destroy(struct disassembler *disassembler);
