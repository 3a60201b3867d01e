#include "formats/write/profile/each.h"

#include "decoder/code/find/paths.h"
#include "decoder/code/store_problems.h"
#include "decoder/run/builds.h"
#include "formats/write/profile/choice.h"

/* There can be thousands of binaries, so each writer gets only the counts that touch its own. */
struct shares {
	VEC(struct counts) counts;
	struct index_map by_image;
};

static struct counts *share_of(const struct shares *shares, const struct region *region)
{
	return region ? vec_find(&shares->counts, &shares->by_image, (uintptr_t)region->image)
		      : NULL;
}

#define add_to_both(first, second, list, item)           \
	((!(first) || vec_push(&(first)->list, item)) && \
	 (!(second) || (second) == (first) || vec_push(&(second)->list, item)))

static bool share_out(struct shares *shares, const source_list *dsos, const struct graph *graph,
		      const struct counts *counts)
{
	vec_foreach (dso, dsos)
		if (!vec_add(&shares->counts, &shares->by_image, (uintptr_t)(*dso)->image,
			     (struct counts){ 0 }))
			return false;
	vec_foreach (counted, &counts->nodes) {
		struct counts *own = share_of(shares, &graph->regions[counted->node->region]);

		if (own && !vec_push(&own->nodes, *counted))
			return false;
	}
	vec_foreach (edge, &counts->edges) {
		struct counts *from = share_of(shares, &graph->regions[edge->from->region]);
		struct counts *to = share_of(shares, edge->region);

		if (!add_to_both(from, to, edges, *edge))
			return false;
	}
	vec_foreach (sample, &counts->samples) {
		struct counts *from = share_of(shares, sample->code.region);
		struct counts *to = share_of(shares, sample->next.region);

		if (!add_to_both(from, to, samples, *sample))
			return false;
	}
	return true;
}

struct delivery {
	binary_writer *write;
	auxflow_profile_callback *callback;
	void *context;
	size_t made;
};

static bool deliver(struct delivery *to, struct export export, const struct counts *counts,
		    const struct dso *dso, struct auxflow_error *error)
{
	const struct history *history = &export.capture->history;
	struct text_out text = { .is_kept = true, .compresses = export.output->compress };
	__auto_type build_id = build_id_text(&dso->image->build_id);
	struct auxflow_profile profile = { .binary = dso->file->name, .build_id = build_id.text };
	struct auxflow_error problem = { 0 };

	export.text = &text;
	if (to->write(&export, counts, dso, &problem)) {
		text_flush(&text);
		profile.bytes = text.buffer.items;
		profile.size = text.buffer.count;
		to->made++;
	} else if (problem.status == AUXFLOW_ERROR_UNSUPPORTED) {
		profile.problem = problem.message;
	} else {
		*error = problem;
	}

	bool delivered = store_is_sound(history->store, dso, 1, error) &&
			 (profile.bytes || profile.problem) && !text.failed &&
			 (to->callback(to->context, &profile) ||
			  fail(error, AUXFLOW_ERROR_STOPPED, "the callback stopped the run"));

	text_end(&text, false, error);
	return delivered;
}

struct auxflow_summary *write_for_each(const struct export *export, binary_writer *write,
				       bool wants_edges, auxflow_profile_callback *callback,
				       void *context, size_t *made, struct auxflow_error *error)
{
	struct delivery to = { write, callback, context, 0 };
	struct counts counts = { 0 };
	struct shares shares = { 0 };
	source_list dsos = { 0 };
	struct auxflow_summary *summary = count_for(export, wants_edges, &counts, error);
	bool written = summary && ((list_binaries(export, &counts, &dsos) &&
				    share_out(&shares, &dsos, export_graph(export), &counts)) ||
				   fail_memory(error));

	for (size_t i = 0; written && i < shares.counts.count; i++)
		written = deliver(&to, *export, &shares.counts.items[i], dsos.items[i], error);
	*made = to.made;
	vec_foreach (share, &shares.counts)
		counts_deinit(share);
	vec_free(&shares.counts);
	index_map_free(&shares.by_image);
	vec_free(&dsos);
	counts_deinit(&counts);
	return summary_if(summary, written);
}
