/* The public calls of a feed, which join the description of a bare buffer, its code and a sink. */
#include "decoder/feed/feed.h"
#include "decoder/code/store_problems.h"

#include "decoder/feed/edges.h"
#include "formats/read/raw/raw.h"
#include "library/record_sink.h"
#include "library/sized.h"

struct auxflow_feed {
	struct capture described; /* it has no trace */
	struct history history;
	struct supplied_code code;
	struct record_sink sink;
	struct feed feed;
	struct edge_list edges;
	uint64_t gaps[AUXFLOW_CAUSE_COUNT];
	struct auxflow_counts counts;
	struct auxflow_error failure;
};

static bool supply_images(struct auxflow_feed *feed, struct auxflow_error *error)
{
	vec_foreach (record, &feed->described.sideband) {
		struct dso *dso = &feed->history.dsos[record->map.file];
		const struct image *image = store_find(feed->code.store, dso);

		if (!store_is_sound(feed->code.store, dso, 1, error))
			return false;
		if (!image)
			return fail(error, AUXFLOW_ERROR_READ,
				    "%s cannot be read; if it is in /proc, name a copy",
				    dso->file->name);

		uint64_t offset = MIN(record->map.file_offset, image->size);
		uint64_t size = MIN(record->map.size, image->size - offset);
		struct auxflow_code_range range = { record->map.start,
						    image_bytes(image, offset, size), size };

		if (!image_check(image, error))
			return false;
		if (range.size && !vec_push(&feed->code.fixed, range))
			return fail_memory(error);
	}
	return true;
}

static bool set_up(struct auxflow_feed *feed, const struct auxflow_input *input,
		   const struct auxflow_feed_options *options, struct auxflow_code *code,
		   struct auxflow_error *error)
{
	if (!describe_raw(&feed->described, input, &feed->feed.named_ids, error) ||
	    !add_images(&feed->described, input, error))
		return false;
	feed->feed.etm = raw_source(input);
	if (input->raw == AUXFLOW_RAW_SPE || feed->feed.etm.armv7)
		return fail(
			error, AUXFLOW_ERROR_UNSUPPORTED,
			"a feed takes no SPE, ETMv3 or PTM; open a file with auxflow_open_input()");
	if (!history_init(&feed->history, &feed->described, code))
		return fail_memory(error);
	feed->code = (struct supplied_code){ .store = code,
					     .callback = options->find_code,
					     .context = options->context };
	feed->history.supplied = &feed->code;
	feed->sink = record_sink_for(&code->graph, options->records, options->context);
	feed->feed.driver = find_driver(
		feed->described.pmu,
		input->raw == AUXFLOW_RAW_PT || raw_has_frames(input->raw) ? 0 : AUX_FORMAT_RAW);
	return supply_images(feed, error) &&
	       (feed_init(&feed->feed, &feed->history,
			  options->records ? &feed->sink.sink : NULL) ||
		fail_memory(error));
}

struct auxflow_feed *auxflow_feed_create(const struct auxflow_input *input,
					 const struct auxflow_feed_options *options,
					 struct auxflow_code *code, struct auxflow_error *error)
{
	struct auxflow_feed *feed = calloc(1, sizeof *feed);
	struct auxflow_input our_input;
	struct auxflow_feed_options our_options;

	if ((feed || fail_memory(error)) && adopt(&our_input, sizeof our_input, input, error) &&
	    adopt(&our_options, sizeof our_options, options, error) &&
	    set_up(feed, &our_input, &our_options, code, error))
		return feed;
	auxflow_feed_destroy(feed);
	return NULL;
}

void auxflow_feed_destroy(struct auxflow_feed *feed)
{
	if (!feed)
		return;
	edges_deinit(&feed->edges);
	feed_deinit(&feed->feed);
	supplied_deinit(&feed->code);
	history_deinit(&feed->history);
	capture_deinit(&feed->described);
	free(feed);
}

static bool is_sound(const struct auxflow_feed *feed, struct auxflow_error *error)
{
	if (feed->failure.status)
		*error = feed->failure;
	return !feed->failure.status;
}

bool auxflow_feed_bytes(struct auxflow_feed *feed, const void *bytes, size_t size,
			struct auxflow_error *error)
{
	if (is_sound(feed, error))
		feed_bytes(&feed->feed, bytes, size, &feed->failure);
	return is_sound(feed, error);
}

bool auxflow_feed_aux(struct auxflow_feed *feed, uint64_t flags, struct auxflow_error *error)
{
	if (is_sound(feed, error))
		feed_aux(&feed->feed, flags, &feed->failure);
	return is_sound(feed, error);
}

bool auxflow_feed_code_changes(struct auxflow_feed *feed, uint64_t address, uint64_t size,
			       struct auxflow_error *error)
{
	if (is_sound(feed, error) && feed_drain(&feed->feed, &feed->failure))
		supplied_forget(&feed->code, address, size);
	return is_sound(feed, error);
}

const struct auxflow_counts *auxflow_feed_end(struct auxflow_feed *feed,
					      struct auxflow_error *error)
{
	struct live_output *output = &feed->feed.output;

	if (is_sound(feed, error) && feed_end(&feed->feed, &feed->failure) && !output->sink &&
	    !edges_take(&feed->edges, output->worker))
		fail_memory(&feed->failure);
	if (!is_sound(feed, error))
		return NULL;
	feed->counts = (struct auxflow_counts){ .instructions = output->instructions,
						.gaps = feed->gaps,
						.edges = feed->edges.edges.items,
						.edge_count = feed->edges.edges.count };
	output->instructions = 0;
	for (size_t i = 0; i < AUXFLOW_CAUSE_COUNT; i++) {
		feed->counts.gap_count += feed->gaps[i] = output->gaps[i];
		output->gaps[i] = 0;
	}
	return &feed->counts;
}
