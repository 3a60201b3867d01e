/* Without kcore, the code of an arm64 kernel is made from its vmlinux and its modules' files. */
#pragma once

#include "decoder/code/runtime/kernel.h"

/* Fills in `boot_patches`, and links the modules. @text is that of the vmlinux, if there is one. */
bool link_kernel(struct auxflow_code *store, struct kernel_files *files,
		 const struct capture *capture, struct load_segment text);
