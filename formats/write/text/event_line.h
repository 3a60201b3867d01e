/* An event, ready for any syntax. */
#pragma once

#include "decoder/flow/report.h"
#include "formats/write/lines/cells.h"

enum {
	MAX_FACTS = REPORT_REGISTERS + 8
};

struct event_line {
	struct row row;
	const char *label; /* the word after the kind, or NULL */
	const char *label_key;
	uint64_t end_time, file_offset;
	bool has_end; /* and a file offset: it is a gap */
	unsigned fact_count;
	const char *remark;
	/* Each is "key value" in text and a member in JSON. */
	struct fact {
		const char *key;
		enum {
			FACT_HEX,
			FACT_NUMBER,
			FACT_HUNDREDTHS,
			FACT_WORDS,
			FACT_FLAG
		} type;
		uint64_t number;
		const char *words;
	} facts[MAX_FACTS];
	char location[LONGEST_NAME + 32];
	char list[256];
};

static inline void state_fact(struct event_line *line, struct fact fact)
{
	line->facts[line->fact_count++] = fact;
}

/* Unless it is 0 or NULL. */
static inline void add_fact(struct event_line *line, struct fact fact)
{
	if (fact.type == FACT_FLAG || fact.number || fact.words)
		state_fact(line, fact);
}

/* All but its address. */
void describe_report(struct event_line *line, const struct trace_report *report);
