/* A compiler profile from the branches that SPE sampled. */
#pragma once

#include "formats/write/profile/binary.h"
#include "formats/write/profile/profile.h"

bool add_sampled_branches(struct profile *profile, const struct binary *binary,
			  const struct counts *counts);
