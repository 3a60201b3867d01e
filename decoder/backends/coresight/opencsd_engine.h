/* OpenCSD follows the code of one trace source, and reports to the unit's builder. */
#pragma once

#include "decoder/backends/account.h"

struct opencsd_engine;

struct opencsd_client {
	struct unit_decoder *unit;
	/* Code of this thread runs next. The tid is AUXFLOW_UNKNOWN if the context has none. */
	void (*enter_thread)(struct unit_decoder *unit, int32_t tid);
	bool reads_packets; /* it sees timestamps and loss by itself */
};

/* NULL if OpenCSD refuses the source's registers, or when out of memory. */
struct opencsd_engine *opencsd_create(const struct opencsd_client *client);
void opencsd_destroy(struct opencsd_engine *engine);

/* The flow of packets before @position is not reported. With @begins, tracing starts there. */
void opencsd_report_from(struct opencsd_engine *engine, uint64_t position, bool begins);
/* The packet at @position is an address. After wrong code, the flow is sound again from there. */
void opencsd_note_address(struct opencsd_engine *engine, uint64_t position);

/* Call when the thread may have changed. */
void opencsd_drop_stale_code(struct opencsd_engine *engine);

/* Bytes may wait in the engine until the next opencsd_flush(). */
void opencsd_feed(struct opencsd_engine *engine, uint64_t position, const uint8_t *bytes,
		  size_t size);
void opencsd_flush(struct opencsd_engine *engine);
/* No more trace follows. */
void opencsd_finish(struct opencsd_engine *engine);
