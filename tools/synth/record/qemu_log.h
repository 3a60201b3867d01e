/*
 * Reads the debug log of QEMU user mode. Debian's QEMU has no plugins, but the log tells all:
 * "op" how many instructions each translated block has, "exec" which block runs next, and
 * "page" and "strace" where files are mapped.
 */
#pragma once

#include "common/util.h"

#define QEMU_LOG_ITEMS "op,exec,nochain,page,strace"

struct qemu_listener {
	/* The lowest code address of the program, and the address where execution starts. */
	void (*loaded)(uint64_t code_start, uint64_t entry);
	void (*mapped_code)(const char *path, uint64_t address, uint64_t file_offset);
	/* Returns the id by which executed() will name the block. @state is QEMU's own. */
	uint32_t (*translated)(uint64_t address, size_t instructions, uint64_t state);
	void (*executed)(uint32_t block);
};

/* Reads @fd to its end. */
void qemu_log_read(int fd, const struct qemu_listener *listener);
