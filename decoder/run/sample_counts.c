#include "decoder/run/sample_counts.h"

/* Bits of the events packet. */
enum {
	L1_MISS = 3,
	TLB_MISS = 5,
	NOT_TAKEN = 6,
	MISPREDICTED = 7,
	LLC_MISS = 9,
	A64_BYTES = 4,
};

/* Gives the entry that is @like this one, which starts with no samples. */
static struct sampled_address *find(struct sample_counts *samples, const struct view *view,
				    uint64_t ip, uint64_t target, bool is_branch, bool is_taken)
{
	uint64_t key = hash_mix(hash_mix(view->key + target) + ip) + is_branch + is_taken;

	for (struct sampled_address *at; (at = vec_find(&samples->addresses, &samples->index, key));
	     key++)
		if (at->ip == ip && at->target == target && at->view.key == view->key &&
		    at->is_branch == is_branch && at->is_taken == is_taken)
			return at;
	return vec_add(&samples->addresses, &samples->index, key,
		       (struct sampled_address){ *view, ip, target, is_branch, is_taken, { 0 } });
}

bool sample_counts_add(struct sample_counts *samples, const struct view *view,
		       const struct trace_report *report)
{
	uint64_t events = report->value;
	bool is_branch = report->spe.operation && !strcmp(report->spe.operation, "branch");
	bool is_taken = is_branch && !(events >> NOT_TAKEN & 1);
	uint64_t target = is_taken ? report->spe.target : is_branch ? report->ip + A64_BYTES : 0;
	struct sampled_address *entry =
		find(samples, view, report->ip, target, is_branch, is_taken);

	if (entry)
		add_sample_sums(
			&entry->sums,
			&(struct auxflow_samples){ .count = 1,
						   .latency = report->latency,
						   .l1_misses = events >> L1_MISS & 1,
						   .llc_misses = events >> LLC_MISS & 1,
						   .tlb_misses = events >> TLB_MISS & 1,
						   .mispredictions = events >> MISPREDICTED & 1 });
	return entry;
}

bool sample_counts_merge(struct sample_counts *samples, const struct sample_counts *other)
{
	vec_foreach (part, &other->addresses) {
		struct sampled_address *entry = find(samples, &part->view, part->ip, part->target,
						     part->is_branch, part->is_taken);

		if (!entry)
			return false;
		add_sample_sums(&entry->sums, &part->sums);
	}
	return true;
}

static struct sampled_code locate(const struct view *view, struct auxflow_code *store,
				  uint64_t address)
{
	if (!address)
		return (struct sampled_code){ 0 };

	struct code_lookup lookup = view_lookup(view, store, address);
	struct sampled_code code = { view_locate(view, store, address), lookup.region, 0 };

	store_check(store, !lookup.out_of_memory);
	if (code.region)
		code.offset = (uint32_t)(address - lookup.mapping->start);
	if (!code.location.dso)
		code.location.link_address = address;
	return code;
}

bool sample_counts_locate(const struct sample_counts *samples, struct auxflow_code *store,
			  struct counts *counts)
{
	counts->samples.count = 0;
	vec_foreach (entry, &samples->addresses)
		if (!vec_push(&counts->samples,
			      (struct counted_sample){ locate(&entry->view, store, entry->ip),
						       locate(&entry->view, store, entry->target),
						       entry->is_branch, entry->is_taken,
						       entry->sums }))
			return false;
	return true;
}

void sample_counts_deinit(struct sample_counts *samples)
{
	vec_free(&samples->addresses);
	index_map_free(&samples->index);
}
