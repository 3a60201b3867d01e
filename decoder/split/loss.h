/*
 * Where a loss goes among the bytes of a track. Captures and feeds both ask here. Which threads it
 * hit is worked out later, from the times of the flow around it (flow/gaps.h).
 */
#pragma once

#include "decoder/split/drivers.h"

/* A loss with the moments, CPU and thread of @like. It @breaks the sequence, or lies within it. */
struct fragment loss_like(const struct fragment *like, enum auxflow_cause cause,
			  uint64_t file_offset, bool breaks);

struct losses {
	unsigned count;
	struct fragment items[LOSS_FLAGS];
};

/*
 * What the flags of @record put on any of @sides of its bytes. The losses break the sequence unless
 * one of those is LOSS_INSIDE.
 */
struct losses flagged_losses(const struct driver *driver, const struct aux_record *record,
			     unsigned sides, const struct fragment *like);

/* The name of a flag of @record that @driver never sets, or NULL. */
const char *unexpected_flag(const struct driver *driver, const struct aux_record *record);

/* Whether so many bytes of one record end in a frame, which cannot be read without its last. */
bool ends_inside_frame(const struct driver *driver, uint64_t size);

/* Make one hole of neighbouring losses. On a sink, another ring's trace may lie between two. */
void join_losses(struct track *track);
