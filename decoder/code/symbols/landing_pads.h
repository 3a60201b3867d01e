/* Where exceptions land, from the tables (LSDAs) that C++ and Rust give their unwinder. */
#pragma once

#include "decoder/code/symbols/symbols.h"

/* The addresses are link-time ones, and @image has its symbols. */
bool is_landing_pad(const struct image *image, uint64_t address);

/* Where an exception from the instruction that holds @address lands, or 0. */
uint64_t landing_pad_of(const struct image *image, uint64_t address);
