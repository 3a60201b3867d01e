/* Faults of the recording CPU. Each is named by the models of family 6 that have it. */
#pragma once

#include "decoder/backends/pt/decoder.h"

#define WRONG_TARGET_BEFORE_ABORT "\x3d\x47\x4f\x56"   /* BDM64 */
#define STRAY_FUP_AFTER_OVERFLOW "\x5c\x5f"            /* APL12 */
#define OVERFLOW_INSIDE_CYC "\x4e\x5e\x8e\x9e\xa5\xa6" /* SKD007 */
#define FILTER_EXIT_WITHOUT_IP \
	"\x4e\x55\x5e\x66\x6a\x6c\x7d\x7e\x8c\x8d\x8e\x9e\xa5\xa6\xa7\xa8" /* SKL014 */

bool pt_has_erratum(const struct pt_decoder *decoder, const char *models);

/* SKD022: a VM entry at @ip can have a FUP although it ran. libipt knows on which CPUs. */
bool pt_fup_may_be_stray(struct pt_decoder *decoder, uint64_t ip);

/* SKL014: a TIP.PGD without an address may stand for any direct branch on the way ahead. */
struct filter_exit {
	uint64_t target; /* of the branch that leaves the filter's ranges */
	bool has_target, is_unknown;
};

struct filter_exit pt_find_filter_exit(struct pt_decoder *decoder);

/* Whether the recording's filter is known to trace @from and not @to. */
bool pt_leaves_filter(struct pt_decoder *decoder, uint64_t from, uint64_t to);
