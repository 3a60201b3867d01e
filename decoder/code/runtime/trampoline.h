/*
 * An arm64 kernel with page table isolation (KPTI) is entered and left through a few pages of its
 * image that it maps a second time, at an address that no record and no symbol gives.
 */
#pragma once

#include "decoder/code/runtime/boot_patches.h"

/* The symbol of the kernel's return to user code. */
#define EXIT_PATH "ret_to_user"

struct trampoline {
	struct load_segment text; /* at its second address; of size 0 if the kernel has none */
	uint64_t vectors_size;    /* the code that leaves the kernel follows these bytes */
};

/* @kernel is kcore or vmlinux, whose addresses are @slide less than at run time. */
struct trampoline find_trampoline(const struct image *kernel, uint64_t slide, uint64_t exit_path,
				  const struct boot_patches *patches);
