#include "decoder/pt/errata.h"

enum {
	MAX_NODES_TO_EXIT = 4096
};

bool pt_has_erratum(const struct pt_decoder *decoder, const char *models)
{
	const struct pt_setup *setup = &decoder->clock.capture->pt;

	return setup->family == 6 && setup->model && strchr(models, setup->model);
}

bool pt_fup_may_be_stray(struct pt_decoder *decoder, uint64_t ip)
{
	const struct capture *capture = decoder->clock.capture;
	const struct tracker *tracker = &decoder->segment->tracker;
	uint8_t code[3];

	/* VMLAUNCH or VMRESUME */
	return capture->traces_kernel && capture->pt.family &&
	       view_read(&tracker->context.view, tracker->walker.bench->store, ip, code,
			 sizeof code) == sizeof code &&
	       code[0] == 0x0f && code[1] == 0x01 && (code[2] == 0xc2 || code[2] == 0xc3);
}

bool pt_exit_is_unknown(struct pt_decoder *decoder)
{
	struct walker *walker = pt_walker(decoder);

	if (!decoder->clock.capture->pt.address_filters ||
	    !pt_has_erratum(decoder, FILTER_EXIT_WITHOUT_IP) || walker->target_is_open)
		return false;

	struct cursor start = walker->cursor;
	const struct node *node = walker_node(walker);
	bool passes_branch = false;

	for (unsigned i = 0; i < MAX_NODES_TO_EXIT && pt_look_past(walker, node); i++) {
		passes_branch |= node->control != CONTROL_NEXT;
		node = walker_node(walker);
	}
	walker->cursor = start;
	/* A change of privilege explains the packet without any fault. */
	return passes_branch && node->kind != AUXFLOW_KIND_SYSCALL &&
	       node->kind != AUXFLOW_KIND_SYSRET;
}
