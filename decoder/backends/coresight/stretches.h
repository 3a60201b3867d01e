/* Reads ETMv4 and ETE trace without any code, to learn how the kernel patched itself. */
#pragma once

#include "decoder/code/runtime/boot_patches.h"
#include "decoder/split/split.h"

/* Call it before any decoding. It does nothing unless the kernel's code came from linked files. */
bool settle_boot_patches(struct boot_patches *patches, const struct split *split,
			 const struct capture *capture, struct auxflow_error *error);
