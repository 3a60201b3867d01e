/* The functions of an ELF file, by link-time address. */
#pragma once

#include "decoder/code/image.h"
#include "decoder/code/isa/instruction.h"

#define RANK_UNSIZED 32U
#define RANK_NAMELESS 64U
#define RANK_WORST 0x3fffffffU

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_PART,     /* nameless, and its unwind data begins inside a frame */
	SYMBOL_STUB,     /* of a PLT */
	SYMBOL_RESOLVER, /* of an ifunc */
};

struct symbol {
	uint64_t address;
	const char *name; /* as the file has it; NULL for a function known only from unwind data */
	_Atomic(char *) made_name; /* see symbol_name() */
	uint32_t size;
	uint32_t rank : 30; /* among names for one address, the lowest is shown */
	uint32_t kind : 2;  /* enum symbol_kind */
};

typedef VEC(struct symbol) symbol_list;

/* A function's table of the places where exceptions land. */
struct exception_table {
	uint64_t function, size, address;
};

/* In a file for 32-bit Arm, what lies from @address on. */
struct arm_content {
	uint64_t address;
	bool is_data, is_thumb;
};

struct symbol_table {
	symbol_list symbols;
	symbol_list aliases;                  /* the other names, by address */
	VEC(struct exception_table) handlers; /* by function */
	VEC(struct arm_content) contents;     /* by address */
	VEC(char *) name_chunks;              /* for made names, such as "strlen@plt" */
	size_t chunk_room;                    /* at the start of the last */
	struct image *unpacked;               /* that holds some of the names, or NULL */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `it` is a name to declare */
#define for_each_alias(it, table, symbol_)                                          \
	for (const struct symbol *it = symbol_next_alias(table, symbol_, NULL); it; \
	     it = symbol_next_alias(table, symbol_, it))
/* NOLINTEND(bugprone-macro-parentheses) */

const struct symbol *symbol_next_alias(const struct symbol_table *table,
				       const struct symbol *symbol, const struct symbol *alias);

/* @debug is the separate file with more symbols, or NULL. The caller holds the store's lock. */
struct symbol_table *symbol_table_create(struct auxflow_code *store, const struct image *image,
					 const struct image *debug);
void symbol_table_destroy(struct symbol_table *table);

/* Append @symbol, named by a copy of @name and @suffix. */
bool symbols_add_made(struct symbol_table *table, struct symbol symbol, const char *name,
		      const char *suffix);

/* Sort the table, and keep the first symbol of the lowest rank at each address. */
bool symbols_keep_best(struct symbol_table *table);

/* NULL if no function holds @address. The answer is the same up to @same_until. */
const struct symbol *symbol_at(const struct symbol_table *table, uint64_t address,
			       uint64_t *same_until);

/* Make @isa, if it is A32 or T32, the one that the symbols give for @address. False for data. */
bool symbols_find_isa(const struct symbol_table *table, uint64_t address, enum isa *isa);

/* For people: demangled, or "libc.so.6+0x2a0f0" for a nameless function in @file. */
const char *symbol_name(struct auxflow_code *store, const struct symbol *symbol, const char *file);

bool image_is_stripped(const struct image *image);

/* NULL unless the file has all @size bytes at the link-time @address. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size);
