/* One ring's AUX records and payloads, matched into fragments with each loss at its place. */
#pragma once

#include "decoder/pipeline/layout.h"

struct ring_fragment {
	struct fragment fragment;
	enum driver driver;
};

typedef VEC(struct ring_fragment) fragment_list;

/* The moments of the LOST records that concern the ring, rising. */
typedef VEC(const struct sideband *) lost_list;

/* Appends the ring's extents to the layout. False with errno set. */
bool cut_ring(struct layout *layout, struct capture *capture, const struct ring *ring,
	      const lost_list *lost, fragment_list *fragments);
