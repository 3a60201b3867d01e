/* What every line but an error begins with: the thread, the CPU and the time. */
#pragma once

#include "formats/write/script/style.h"

/* Returns the end. If there is a time, *@fraction becomes where its digits after the point are. */
char *put_origin(char *out, const struct script_style *style, uint32_t fields, uint64_t time,
		 const struct context *context, char **fraction);

char *put_time(char *out, uint64_t time, bool in_nanoseconds, char **fraction);

/* Parsers of perf's text take no sign, and read 0 as "not known". */
static inline int32_t id_or_zero(int32_t id)
{
	return MAX(id, 0);
}
