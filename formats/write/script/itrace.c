/* The letters of --itrace. */
#include "formats/write/script/request.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	USUAL_PERIOD_NANOSECONDS = 100000,
	USUAL_CHAIN_SIZE = 16,
	USUAL_LAST_BRANCHES = 64
};

struct letters {
	const char *at;
	struct auxflow_error *error;
};

static bool take(struct letters *letters, const char *word)
{
	bool found = !strncmp(letters->at, word, strlen(word));

	letters->at += found ? strlen(word) : 0;
	return found;
}

/* Without digits, @number stays as it is. */
static bool take_number(struct letters *letters, char letter, uint64_t least, uint64_t most,
			uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)*letters->at))
		return true;
	errno = 0;
	*number = strtoull(letters->at, &end, 10);
	letters->at = end;
	return (!errno && *number >= least && *number <= most) ||
	       fail(letters->error, AUXFLOW_ERROR_OPTION,
		    "--itrace=%c takes a number from %llu to %llu", letter,
		    (unsigned long long)least, (unsigned long long)most);
}

static bool take_size(struct letters *letters, char letter, uint64_t usual, unsigned *size)
{
	bool valid = take_number(letters, letter, 1, MAX_HISTORY, &usual);

	*size = (unsigned)usual;
	return valid;
}

static bool take_period(struct letters *letters, char letter, struct itrace *itrace)
{
	bool has_number = isdigit((unsigned char)*letters->at);
	bool has_period = itrace->instructions;

	itrace->cycles |= letter == 'y';
	itrace->only_cycles = letter == 'y' && (!has_period || itrace->only_cycles);
	itrace->instructions = true;
	/* The two letters share one period. */
	if (!has_number && has_period && itrace->cycles)
		return true;
	itrace->unit = PERIOD_NANOSECONDS;
	itrace->period = USUAL_PERIOD_NANOSECONDS;
	if (!has_number)
		return true;
	if (!take_number(letters, letter, 0, UINT64_C(1) << 40, &itrace->period))
		return false;
	if (take(letters, "i"))
		itrace->unit = PERIOD_INSTRUCTIONS;
	else if (take(letters, "t"))
		itrace->unit = PERIOD_TICKS;
	else if (take(letters, "ms"))
		itrace->period *= 1000000;
	else if (take(letters, "us"))
		itrace->period *= 1000;
	else
		take(letters, "ns");
	if (itrace->unit == PERIOD_INSTRUCTIONS && itrace->period == 1)
		itrace->period = 0;
	return true;
}

static void take_error_flags(struct letters *letters, struct itrace *itrace)
{
	itrace->errors = true;
	for (;;) {
		if (take(letters, "-o"))
			itrace->hides_overflows = true;
		else if (take(letters, "-l"))
			itrace->hides_losses = true;
		else if (!take(letters, "+o") && !take(letters, "+l"))
			return;
	}
}

static bool refuse(char letter, struct auxflow_error *error)
{
	static const struct {
		const char *letters, *advice;
	} refusals[] = {
		{ "d", "'auxflow dump' lists the packets" },
		{ "AZ", "'auxflow decode --fields time,ip' gives the times that the trace has" },
		{ SPE_LETTERS, "'auxflow decode' shows the events that the trace has" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(refusals); i++)
		if (strchr(refusals[i].letters, letter))
			return fail(error, AUXFLOW_ERROR_OPTION, "--itrace=%c is not supported; %s",
				    letter, refusals[i].advice);
	return fail(error, AUXFLOW_ERROR_OPTION,
		    "--itrace has no letter '%c'; it takes i, y, b, c, r, x, w, o, p, I, e, g, G, "
		    "l, L, q and s, "
		    "and for Arm SPE f, m, t, a and M",
		    letter);
}

static bool take_letter(struct letters *letters, struct itrace *itrace)
{
	char letter = *letters->at++;

	if (strchr(SPE_LETTERS, letter))
		return itrace->spe_letters |= 1U << (strchr(SPE_LETTERS, letter) - SPE_LETTERS);
	switch (letter) {
	case 'i':
	case 'y':
		return take_period(letters, letter, itrace);
	case 'b':
		return itrace->branches = true;
	case 'c':
		return itrace->branches = itrace->calls = true;
	case 'r':
		return itrace->branches = itrace->returns = true;
	case 'x':
		return itrace->transactions = true;
	case 'w':
		return itrace->ptwrites = true;
	case 'p':
		return itrace->power = true;
	case 'I':
		return itrace->event_trace = true;
	case 'e':
		take_error_flags(letters, itrace);
		return true;
	case 'g':
		return take_size(letters, letter, USUAL_CHAIN_SIZE, &itrace->chain_size);
	case 'l':
		return take_size(letters, letter, USUAL_LAST_BRANCHES, &itrace->last_branches);
	case 'G':
		return take_size(letters, letter, USUAL_CHAIN_SIZE, &itrace->sample_chain_size);
	case 'L':
		return take_size(letters, letter, USUAL_LAST_BRANCHES,
				 &itrace->sample_last_branches);
	case 's':
		return take_number(letters, letter, 0, UINT64_MAX, &itrace->skip);
	case 'o':
		return itrace->other_events = true;
	case 'q': /* perf then skips most of the flow to save time, which is not needed here */
	case ' ':
	case ',':
		return true;
	default:
		return refuse(letter, letters->error);
	}
}

bool parse_itrace(struct itrace *itrace, const char *text, struct auxflow_error *error)
{
	struct letters letters = { text, error };

	*itrace = (struct itrace){ 0 };
	while (*letters.at)
		if (!take_letter(&letters, itrace))
			return false;
	return true;
}

bool check_itrace(const struct itrace *itrace, enum trace_pmu pmu, struct auxflow_error *error)
{
	if (itrace->cycles && pmu != PMU_INTEL_PT)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "--itrace=y is only for Intel PT; 'auxflow decode' shows the cycles "
			    "that other trace has");
	if (pmu != PMU_ARM_SPE)
		return !itrace->spe_letters ||
		       refuse(SPE_LETTERS[__builtin_ctz(itrace->spe_letters)], error);
	if (itrace->chain_size || itrace->sample_chain_size || itrace->sample_last_branches ||
	    itrace->skip)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "Arm SPE has samples and no flow; leave g, G, L and s out of --itrace");
	return !itrace->period || itrace->unit == PERIOD_INSTRUCTIONS ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "for Arm SPE, --itrace=i counts samples and not time; use i1i for each of "
		    "them");
}
