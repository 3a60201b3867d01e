#include "decoder/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

void error_set(struct auxflow_error *error, enum auxflow_status status, const char *format, ...)
{
	va_list arguments;

	error->status = status;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof error->message, format, arguments);
	va_end(arguments);
}

static const char *advice_for(int code)
{
	switch (code) {
	case ENOENT:
	case ENOTDIR:
		return "check the path";
	case EACCES:
		return "get read access to it (perf record leaves its files to their owner alone)";
	case EMFILE:
		return "raise the limit on open files with ulimit -n";
	case EISDIR:
	case ESPIPE:
		return "it must be a regular file";
	case ENODATA:
		return "it shrank while it was read, so wait until it is complete";
	default:
		return "check the file and the disk that it is on";
	}
}

void explain_errno(struct auxflow_error *error, const char *name)
{
	if (errno == ENOMEM)
		fail_memory(error);
	else
		error_set(error, AUXFLOW_ERROR_READ, "cannot read %s: %s; %s", name,
			  strerror(errno), advice_for(errno));
}
