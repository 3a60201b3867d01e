#include "formats/read/perf/ibs.h"

#include <inttypes.h>

enum {
	CAPABILITY_BRANCH_TARGET = 1 << 5
};

/* A flag if its width is 1, and else a number. Neither is shown when 0. */
struct bit_field {
	const char *name;
	uint8_t shift, width;
};

static const struct bit_field fetch_control[] = {
	{ "latency", 32, 16 },      { "completed", 50, 1 },   { "icache_miss", 51, 1 },
	{ "l1_tlb_miss", 55, 1 },   { "l2_tlb_miss", 56, 1 }, { "l2_miss", 58, 1 },
	{ "op_cache_miss", 60, 1 }, { "l3_miss", 61, 1 },     { 0 },
};

static const struct bit_field op_data[] = {
	{ "completion_to_retire", 0, 16 },
	{ "tag_to_retire", 16, 16 },
	{ "branch", 37, 1 },
	{ "taken", 35, 1 },
	{ "mispredicted", 36, 1 },
	{ "return", 34, 1 },
	{ "microcode", 40, 1 },
	{ 0 },
};

static const struct bit_field op_data2[] = { { "data_source", 0, 3 }, { "remote", 4, 1 }, { 0 } };

static const struct bit_field op_data3[] = {
	{ "load", 0, 1 },
	{ "store", 1, 1 },
	{ "l1_tlb_miss", 2, 1 },
	{ "l2_tlb_miss", 3, 1 },
	{ "dcache_miss", 7, 1 },
	{ "misaligned", 8, 1 },
	{ "locked", 15, 1 },
	{ "l2_miss", 20, 1 },
	{ "miss_latency", 32, 16 },
	{ "tlb_refill_latency", 48, 16 },
	{ 0 },
};

/* Bits that say whether an address register is valid. */
enum {
	FETCH_PHYSICAL_VALID = 52,
	OP_BRANCH_RETIRED = 37,
	OP_RIP_INVALID = 38,
	OP_LINEAR_VALID = 17,
	OP_PHYSICAL_VALID = 18,
};

static bool is_pmu(const struct event *event, const char *name)
{
	if (event->pmu)
		return !strcmp(event->pmu, name);
	return event->name && !strncmp(event->name, name, strlen(name));
}

uint64_t ibs_period(const struct event *event)
{
	uint64_t period = (event->config & 0xffff) << 4;

	if (is_pmu(event, "ibs_op"))
		return period | (event->config & 0x7f << 20);
	return is_pmu(event, "ibs_fetch") ? period : 0;
}

/* @format takes a name, and perhaps a number after it. */
#define append(sample, format, ...)                                                           \
	({                                                                                    \
		size_t used_ = strlen((sample)->text);                                        \
		snprintf((sample)->text + used_, sizeof((sample)->text) - used_, "%s" format, \
			 used_ ? " " : "", __VA_ARGS__);                                      \
	})

static void append_address(struct ibs_sample *sample, const char *name, uint64_t address)
{
	append(sample, "%s=%#" PRIx64, name, address);
}

static void append_fields(struct ibs_sample *sample, const struct bit_field *field, uint64_t word)
{
	for (; field->name; field++) {
		uint64_t value = word >> field->shift & low_bits(field->width);

		if (value && field->width == 1)
			append(sample, "%s", field->name);
		else if (value)
			append(sample, "%s=%" PRIu64, field->name, value);
	}
}

static void decode_fetch(struct cursor *raw, struct ibs_sample *sample)
{
	uint64_t control = take64(raw), linear = take64(raw), physical = take64(raw);

	append_address(sample, "fetch", linear);
	if (control >> FETCH_PHYSICAL_VALID & 1)
		append_address(sample, "physical", physical);
	append_fields(sample, fetch_control, control);
}

static void decode_op(struct cursor *raw, uint32_t capabilities, struct ibs_sample *sample)
{
	take64(raw); /* control */

	uint64_t rip = take64(raw), data = take64(raw), data2 = take64(raw), data3 = take64(raw);
	uint64_t linear = take64(raw), physical = take64(raw);

	if (data >> OP_RIP_INVALID & 1)
		append(sample, "%s", "rip_invalid");
	else
		append_address(sample, "rip", rip);
	append_fields(sample, op_data, data);
	if (capabilities & CAPABILITY_BRANCH_TARGET && data >> OP_BRANCH_RETIRED & 1 &&
	    raw->left >= 8)
		append_address(sample, "target", take64(raw));
	append_fields(sample, op_data3, data3);
	append_fields(sample, op_data2, data2);
	if (data3 >> OP_LINEAR_VALID & 1) {
		sample->data_address = linear;
		append_address(sample, "linear", linear);
	}
	if (data3 >> OP_PHYSICAL_VALID & 1)
		append_address(sample, "physical", physical);
}

bool decode_ibs(const struct event *event, struct cursor raw, struct ibs_sample *sample)
{
	uint32_t capabilities = take32(&raw);

	if (raw.failed)
		return false;
	sample->data_address = 0;
	sample->text[0] = 0;
	if (is_pmu(event, "ibs_op"))
		decode_op(&raw, capabilities, sample);
	else if (is_pmu(event, "ibs_fetch"))
		decode_fetch(&raw, sample);
	else
		return false;
	return !raw.failed;
}
