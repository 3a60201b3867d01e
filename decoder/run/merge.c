#include "decoder/run/merge.h"

/* Lines in a job: enough to hide its cost, few enough for its text to stay in the cache. */
enum {
	JOB_WEIGHT = 4096,
	/* A job costs something for each lane, so those of many lanes are heavier. */
	WEIGHT_FOR_LANE = 64,
	MOST_JOB_WEIGHT = 4 * JOB_WEIGHT,
	LEAST_SHARE = 16
};

void merge_lane_append(struct merge_lane *lane, struct queued_batch *queued)
{
	assert(queued->batch.spans.count && !lane->ended);
	queued->next = NULL;
	queued->users = 1; /* the lane's own, until its last span is cut */
	*(lane->first ? &lane->last->next : &lane->first) = queued;
	lane->last = queued;
}

struct key {
	uint64_t order;
	uint32_t rank;
};

static bool precedes(struct key a, struct key b)
{
	return a.order != b.order ? a.order < b.order : a.rank < b.rank;
}

static uint32_t weight_before(const struct batch *batch, size_t span)
{
	return span ? batch->spans.items[span - 1].weight : 0;
}

/* The end of the spans from the lane's next on whose @field is at most @value. It is near. */
#define end_of_spans(lane, field, value)                                                          \
	({                                                                                        \
		const struct span *spans_ = (lane)->first->batch.spans.items + (lane)->next_span; \
		size_t all_ = (lane)->first->batch.spans.count - (lane)->next_span, reach_ = 2;   \
		while (reach_ < all_ && spans_[reach_ - 1].field <= (value))                      \
			reach_ *= 4;                                                              \
		(lane)->next_span + count_at_most(spans_, MIN(reach_, all_), field, value);       \
	})

/* The end of the lane's share of its first batch: at least one span. */
static size_t share_end(const struct merge_lane *lane, uint32_t share)
{
	uint64_t weight = (uint64_t)weight_before(&lane->first->batch, lane->next_span) + share;
	size_t end = end_of_spans(lane, weight, weight);

	return MAX(end, lane->next_span + (size_t)1);
}

static size_t cut_end(const struct merge_lane *lane, struct key cut, uint32_t share)
{
	if (lane->rank == cut.rank)
		return share_end(lane, share);
	if (lane->rank > cut.rank && !cut.order)
		return lane->next_span;

	uint64_t order = cut.order - (lane->rank > cut.rank);

	return end_of_spans(lane, at.order, order);
}

static void take(struct merge_lane *lane, size_t end, portion_list *portions)
{
	struct queued_batch *queued = lane->first;
	const struct span *spans = queued->batch.spans.items;

	assert(lane->next_span < end && end <= queued->batch.spans.count);
	portions->items[portions->count++] =
		(struct portion){ queued, spans + lane->next_span, spans + end };
	lane->next_span = (uint32_t)end;
	if (end < queued->batch.spans.count) {
		queued->users++;
		return;
	}
	lane->first = queued->next;
	lane->next_span = 0;
}

static void drop_ended_lanes(struct merger *merger)
{
	size_t kept = 0;

	vec_foreach (lane, &merger->lanes)
		if ((*lane)->first || !(*lane)->ended)
			merger->lanes.items[kept++] = *lane;
	merger->lanes.count = kept;
}

/* The lane whose share ends first, or whose horizon does if it has nothing. */
static struct merge_lane *find_cut(const struct merger *merger, struct key *cut)
{
	struct merge_lane *first = NULL;

	vec_foreach (entry, &merger->lanes) {
		struct merge_lane *lane = *entry;
		struct key key = { lane->horizon, lane->rank };

		if (lane->first)
			key.order =
				lane->first->batch.spans.items[share_end(lane, merger->share) - 1]
					.at.order;
		if (!first || precedes(key, *cut)) {
			first = lane;
			*cut = key;
		}
	}
	return first;
}

static enum cut_result cut_unordered(struct merger *merger, portion_list *portions)
{
	vec_foreach (lane, &merger->lanes)
		if ((*lane)->first)
			take(*lane, (*lane)->first->batch.spans.count, portions);
	return portions->count ? CUT_MADE : CUT_MUST_WAIT;
}

/* Sets each lane's `cut_span`, and returns the weight up to them. */
static uint64_t apply_cut(const struct merger *merger, struct key cut)
{
	uint64_t weight = 0;

	vec_foreach (entry, &merger->lanes) {
		struct merge_lane *lane = *entry;

		lane->cut_span = lane->first ? (uint32_t)cut_end(lane, cut, merger->share) : 0;
		if (lane->cut_span > lane->next_span)
			weight += weight_before(&lane->first->batch, lane->cut_span) -
				  weight_before(&lane->first->batch, lane->next_span);
	}
	return weight;
}

/* Any number of the lanes may be busy at a time, so steer by the size of each job. */
static enum cut_result cut_ordered(struct merger *merger, portion_list *portions,
				   struct merge_lane **awaited)
{
	uint32_t wanted = (uint32_t)MIN(MAX(merger->lanes.count * WEIGHT_FOR_LANE, JOB_WEIGHT),
					MOST_JOB_WEIGHT);
	uint64_t weight;
	uint32_t tried;

	do {
		struct key cut = { 0 };

		*awaited = find_cut(merger, &cut);
		if (!(*awaited)->first)
			return CUT_MUST_WAIT;
		weight = apply_cut(merger, cut);
		tried = merger->share;
		if (weight > wanted * 3 / 2)
			merger->share = MAX(merger->share / 2, LEAST_SHARE);
		else if (weight < wanted / 2)
			merger->share = MIN(merger->share * 2, JOB_WEIGHT);
		/* Buffers keep the size of their largest job. */
	} while (weight > (uint64_t)3 * wanted && merger->share < tried);
	vec_foreach (lane, &merger->lanes)
		if ((*lane)->cut_span > (*lane)->next_span)
			take(*lane, (*lane)->cut_span, portions);
	return CUT_MADE;
}

enum cut_result merger_cut(struct merger *merger, portion_list *portions,
			   struct merge_lane **awaited)
{
	portions->count = 0;
	drop_ended_lanes(merger);
	if (!merger->lanes.count)
		return CUT_ALL_DONE;
	if (!vec_reserve(portions, merger->lanes.count))
		return CUT_NO_MEMORY;
	if (!merger->share)
		merger->share = MAX(JOB_WEIGHT / (uint32_t)merger->lanes.count, LEAST_SHARE);
	*awaited = merger->lanes.items[0];
	return merger->keeps_order ? cut_ordered(merger, portions, awaited)
				   : cut_unordered(merger, portions);
}
