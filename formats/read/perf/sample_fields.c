#include "formats/read/perf/sample_fields.h"

static uint64_t take_if(struct cursor *cursor, uint64_t present)
{
	return present ? take64(cursor) : 0;
}

static void take_thread_and_time(struct cursor *cursor, struct record_origin *origin)
{
	if (origin->fields & SAMPLE_TID) {
		origin->pid = (int32_t)take32(cursor);
		origin->tid = (int32_t)take32(cursor);
	}
	origin->time = take_if(cursor, origin->fields & SAMPLE_TIME);
}

static void take_ids_and_cpu(struct cursor *cursor, struct record_origin *origin)
{
	if (origin->fields & SAMPLE_ID)
		origin->id = take64(cursor);
	origin->stream_id = take_if(cursor, origin->fields & SAMPLE_STREAM_ID);
	if (origin->fields & SAMPLE_CPU) {
		origin->cpu = (int32_t)take32(cursor);
		take32(cursor);
	}
}

void take_trailer(struct cursor *cursor, uint64_t fields, struct record_origin *origin)
{
	origin->fields = fields;
	take_thread_and_time(cursor, origin);
	take_ids_and_cpu(cursor, origin);
	if (fields & SAMPLE_IDENTIFIER)
		origin->id = take64(cursor);
}

static void skip_counts(struct cursor *body, uint64_t format)
{
	uint64_t events = format & READ_GROUP ? take64(body) : 1;
	uint64_t words = 1 + count_fields(format & (READ_ID | READ_LOST));

	skip_items(body, count_fields(format & (READ_TIME_ENABLED | READ_TIME_RUNNING)), 8);
	skip_items(body, events, 8 * words);
}

static uint64_t skip_branches(struct cursor *body, uint64_t format)
{
	uint64_t count = take64(body);

	take_if(body, format & BRANCH_HW_INDEX);
	skip_items(body, count, format & BRANCH_COUNTERS ? 32 : 24);
	return count;
}

static void skip_registers(struct cursor *body, uint64_t mask)
{
	uint64_t abi = take64(body);

	if (abi)
		skip_items(body, count_fields(mask), 8);
}

static void skip_stack(struct cursor *body)
{
	uint64_t size = take64(body);

	take_bytes(body, size);
	take_if(body, size); /* how much of it is used */
}

/* The order is that of the kernel's code, which is not the order of the bits. */
static void take_fields(struct cursor *body, const struct attr *attr, uint64_t branch_format,
			struct record_origin *origin, struct sample_fields *sample)
{
	uint64_t fields = attr->sample_type;

	*sample = (struct sample_fields){ 0 };
	origin->fields = fields & TRAILER_FIELDS;
	origin->id = take_if(body, fields & SAMPLE_IDENTIFIER);
	sample->ip = take_if(body, fields & SAMPLE_IP);
	take_thread_and_time(body, origin);
	sample->address = take_if(body, fields & SAMPLE_ADDR);
	take_ids_and_cpu(body, origin);
	sample->period = take_if(body, fields & SAMPLE_PERIOD);
	if (fields & SAMPLE_READ)
		skip_counts(body, attr->read_format);
	sample->callchain_length = take_if(body, fields & SAMPLE_CALLCHAIN);
	skip_items(body, sample->callchain_length, 8);
	if (fields & SAMPLE_RAW)
		sample->raw = take_cursor(body, take32(body));
	if (fields & SAMPLE_BRANCH_STACK)
		sample->branch_count = skip_branches(body, branch_format);
	if (fields & SAMPLE_REGS_USER)
		skip_registers(body, attr->user_registers);
	if (fields & SAMPLE_STACK_USER)
		skip_stack(body);
	sample->weight = take_if(body, fields & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	if (fields & SAMPLE_WEIGHT_STRUCT)
		sample->weight &= UINT32_MAX;
	sample->data_source = take_if(body, fields & SAMPLE_DATA_SRC);
	take_if(body, fields & SAMPLE_TRANSACTION);
	if (fields & SAMPLE_REGS_INTR)
		skip_registers(body, attr->interrupt_registers);
	sample->physical_address = take_if(body, fields & SAMPLE_PHYS_ADDR);
	take_if(body, fields & SAMPLE_CGROUP);
	take_if(body, fields & SAMPLE_DATA_PAGE_SIZE);
	take_if(body, fields & SAMPLE_CODE_PAGE_SIZE);
	if (fields & SAMPLE_AUX)
		sample->aux = take_cursor(body, take64(body));
}

/*
 * Where the PMU gave no branch stack, the kernel writes a count of 0 and leaves out the index. An
 * empty stack has one, and only the record's size tells the two apart.
 */
void take_sample(struct cursor *body, const struct attr *attr, struct record_origin *origin,
		 struct sample_fields *sample)
{
	struct cursor start = *body;

	take_fields(body, attr, attr->branch_sample_type, origin, sample);
	if ((body->failed || body->left) && attr->branch_sample_type & BRANCH_HW_INDEX &&
	    !sample->branch_count) {
		*body = start;
		take_fields(body, attr, 0, origin, sample);
	}
}
