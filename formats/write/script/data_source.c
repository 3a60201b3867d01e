#include "formats/write/script/data_source.h"

#include "decoder/flow/report.h"
#include "formats/base/padding.h"

#include <linux/perf_event.h>

/* Of SPE's events packet. */
enum {
	L1_ACCESS = 1 << 2,
	L1_MISS = 1 << 3,
	TLB_ACCESS = 1 << 4,
	TLB_MISS = 1 << 5,
	LAST_LEVEL_ACCESS = 1 << 8,
	LAST_LEVEL_MISS = 1 << 9,
	REMOTE = 1 << 10,
};

static char *put_words(char *out, uint64_t value, const char *operation, const char *level,
		       const char *tlb, const char *lock)
{
	out = put_address(out, value);
	return out + sprintf(out, " |OP %s|LVL %s|SNP N/A|TLB %s|LCK %s|BLK  N/A", operation, level,
			     tlb, lock);
}

char *put_data_source(char *out, const struct script_event *event)
{
	const struct trace_report *spe = event->spe;

	/* What perf makes of the flow has a source of 0. */
	if (!spe && !event->has_modifier)
		return put_words(out,
				 PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) |
					 PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA),
				 "N/A", "N/A", "N/A", "N/A");

	const char *operation = spe && spe->spe.operation ? spe->spe.operation : "";
	bool loads = !strcmp(operation, "load");

	if (!loads && strcmp(operation, "store") != 0)
		return put_words(out, 0, "No", "N/A", "N/A", "No");

	uint64_t events = spe->value, value = loads ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE);
	bool is_last = events & (LAST_LEVEL_ACCESS | LAST_LEVEL_MISS);
	bool has_level = is_last || events & (L1_ACCESS | L1_MISS);
	bool misses = events & (is_last ? LAST_LEVEL_MISS : L1_MISS);
	bool has_tlb = events & (TLB_ACCESS | TLB_MISS);
	char level[48] = "N/A", *end = level;

	if (has_level) {
		value |= (is_last ? PERF_MEM_S(LVL, L3) : PERF_MEM_S(LVL, L1)) |
			 (misses ? PERF_MEM_S(LVL, MISS) : PERF_MEM_S(LVL, HIT));
		end = stpcpy(end, is_last ? "L3" : "L1");
	}
	if (events & REMOTE) {
		value |= PERF_MEM_S(LVL, REM_CCE1);
		end = stpcpy(stpcpy(end, has_level ? " or " : ""), "Remote Cache (1 hop)");
	}
	if (has_level)
		stpcpy(end, misses ? " miss" : " hit");
	if (has_tlb)
		value |= PERF_MEM_S(TLB, WK) |
			 (events & TLB_MISS ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT));
	return put_words(out, value, loads ? "LOAD" : "STORE", level,
			 !has_tlb            ? "N/A"
			 : events & TLB_MISS ? "Walker miss"
					     : "Walker hit",
			 "No");
}
