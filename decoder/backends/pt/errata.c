#include "decoder/backends/pt/errata.h"

bool pt_has_erratum(const struct pt_decoder *decoder, const char *models)
{
	const struct pt_setup *setup = &decoder->clock.capture->pt;

	return setup->family == 6 && setup->model && strchr(models, setup->model);
}

bool pt_fup_may_be_stray(struct pt_decoder *decoder, uint64_t ip)
{
	const struct capture *capture = decoder->clock.capture;
	const struct span_builder *builder = &decoder->unit->builder;
	uint8_t code[3];

	/* VMLAUNCH or VMRESUME */
	return capture->traces_kernel && capture->pt.family &&
	       view_read(&builder->context.view, builder->walker.worker->store, ip, code,
			 sizeof code) == sizeof code &&
	       code[0] == 0x0f && code[1] == 0x01 && (code[2] == 0xc2 || code[2] == 0xc3);
}

static bool is_filtered_out(void *context, uint64_t address)
{
	struct pt_decoder *decoder = context;
	const struct walker *walker = pt_walker(decoder);
	const struct mapping *mapping =
		view_lookup(&walker->view, walker->worker->store, address).mapping;
	const struct pt_setup *setup = &decoder->clock.capture->pt;
	bool has_ranges = false, is_inside = false;

	vec_foreach (range, &setup->filter_ranges) {
		bool is_hit = address - range->start < range->size;

		if (range->file)
			is_hit = mapping && range->file == mapping->dso->file->name &&
				 address - mapping->start + mapping->file_offset - range->start <
					 range->size;
		if (is_hit && range->stops)
			return true;
		has_ranges |= !range->stops;
		is_inside |= is_hit;
	}
	return has_ranges && !is_inside;
}

/* Ranges that leave out the @traced address name their file otherwise than its map does. */
static bool knows_ranges(struct pt_decoder *decoder, uint64_t traced)
{
	return decoder->clock.capture->pt.filter_ranges.count && !is_filtered_out(decoder, traced);
}

bool pt_leaves_filter(struct pt_decoder *decoder, uint64_t from, uint64_t to)
{
	return knows_ranges(decoder, from) && is_filtered_out(decoder, to);
}

static bool may_leave_unseen(struct pt_decoder *decoder)
{
	if (!decoder->clock.capture->pt.address_filters ||
	    !pt_has_erratum(decoder, FILTER_EXIT_WITHOUT_IP))
		return false;

	struct way_ahead way = pt_look_ahead(pt_walker(decoder), NULL, 0);

	/* A change of privilege explains the packet without any fault. */
	return way.passes_branch && way.last->kind != AUXFLOW_KIND_SYSCALL &&
	       way.last->kind != AUXFLOW_KIND_SYSRET;
}

struct filter_exit pt_find_filter_exit(struct pt_decoder *decoder)
{
	struct walker *walker = pt_walker(decoder);

	if (!knows_ranges(decoder, walker_address(walker)))
		return (struct filter_exit){ .is_unknown = may_leave_unseen(decoder) };

	uint64_t target = pt_find_target(walker, is_filtered_out, decoder);

	return (struct filter_exit){ .target = target, .has_target = target };
}
