/* The search for the files that an arm64 kernel and its modules were linked to. */
#pragma once

#include "decoder/code/find/paths.h"
#include "decoder/code/runtime/kernel.h"

/* Calls @try with each vmlinux under --symfs, until it gives true. */
bool find_vmlinux(struct auxflow_code *store, struct kernel_files *files,
		  bool (*try)(struct kernel_files *files, struct image *vmlinux));

/* Adds each module for which a file is found or refused. The caller holds the store's lock. */
bool find_modules(struct auxflow_code *store, struct kernel_files *files,
		  const struct capture *capture);

/* Where a pack keeps @file, under its binary_cache. */
bool module_file_name(char name[PATH_MAX], const struct code_file *file);
