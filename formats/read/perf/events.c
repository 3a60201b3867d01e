#include "formats/read/perf/events.h"

#include "formats/base/input.h"

/* A big-endian compiler fills each byte of a bit field from the top. */
static uint64_t take_flags(struct cursor *bytes)
{
	uint64_t word = take64(bytes), flags = 0;

	if (!bytes->swapped)
		return word;
	for (unsigned bit = 0; bit < 64; bit++)
		flags |= (word >> (63 - bit) & 1) << bit;
	/* That also reversed the one field of two bits. */
	if (!(flags & ATTR_PRECISE_LOW) != !(flags & ATTR_PRECISE_HIGH))
		flags ^= ATTR_PRECISE_LOW | ATTR_PRECISE_HIGH;
	return flags;
}

struct attr parse_attr(struct cursor bytes)
{
	struct attr attr = { .type = take32(&bytes) };

	take32(&bytes); /* size */
	attr.config = take64(&bytes);
	attr.period = take64(&bytes);
	attr.sample_type = take64(&bytes);
	attr.read_format = take64(&bytes);
	attr.flags = take_flags(&bytes);
	take_bytes(&bytes, 24); /* wakeup, breakpoint type, config1, config2 */
	attr.branch_sample_type = take64(&bytes);
	attr.user_registers = take64(&bytes);
	take_bytes(&bytes, 8); /* stack size, clock */
	attr.interrupt_registers = take64(&bytes);
	return attr;
}

bool add_event_id(struct event_table *table, uint64_t id, uint32_t event, const char *name,
		  struct auxflow_error *error)
{
	if (++table->ids_added > MAX_EVENT_IDS)
		return fail_limit(error, name, MAX_EVENT_IDS, "event ids");
	return index_map_put(&table->by_id, id, event) || fail_memory(error);
}

bool add_event(struct event_table *table, const struct attr *attr, struct cursor ids,
	       const char *name, struct auxflow_error *error)
{
	uint32_t event = (uint32_t)table->attrs.count;

	if (event == MAX_EVENTS)
		return fail_limit(error, name, MAX_EVENTS, "events");
	if (!vec_push(&table->attrs, *attr))
		return fail_memory(error);
	table->samples_differ |= attr->sample_type != table->attrs.items[0].sample_type;
	table->trailers_differ |= trailer_fields(attr) != trailer_fields(&table->attrs.items[0]);
	while (ids.left >= 8)
		if (!add_event_id(table, take64(&ids), event, name, error))
			return false;
	return true;
}

/* Id 0 marks what perf made up itself, in the layout of the first event. */
static uint32_t event_of_id(const struct event_table *table, uint64_t id)
{
	return id ? index_map_get(&table->by_id, id) : 0;
}

/* All events of a recording keep their id in the same place, so the first one says where. */
uint32_t event_of_sample(const struct event_table *table, struct cursor body)
{
	if (table->attrs.count <= 1)
		return table->attrs.count ? 0 : NO_INDEX;

	uint64_t fields = table->attrs.items[0].sample_type;
	uint64_t before_id = fields & (SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR);

	if (fields & SAMPLE_IDENTIFIER)
		return event_of_id(table, peek_word(body, 0));
	if (fields & SAMPLE_ID)
		return event_of_id(table, peek_word(body, count_fields(before_id)));
	return table->samples_differ ? NO_INDEX : 0;
}

uint32_t event_of_trailer(const struct event_table *table, struct cursor body)
{
	if (table->attrs.count <= 1)
		return table->attrs.count ? 0 : NO_INDEX;

	uint64_t fields = trailer_fields(&table->attrs.items[0]);
	size_t from_end = 8;

	if (!(fields & (SAMPLE_IDENTIFIER | SAMPLE_ID)))
		return 0;
	if (!(fields & SAMPLE_IDENTIFIER))
		from_end *= 1 + count_fields(fields & (SAMPLE_STREAM_ID | SAMPLE_CPU));
	if (body.left < from_end)
		return NO_INDEX;
	take_bytes(&body, body.left - from_end);
	return event_of_id(table, take64(&body));
}

void event_table_deinit(struct event_table *table)
{
	vec_free(&table->attrs);
	index_map_free(&table->by_id);
}
