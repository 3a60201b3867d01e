/* Appends the fragments and losses of one ring, in order. Calls give false with errno set. */
#pragma once

#include "decoder/split/loss.h"
#include "decoder/split/split.h"

struct ring_fragment {
	struct fragment fragment;
	const struct driver *driver;
};

typedef VEC(struct ring_fragment) fragment_list;

/* The moments of the LOST records that concern the ring, rising. */
typedef VEC(const struct sideband *) lost_list;

struct cutter {
	struct split *split;
	struct capture *capture;
	const struct ring *ring;
	const lost_list *lost;
	size_t next_lost, next_damage;
	fragment_list *out;
	size_t next_extent; /* the first that may hold bytes still to come */
	const struct driver *driver;
	struct fragment like; /* the moments, CPU and thread of what is being cut */
	bool broken;          /* the next bytes do not continue the last */
};

void cutter_describe(struct cutter *cutter, uint64_t moment, int32_t cpu, int32_t tid);
bool cutter_add_loss(struct cutter *cutter, enum auxflow_cause cause, uint64_t file_offset,
		     bool breaks);
bool cutter_add_missing(struct cutter *cutter, enum auxflow_cause cause, uint64_t size,
			uint64_t file_offset);
/* The first extent with bytes at or after @offset, or NULL. */
const struct extent *cutter_extent_from(struct cutter *cutter, uint64_t offset);
/* The next extent's bytes from @begin up to @end or a hole. Moves @begin past them. */
bool cutter_add_data(struct cutter *cutter, uint64_t *begin, uint64_t end);
/* Ring bytes from @begin to @end. Those that no payload has are lost to @cause. */
bool cutter_add_range(struct cutter *cutter, uint64_t begin, uint64_t end, enum auxflow_cause cause,
		      uint64_t file_offset);
bool cutter_add_flagged(struct cutter *cutter, const struct aux_record *record, unsigned sides);
/* Dropped records may have been maps or switches, even where no AUX record is missing. */
bool cutter_add_lost_records(struct cutter *cutter, uint64_t moment);
/* Damage to the container before @file_offset may have taken records of any ring. */
bool cutter_add_damage(struct cutter *cutter, uint64_t file_offset);
