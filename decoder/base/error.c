#include "decoder/base/error.h"

#include <stdarg.h>

void error_set(struct auxflow_error *error, enum auxflow_status status, const char *format, ...)
{
	va_list arguments;

	error->status = status;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof error->message, format, arguments);
	va_end(arguments);
}
