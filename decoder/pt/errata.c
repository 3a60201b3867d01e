#include "decoder/pt/errata.h"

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
	if (!decoder->clock.capture->pt.address_filters ||
	    !pt_has_erratum(decoder, FILTER_EXIT_WITHOUT_IP))
		return false;

	struct way_ahead way = pt_look_ahead(pt_walker(decoder), NULL, 0);

	/* A change of privilege explains the packet without any fault. */
	return way.passes_branch && way.last->kind != AUXFLOW_KIND_SYSCALL &&
	       way.last->kind != AUXFLOW_KIND_SYSRET;
}
