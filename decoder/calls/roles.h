/* What a function's name and code tell of its part in the flow. */
#pragma once

#include "decoder/calls/functions.h"

/* Fill that in for a function that has a symbol. */
void find_role(struct function *function);

/* Whether the code gives the stack pointer a value that comes from elsewhere. */
bool code_loads_stack_pointer(enum isa isa, const uint8_t *code, size_t size);
