#include "formats/write/script/style.h"

#include "formats/write/lines/cells.h"
#include "formats/write/script/spe.h"

/* The privilege levels that were traced, unless it is all of them. */
static void make_modifier(char *out, const struct capture *capture)
{
	if (capture->traces_kernel && !capture->excludes_user && !capture->excludes_hypervisor)
		return;
	sprintf(out, ":%s%s%s", capture->traces_kernel ? "k" : "",
		capture->excludes_user ? "" : "u", capture->excludes_hypervisor ? "" : "h");
}

/* Names are as wide as the longest of any event, whether or not it occurs. */
static size_t name_width_of(const struct script_style *style)
{
	const struct capture *capture = &style->capture->recorded;
	const struct itrace *itrace = &style->request.itrace;
	size_t width = 0;

	vec_foreach (event, &capture->events)
		width = MAX(width, strnlen(event->name, LONGEST_NAME));
	if (capture->pmu == PMU_ARM_SPE)
		return MAX(width, spe_name_width(itrace));
	if (itrace->branches)
		width = MAX(width, strlen("branches") + strlen(style->modifier));
	if (itrace->instructions)
		width = MAX(width, strlen(itrace->only_cycles ? "cycles" : "instructions") +
					   strlen(style->modifier));
	if (itrace->transactions && capture->pmu == PMU_INTEL_PT)
		width = MAX(width, strlen("transactions"));
	return width;
}

/* What the recording has no value for is left out, unless the user named it. */
static uint32_t unknown_fields(const struct script_style *style)
{
	const struct auxflow_capture *capture = style->capture;

	return (style->has_cpu_rings ? 0 : SHOW_CPU) |
	       (capture->recorded.sideband_has_time &&
				(capture->split.has_time || style->request.options.no_itrace)
			? 0
			: SHOW_TIME);
}

bool script_style_init(struct script_style *style, const struct auxflow_capture *capture,
		       const struct auxflow_script *options, struct auxflow_error *error)
{
	struct script_request *request = &style->request;
	const struct capture *recorded = &capture->recorded;
	bool is_spe = recorded->pmu == PMU_ARM_SPE;

	*style = (struct script_style){ .capture = capture };
	make_modifier(style->modifier, recorded);
	if (!parse_request(request, options, error) ||
	    (is_spe && !options->itrace && !options->no_itrace &&
	     !parse_itrace(&request->itrace, SPE_LETTERS "be", error)) ||
	    !check_itrace(&request->itrace, recorded->pmu, error))
		return false;
	/* perf's default for CoreSight is every branch. */
	if (!options->itrace && recorded->pmu == PMU_CORESIGHT)
		request->itrace.calls = false;
	vec_foreach (ring, &recorded->rings)
		style->has_cpu_rings |= ring->cpu != AUXFLOW_UNKNOWN;
	for (enum event_type type = 0; type < TYPE_COUNT; type++)
		request->fields[type] &= ~unknown_fields(style) | request->named[type];
	style->shows_targets = request->fields[TYPE_HARDWARE] & SHOW_ADDR ||
			       !(request->named[TYPE_HARDWARE] & ~(uint32_t)SHOW_FLAGS);
	style->is_rewritten = options->relative_time || options->delta_time ||
			      request->fields[TYPE_HARDWARE] & SHOW_SRCCODE;
	style->name_width = name_width_of(style);
	return true;
}

bool style_shows_branch(const struct script_style *style, enum auxflow_kind kind, uint64_t to)
{
	const struct itrace *itrace = &style->request.itrace;
	bool enters = kind == AUXFLOW_KIND_CALL || kind == AUXFLOW_KIND_SYSCALL ||
		      kind == AUXFLOW_KIND_INTERRUPT || kind == AUXFLOW_KIND_END || !to;
	bool leaves = kind == AUXFLOW_KIND_RETURN || kind == AUXFLOW_KIND_SYSRET ||
		      kind == AUXFLOW_KIND_BEGIN;

	if (!itrace->branches || kind == AUXFLOW_KIND_NONE || kind > AUXFLOW_KIND_ABORT)
		return false;
	return (!itrace->calls && !itrace->returns) || (itrace->calls && enters) ||
	       (itrace->returns && leaves);
}
