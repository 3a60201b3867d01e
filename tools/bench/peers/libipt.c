/* Counts the instructions of a PT capture with libipt's block decoder. */
#include <err.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "recording.h"

enum info_word {
	INFO_TSC_PER_CTC_NUMERATOR = 12,
	INFO_TSC_PER_CTC_DENOMINATOR = 13,
	INFO_NOMINAL_FREQUENCY = 15,
};

#define CONFIG_MTC_PERIOD_SHIFT 14

static int require(int status)
{
	if (status < 0)
		errx(1, "libipt: %s", pt_errstr(pt_errcode(status)));
	return status;
}

/* Processes share sections through the cache, and with them the blocks that libipt has learned. */
static struct pt_image *image_of(struct process *process, struct pt_image_section_cache *cache)
{
	if (process->image)
		return process->image;
	process->image = checked(pt_image_alloc(NULL));
	for (size_t i = 0; i < process->mapping_count; i++) {
		const struct mapping *mapping = &process->mappings[i];
		int section =
			require(pt_iscache_add_file(cache, mapping->file->path, mapping->offset,
						    mapping->size, mapping->start));

		require(pt_image_add_cached(process->image, cache, section, NULL));
	}
	return process->image;
}

static uint64_t count_from_sync(struct pt_block_decoder *decoder, int status)
{
	uint64_t instructions = 0;

	while (status >= 0) {
		if (status & pts_event_pending) {
			struct pt_event event;

			status = pt_blk_event(decoder, &event, sizeof event);
		} else {
			struct pt_block block;

			block.ninsn = 0;
			status = pt_blk_next(decoder, &block, sizeof block);
			instructions += block.ninsn;
		}
	}
	if (status != -pte_eos)
		require(status);
	return instructions;
}

static uint64_t count_span(const struct pt_config *config, struct pt_image *image)
{
	struct pt_block_decoder *decoder = checked(pt_blk_alloc_decoder(config));

	require(pt_blk_set_image(decoder, image));
	uint64_t instructions = count_from_sync(decoder, pt_blk_sync_forward(decoder));

	pt_blk_free_decoder(decoder);
	return instructions;
}

static int compare_ring_order(const void *a, const void *b)
{
	const struct fragment *first = a, *second = b;

	if (first->owner != second->owner)
		return first->owner < second->owner ? -1 : 1;
	return (first->offset > second->offset) - (first->offset < second->offset);
}

int main(int argc, char **argv)
{
	const struct recording *recording = read_recording(argc, argv);
	struct fragment *fragments = recording->fragments;
	struct pt_image_section_cache *cache = checked(pt_iscache_alloc(NULL));
	struct pt_config config;
	uint64_t instructions = 0;

	/* With the default limit of 0, a section loses its blocks whenever the flow leaves it. */
	require(pt_iscache_set_limit(cache, UINT64_C(4) << 30));
	pt_config_init(&config);
	config.cpuid_0x15_eax = (uint32_t)info_word(recording, INFO_TSC_PER_CTC_DENOMINATOR);
	config.cpuid_0x15_ebx = (uint32_t)info_word(recording, INFO_TSC_PER_CTC_NUMERATOR);
	config.nom_freq = (uint8_t)info_word(recording, INFO_NOMINAL_FREQUENCY);
	config.mtc_freq = recording->config >> CONFIG_MTC_PERIOD_SHIFT & 0xf;

	/* One decoder takes all that a thread did on a CPU before another thread came. */
	qsort(fragments, recording->fragment_count, sizeof *fragments, compare_ring_order);
	for (size_t next = 0; next < recording->fragment_count;) {
		const struct fragment *first = &fragments[next];

		config.begin = config.end = first->bytes;
		for (; next < recording->fragment_count && fragments[next].tid == first->tid &&
		       fragments[next].bytes == config.end;
		     next++)
			config.end += fragments[next].size;
		instructions += count_span(&config, image_of(process_of(first->tid), cache));
	}
	printf("%" PRIu64 "\n", instructions);
	return 0;
}
