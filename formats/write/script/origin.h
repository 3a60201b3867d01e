/* What every line but an error begins with: the thread, the CPU and the time. */
#pragma once

#include "formats/write/script/style.h"

/* Returns the end. If there is a time, *@fraction becomes where its digits after the point are. */
char *put_origin(char *out, const struct script_style *style, uint32_t fields, uint64_t time,
		 const struct context *context, char **fraction);
