/* The lines that are no flow: gaps, context switches and samples. */
#pragma once

#include "formats/write/lines/cells.h"

bool render_event(const struct line_format *format, const struct history *history,
		  const struct capture *capture, const struct span_view *span, byte_buffer *out);
