#include "formats/write/script/spe.h"

#include "formats/write/script/replay.h"

enum {
	/* Beside enum spe_letter. */
	BRANCHES = 1 << 8,
	INSTRUCTIONS = 1 << 9,
};

/* In perf's order. */
static const struct spe_event {
	const char *name;
	unsigned letter;
	uint64_t event_bit; /* that the record must have, or 0 */
} spe_events[] = {
	{ "l1d-miss", SPE_FIRST_LEVEL, 1 << 3 },
	{ "l1d-access", SPE_FIRST_LEVEL, 1 << 2 },
	{ "llc-miss", SPE_LAST_LEVEL, 1 << 9 },
	{ "llc-access", SPE_LAST_LEVEL, 1 << 8 },
	{ "tlb-miss", SPE_TLB, 1 << 5 },
	{ "tlb-access", SPE_TLB, 1 << 4 },
	{ "branch-miss", BRANCHES, 1 << 7 },
	{ "remote-access", SPE_REMOTE, 1 << 10 },
	{ "memory", SPE_MEMORY, 0 },
	{ "instructions", INSTRUCTIONS, 0 },
};

static unsigned letters_of(const struct itrace *itrace)
{
	return itrace->spe_letters | (itrace->branches ? BRANCHES : 0) |
	       (itrace->instructions ? INSTRUCTIONS : 0);
}

static bool is_memory_access(const char *operation)
{
	return operation && (!strcmp(operation, "load") || !strcmp(operation, "store"));
}

size_t spe_name_width(const struct itrace *itrace)
{
	size_t width = 0;

	for (size_t i = 0; i < ARRAY_COUNT(spe_events); i++)
		if (letters_of(itrace) & spe_events[i].letter)
			width = MAX(width, strlen(spe_events[i].name));
	return width;
}

bool write_spe_events(struct script_lines *lines, const struct span_view *span, bool ends_period,
		      byte_buffer *out)
{
	const struct itrace *itrace = &lines->style->request.itrace;
	const struct trace_report *record = span->report;
	unsigned letters = letters_of(itrace);
	const struct branch branch = { .from = record->ip, .to = record->spe.target };

	if (!is_memory_access(record->spe.operation))
		letters &= ~(unsigned)SPE_MEMORY;
	if (!ends_period)
		letters &= ~(unsigned)INSTRUCTIONS;
	for (const struct spe_event *kind = spe_events; kind < spe_events + ARRAY_COUNT(spe_events);
	     kind++) {
		if (!(letters & kind->letter) || kind->event_bit & ~record->value)
			continue;

		struct script_event event = {
			.name = kind->name,
			.row = { .context = span->context, .ip = record->ip },
			.period = kind->letter == INSTRUCTIONS ? MAX(itrace->period, 1) : 1,
			.data_address =
				kind->letter == BRANCHES ? record->spe.target : record->data,
			.spe = record,
			.weight = record->latency,
			.branches = &branch,
			.branch_count = itrace->last_branches && branch.to
		};

		if (!write_event(lines, span->time, &event, out))
			return false;
	}
	return true;
}
