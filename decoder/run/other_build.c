#include "decoder/run/other_build.h"

enum {
	/* A flipped id in a formatter frame harms one source once, and another at both ends. */
	TELLING_PERIODS = 4,
	/* Since one sync point, unless a flip can have led to another process, or far into the
	 * file. */
	TELLING_CONTRADICTIONS = 12,
	SMALL_FILE = 64 << 10,
};

bool evidence_add(struct evidence *evidence, const struct gap *gap)
{
	evidence->corrupt_gaps += gap->cause == AUXFLOW_CAUSE_CORRUPT;
	if (!gap->period || !gap->dso || !gap->dso->is_unchecked)
		return true;

	size_t index = (size_t)(gap->dso - evidence->history->dsos);
	struct file_evidence *file = &evidence->by_dso[index];
	uint64_t key = gap->period ^ hash_mix(index);
	uint32_t earlier = index_map_get(&evidence->seen_periods, key);
	uint32_t count = earlier == NO_INDEX ? 1 : earlier + 1;
	const uint64_t *first = vec_find_or_add(
		&evidence->first_periods, &evidence->by_address,
		gap->address ^ hash_mix(pair_key(gap->cpu, (int32_t)index)), gap->period);

	if (!first)
		return false;
	file->contradictions++;
	file->periods += count == 1;
	file->is_refuted |=
		file->periods >= TELLING_PERIODS || (gap->address && *first != gap->period) ||
		(count >= TELLING_CONTRADICTIONS &&
		 evidence->history->sole_process != AUXFLOW_UNKNOWN &&
		 gap->dso->file->mapped_until - gap->dso->file->mapped_from <= SMALL_FILE);
	return index_map_put(&evidence->seen_periods, key, count);
}

const struct dso *evidence_worst(const struct evidence *evidence)
{
	const struct file_evidence *worst = NULL;

	for (size_t i = 0; i < evidence->history->dso_count; i++) {
		const struct file_evidence *file = &evidence->by_dso[i];

		/* Where bytes are damaged that often, some of the damage is bound to look like
		 * flow. */
		if (file->is_refuted && file->periods > 2 * evidence->corrupt_gaps &&
		    (!worst || file->contradictions > worst->contradictions))
			worst = file;
	}
	return worst ? &evidence->history->dsos[worst - evidence->by_dso] : NULL;
}

void evidence_deinit(struct evidence *evidence)
{
	free(evidence->by_dso);
	index_map_free(&evidence->seen_periods);
	vec_free(&evidence->first_periods);
	index_map_free(&evidence->by_address);
}
