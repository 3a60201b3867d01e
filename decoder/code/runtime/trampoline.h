/*
 * An arm64 kernel with page table isolation (KPTI) is entered and left through a few pages of its
 * image that it maps a second time, at an address that no record and no symbol gives.
 */
#pragma once

#include "decoder/code/image.h"

struct trampoline {
	struct load_segment text; /* at its second address; of size 0 if the kernel has none */
	uint64_t vectors_size;    /* the code that leaves the kernel follows these bytes */
};

/* @exit_path is the address in @kcore of the kernel's return to user code. */
struct trampoline find_trampoline(const struct image *kcore, uint64_t exit_path);
