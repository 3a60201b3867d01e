/*
 * A sample proves its branch, and that the code after it ran up to the next branch. Each run of
 * such code follows exactly one branch, so the ranges are sampled as evenly as the branches are.
 */
#include "formats/write/profile/sampled.h"

#include "formats/write/tally/instructions.h"

enum {
	A64_BYTES = 4,
	LONGEST_RUN = 1 << 16
};

/* From @start to the next branch, or to where the code ends. */
static uint32_t run_length(const struct sampled_code *start)
{
	uint32_t length = 0;

	for (; length < LONGEST_RUN; length += A64_BYTES) {
		struct instruction at =
			decode_in_region(start->region, ISA_A64, (uint64_t)start->offset + length);

		if (at.control >= CONTROL_INVALID)
			return length ? length - A64_BYTES : 0;
		if (at.kind != AUXFLOW_KIND_NONE)
			break;
	}
	return length;
}

static bool add_sample(struct profile *profile, const struct binary *binary,
		       const struct counted_sample *sample)
{
	bool is_bolt = profile->format == AUXFLOW_FORMAT_BOLT;
	uint64_t from, to, count = sample->sums.count;

	if (!binary_address(binary, sample->code.region, sample->code.offset, &from))
		from = OUTSIDE;
	if (!binary_address(binary, sample->next.region, sample->next.offset, &to))
		to = OUTSIDE;
	/* BOLT learns of a branch that was not taken from a range that crosses it. */
	if (to != OUTSIDE &&
	    !vec_push(&profile->ranges,
		      (struct profile_entry){ is_bolt && !sample->is_taken && from != OUTSIDE ? from
											      : to,
					      to + run_length(&sample->next), count, 0 }))
		return false;
	return !sample->is_taken ||
	       decode_in_region(sample->code.region, ISA_A64, sample->code.offset).kind ==
		       AUXFLOW_KIND_SYSRET ||
	       profile_add_branch(profile, (struct profile_entry){ from, to, count,
								   sample->sums.mispredictions });
}

bool add_sampled_branches(struct profile *profile, const struct binary *binary,
			  const struct counts *counts)
{
	vec_foreach (sample, &counts->samples)
		if (sample->is_branch && !add_sample(profile, binary, sample))
			return false;
	return true;
}
