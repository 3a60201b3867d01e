/* From the counts of nodes and samples to those of single instructions. */
#pragma once

#include "decoder/base/pair_index.h"
#include "decoder/walk/counts.h"

struct counted_instruction {
	uint64_t address; /* link-time */
	uint64_t dso;     /* 1 + its index in the history, or 0 where nothing is mapped */
	const struct region *region;         /* NULL for a sample in code that was not found */
	uint64_t count, taken;               /* executions, or else samples */
	const struct counted_sample *sample; /* NULL for flow */
	uint32_t offset;                     /* in the region */
	uint8_t size, isa;
	uint8_t kind; /* enum auxflow_kind, if it is taken */
};

/* One count of one capture. */
struct counted_code {
	const struct history *history;
	const struct counts *counts;
	struct index_map dso_by_image;
	struct pair_index jit_index; /* of `jit_addresses`, by image and offset */
	VEC(uint64_t) jit_addresses;
	/* By file and address. One instruction can come up several times in a row. */
	VEC(struct counted_instruction) instructions;
};

enum wanted {
	WANTS_NOTHING,
	WANTS_BRANCHES,
	WANTS_ALL
};

/* Which of the instructions in @size bytes at a link-time @address of @dso to list. */
typedef enum wanted instruction_filter(void *context, const struct dso *dso, uint64_t address,
				       uint64_t size);

bool counted_code_init(struct counted_code *code, const struct history *history,
		       const struct counts *counts);
void counted_code_deinit(struct counted_code *code);

/* Fill in `instructions` with those that @filter wants, if it is not NULL, and all that were
 * sampled. */
bool list_instructions(struct counted_code *code, instruction_filter *filter, void *context);

/* The end of the entries from @first on that are of the same instruction. */
const struct counted_instruction *end_of_instruction(const struct counted_code *code,
						     const struct counted_instruction *first);

/* Where byte @offset of @region is. Without a region, nothing is known. */
struct location locate_counted(const struct counted_code *code, const struct region *region,
			       uint64_t offset);

static inline const struct dso *dso_of(const struct counted_code *code,
				       const struct counted_instruction *instruction)
{
	return instruction->dso ? &code->history->dsos[instruction->dso - 1] : NULL;
}

struct location locate_instruction(const struct counted_code *code,
				   const struct counted_instruction *instruction);

/* The link-time address. A JIT's code has none, so it gets the one at which it was made. */
uint64_t address_to_show(struct counted_code *code, const struct location *location);

/* The instruction at @offset. Its control is CONTROL_CUT_OFF if @region is NULL or lacks it. */
struct instruction decode_in_region(const struct region *region, enum isa isa, uint64_t offset);
