/*
 * A run: everything that one program executed, as a walk through a graph of blocks.
 * It holds no code, so encoding needs neither the program nor a disassembler.
 */
#pragma once

#include "common/bytes.h"

enum arch {
	ARCH_X86_64,
	ARCH_AARCH64,
	ARCH_I386,
	ARCH_ARM,
};

static inline bool arch_is_x86(enum arch arch)
{
	return arch == ARCH_X86_64 || arch == ARCH_I386;
}

/* The instruction set of a block. */
enum mode {
	MODE_64,
	MODE_32, /* on Arm, A32 */
	MODE_16, /* on Arm, T32 */
};

/* What the last instruction of a block is. */
enum block_end {
	END_PLAIN, /* no branch: QEMU ended the block for reasons of its own */
	END_CONDITIONAL,
	END_JUMP,
	END_CALL,
	END_INDIRECT_JUMP,
	END_INDIRECT_CALL,
	END_RETURN,
	END_SYSCALL,
	END_ISB,
	END_PTWRITE_4, /* bytes */
	END_PTWRITE_8,
	END_XBEGIN,
	END_XEND,
	END_XABORT, /* it comes just after the block, and does not count as run */
};

struct block {
	uint64_t address;
	uint64_t next_address; /* just after the last instruction */
	enum block_end end;
	enum mode mode;
	struct bytes lengths; /* one for each instruction */
	VEC(uint32_t) successors;
};

static inline uint64_t block_last_address(const struct block *block)
{
	return block->next_address - block->lengths.data[block->lengths.size - 1];
}

/* An executable segment of a file. */
struct mapping {
	uint64_t address;
	uint64_t size;
	uint64_t file_offset;
	char *path;
	struct bytes build_id;
	uint64_t device, inode; /* not saved; see --root */
};

struct run {
	enum arch arch;
	char *comm;
	VEC(struct mapping) mappings;
	VEC(struct block) blocks; /* the walk starts at the first */
	struct bytes steps;       /* varints, each an index into the last block's successors */
};

void run_save(const struct run *run, const char *path);
void run_load(struct run *run, const char *path);

/* Extends the walk from block @from to block @to. */
void run_add_step(struct run *run, uint32_t from, uint32_t to);

uint64_t block_instruction_address(const struct block *block, size_t index);

struct run_cursor {
	const struct run *run;
	const struct block *block;
	size_t position; /* in the run's steps */
};

static inline struct run_cursor run_begin(const struct run *run)
{
	return (struct run_cursor){ .run = run, .block = run->blocks.items };
}

static inline bool run_at_last_block(const struct run_cursor *cursor)
{
	return cursor->position >= cursor->run->steps.size;
}

static inline void run_advance(struct run_cursor *cursor)
{
	size_t choice = 0;
	for (unsigned shift = 0; shift < 32 && !run_at_last_block(cursor); shift += 7) {
		uint8_t byte = cursor->run->steps.data[cursor->position++];
		choice |= (size_t)(byte & 0x7f) << shift;
		if (byte < 0x80 && choice < cursor->block->successors.count) {
			uint32_t next = cursor->block->successors.items[choice];
			cursor->block = &cursor->run->blocks.items[next];
			return;
		}
	}
	die("the run of %s is damaged", cursor->run->comm);
}
