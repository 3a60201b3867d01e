/* Presents the runs' code as --code says: as files, or as the code of a kernel or a JIT. */
#pragma once

#include "perf/records.h"
#include "record/image.h"

/* Moves and renames the runs' code, and writes the files that go with the capture. */
void code_prepare(struct run *runs);
/* The records that announce @run's code. @previous is the run that it replaces, or NULL. */
void code_load(struct moment *at, const struct run *run, const struct run *previous);

/* ---- For the kinds ---- */

enum {
	RECORD_TICKS =
		2400, /* between records. PT's coarse time must tell on which side code ran */
};

/* The one segment of a run's program. */
struct text {
	struct mapping *mapping;
	const struct image *image;
	const uint8_t *bytes;
	uint64_t size;
	uint64_t slide; /* from link-time addresses to the mapping's */
};

struct text text_of(const struct run *run);

/* Takes over @path. */
void rename_mapping(struct mapping *mapping, char *path);

/*
 * BTS with --code kernel: a handler that only returns, which ends the first run's code. System
 * calls enter one byte before it.
 */
uint64_t kernel_handler_address(void);
/* An ELF file with nothing but these segments, which follow its headers. */
void put_elf(struct bytes *out, uint16_t type, enum arch arch, const struct text *texts,
	     size_t count);
void write_kcore(enum arch arch, const struct text *texts, size_t count);
/* Frees @content. */
void write_kcore_file(const char *name, struct bytes *content);
void kernel_prepare(struct run *runs);
void kernel_load(struct moment *at, const struct run *run, const struct run *previous);
void jit_load(struct moment *at, const struct run *run, const struct run *previous);
