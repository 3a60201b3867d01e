#include "encode/fault.h"

#include <string.h>

#include "perf/abi.h"

enum {
	PT = 1 << TRACE_PT,
	ETR = 1 << TRACE_ETR,
	TRBE = 1 << TRACE_TRBE,
	ANY = PT | ETR | TRBE,
	/* A flag that the driver never sets says nothing of where the loss is. */
	LOSE_BOTH_ENDS = LOSE_START | LOSE_END,
};

static const struct fault faults[] = {
	{ "truncated", PT, AUX_TRUNCATED, LOSE_END },
	{ "truncated", ETR, AUX_TRUNCATED, LOSE_START | ADD_BARRIER },
	{ "truncated", TRBE, AUX_TRUNCATED, LOSE_ALL },
	{ "partial", PT, AUX_PARTIAL, PAUSE_INSIDE },
	{ "partial", ETR | TRBE, AUX_PARTIAL, LOSE_BOTH_ENDS },
	{ "collision", TRBE, AUX_COLLISION, LOSE_END },
	{ "collision", PT | ETR, AUX_COLLISION, LOSE_BOTH_ENDS },
	{ "truncated-with-data", TRBE, AUX_TRUNCATED, LOSE_END },
	{ "empty", ANY, AUX_TRUNCATED, LOSE_ALL | NO_FORMAT },
	{ "empty-unflagged", ANY, 0, ADD_EMPTY_RECORD },
	{ "unknown-format", ANY, AUX_FORMAT_UNKNOWN, UNREADABLE },
	{ "no-payload", ANY, 0, UNREADABLE | NO_PAYLOAD },
	{ "no-record", ANY, 0, NO_RECORD },
	{ "cut-packet", ETR | TRBE, 0, LOSE_PACKET_END },
	{ "barrier", ETR, 0, LOSE_START | ADD_BARRIER },
	{ "inner-barrier", ETR, 0, LOSE_MIDDLE | ADD_BARRIER },
};

struct request {
	const char *name;
	uint64_t period;
	uint64_t countdown; /* 0 before the first draw */
};

static VEC(struct request) requests;

static const struct fault *find(const char *name, unsigned drivers)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		if ((faults[i].drivers & drivers) && !strcmp(faults[i].name, name))
			return &faults[i];
	return NULL;
}

void fault_request(const char *name, uint64_t period)
{
	vec_push(&requests, (struct request){ .name = name, .period = period });
}

void fault_check_requests(void)
{
	unsigned drivers = options.trace == TRACE_MIXED ? ETR | TRBE : 1U << options.trace;
	vec_foreach (request, &requests) {
		const struct fault *fault = find(request->name, drivers);
		if (!fault)
			die_usage("this kind of trace has no fault '%s'", request->name);
		bool is_bare_barrier = (fault->harm & ADD_BARRIER) && !fault->aux_flags;
		if (options.aux_samples || (options.snapshot && !is_bare_barrier))
			die_usage("an overwriting ring has no fault '%s'", request->name);
	}
}

const struct fault *fault_draw(enum trace_kind driver)
{
	static const struct fault none = { .name = "none" };
	const struct fault *drawn = &none;
	vec_foreach (request, &requests) {
		const struct fault *fault = find(request->name, 1U << driver);
		if (!fault)
			continue;
		if (!request->countdown)
			request->countdown = random_around(request->period);
		/* If two are due, the second waits for the next fragment. */
		if (request->countdown == 1 && drawn != &none)
			continue;
		if (!--request->countdown)
			drawn = fault;
	}
	return drawn;
}
