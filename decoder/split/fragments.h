/* One ring's AUX records and payloads, matched into fragments with each loss at its place. */
#pragma once

#include "decoder/split/cutter.h"

/* Appends the ring's extents to the split's. False with errno set. */
bool cut_ring(struct split *split, struct capture *capture, const struct ring *ring,
	      const lost_list *lost, fragment_list *fragments);
