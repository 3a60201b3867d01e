/* What each type of report says, in words and numbers. */
#include "formats/write/text/event_line.h"

#define NAME_IN(names, index) ((index) < ARRAY_COUNT(names) ? (names)[index] : NULL)

static void state_hex(struct event_line *line, const char *key, uint64_t number)
{
	state_fact(line, (struct fact){ key, FACT_HEX, number, NULL });
}

static void state_number(struct event_line *line, const char *key, uint64_t number)
{
	state_fact(line, (struct fact){ key, FACT_NUMBER, number, NULL });
}

static void add_words(struct event_line *line, const char *key, const char *words)
{
	add_fact(line, (struct fact){ key, FACT_WORDS, 0, words });
}

static void add_set(struct event_line *line, const char *key, uint64_t bits,
		    const char *const *names, size_t count)
{
	char *end = line->list;

	for (size_t i = 0; i < count; i++)
		if (bits >> i & 1 && names[i])
			end = stpcpy(end > line->list ? stpcpy(end, ",") : end, names[i]);
	add_words(line, key, end > line->list ? line->list : NULL);
}

/* Packets hold a C-state less one, so that 15 is C0. */
static void state_c_state(struct event_line *line, const char *key, uint64_t field)
{
	state_number(line, key, (field + 1) & 15);
}

static void describe_power(struct event_line *line, const struct trace_report *report)
{
	static const char *const reasons[] = { "interrupt", "timer", "store", "hardware" };
	uint64_t value = report->value;

	if (report->type == AUXFLOW_REPORT_MWAIT) {
		state_hex(line, "hints", value & 0xff);
		state_hex(line, "extensions", value >> 32 & 3);
	} else if (report->type == AUXFLOW_REPORT_PWRE) {
		state_c_state(line, "c_state", value >> 12);
		state_number(line, "sub_state", value >> 8 & 15);
		add_fact(line,
			 (struct fact){ "by_hardware", FACT_FLAG, value >> 7 & 1, "by_mwait" });
	} else if (report->type == AUXFLOW_REPORT_PWRX) {
		state_c_state(line, "deepest_c_state", value);
		state_c_state(line, "last_c_state", value >> 4);
		add_set(line, "woken_by", value >> 8, reasons, ARRAY_COUNT(reasons));
	}
}

static void describe_event(struct event_line *line, const struct trace_report *report)
{
	static const char *const events[] = {
		NULL,       "interrupt", "iret",           "smi",     "rsm",
		"sipi",     "init",      "vm_entry",       "vm_exit", "vm_exit_interrupt",
		"shutdown", NULL,        "user_interrupt", "uiret",
	};
	static const char *const data[] = { "fault_address", "vm_exit_qualification",
					    "vm_exit_reason" };
	bool is_data = report->type == AUXFLOW_REPORT_EVENT_DATA;
	const char *name = is_data ? NAME_IN(data, report->value) : NAME_IN(events, report->value);

	if (name)
		line->label = name;
	else
		state_number(line, "code", report->value);
	if (is_data)
		state_hex(line, "value", report->data);
	else
		state_number(line, "vector", report->data);
}

static void describe_pebs(struct event_line *line, const struct trace_report *report)
{
	static const char *const names[REPORT_REGISTERS] = {
		"rflags", "rip", "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi",
		"rdi",    "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15",
	};

	add_fact(line, (struct fact){ "counters", FACT_HEX, report->value, NULL });
	for (unsigned i = 0; i < REPORT_REGISTERS; i++)
		if (report->registers.present >> i & 1)
			state_hex(line, names[i], report->registers.values[i]);
}

static void describe_spe(struct event_line *line, const struct trace_report *report)
{
	static const char *const events[] = {
		"exception", "retired",      "l1d_access", "l1d_refill", "tlb_access", "tlb_walk",
		"not_taken", "mispredicted", "llc_access", "llc_miss",   "remote",     "misaligned",
	};
	const struct spe_details *spe = &report->spe;

	add_words(line, "operation", spe->operation);
	add_set(line, "events", report->value, events, ARRAY_COUNT(events));
	if (report->value >> ARRAY_COUNT(events))
		state_hex(line, "event_bits", report->value);
	add_fact(line, (struct fact){ "to", FACT_HEX, spe->target, NULL });
	add_fact(line, (struct fact){ "physical", FACT_HEX, spe->physical_address, NULL });
	add_fact(line, (struct fact){ "source", FACT_HEX, spe->source, NULL });
	add_fact(line, (struct fact){ "issue_latency", FACT_NUMBER, spe->issue_latency, NULL });
	add_fact(line, (struct fact){ "translation_latency", FACT_NUMBER, spe->translation_latency,
				      NULL });
}

static void describe_trace_sample(struct event_line *line, const struct trace_report *report)
{
	line->label_key = "event";
	if (report->event)
		line->label = report->event;
	add_fact(line, (struct fact){ "exact", FACT_FLAG, report->exact, "inexact" });
	add_fact(line, (struct fact){ "data", FACT_HEX, report->data, NULL });
	add_fact(line, (struct fact){ "latency", FACT_NUMBER, report->latency, NULL });
	if (report->type == AUXFLOW_REPORT_PEBS)
		describe_pebs(line, report);
	else
		describe_spe(line, report);
}

void describe_report(struct event_line *line, const struct trace_report *report)
{
	static const char *const outcomes[] = { [AUXFLOW_OUTCOME_UNKNOWN] = "unknown",
						[AUXFLOW_OUTCOME_COMMITS] = "commits",
						[AUXFLOW_OUTCOME_ABORTS] = "aborts" };

	line->row.kind = report_kind(report->type);
	line->label_key = "type";
	line->label = auxflow_report_name(report->type);
	switch (report->type) {
	case AUXFLOW_REPORT_PTWRITE:
		line->label = NULL;
		state_hex(line, "value", report->value);
		state_number(line, "size", report->data);
		break;
	case AUXFLOW_REPORT_MWAIT ... AUXFLOW_REPORT_PWRX:
		describe_power(line, report);
		break;
	case AUXFLOW_REPORT_EVENT:
	case AUXFLOW_REPORT_EVENT_DATA:
		describe_event(line, report);
		break;
	case AUXFLOW_REPORT_INTERRUPT_FLAG:
		state_number(line, "value", report->value);
		add_fact(line, (struct fact){ "to", FACT_HEX, report->data, NULL });
		break;
	case AUXFLOW_REPORT_TSX_BEGIN:
		add_words(line, "outcome", outcomes[report->value]);
		break;
	case AUXFLOW_REPORT_CYCLES:
		line->label = NULL;
		state_number(line, "cycles", report->value);
		state_number(line, "instructions", report->data);
		state_fact(line, (struct fact){ "ipc", FACT_HUNDREDTHS,
						100 * report->data / report->value, NULL });
		break;
	case AUXFLOW_REPORT_PEBS:
	case AUXFLOW_REPORT_SPE:
		describe_trace_sample(line, report);
		break;
	default:
		break;
	}
}
