/* The lines that are no flow: gaps, context switches and samples. */
#pragma once

#include "formats/text/cells.h"

/* False when out of memory. */
bool render_event(const struct line_format *format, const struct history *history,
		  const struct capture *capture, const struct piece *piece, byte_buffer *out);
