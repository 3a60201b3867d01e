#include "formats/write/script/origin.h"

#include "formats/base/escape.h"
#include "formats/base/padding.h"
#include "formats/write/lines/cells.h"
#include "formats/write/script/rewrite.h"

static char *put_thread(char *out, uint32_t fields, const struct context *context)
{
	if (fields & SHOW_COMM) {
		char *end = *context->comm
				    ? escape(out, context->comm,
					     strnlen(context->comm, LONGEST_COMM), AUXFLOW_TEXT)
				    : put_decimal(stpcpy(out, ":"), context->tid);

		out = stpcpy(align_right(out, end, 16), " ");
	}
	if (!(fields & SHOW_PID))
		return fields & SHOW_TID ? stpcpy(put_number(out, id_or_zero(context->tid), 5), " ")
					 : out;
	out = put_number(out, id_or_zero(context->pid), 5);
	if (fields & SHOW_TID) {
		out = stpcpy(out, "/");
		out = align_left(out, put_decimal(out, id_or_zero(context->tid)), 5);
	}
	return stpcpy(out, " ");
}

char *put_time(char *out, uint64_t time, bool in_nanoseconds, char **fraction)
{
	uint32_t nanoseconds = (uint32_t)(time % NANOSECONDS);

	*fraction = out = stpcpy(put_number(out, (int64_t)(time / NANOSECONDS), 5), ".");
	return in_nanoseconds ? put_fraction(out, nanoseconds) : put_microseconds(out, nanoseconds);
}

char *put_origin(char *out, const struct script_style *style, uint32_t fields, uint64_t time,
		 const struct context *context, char **fraction)
{
	out = put_thread(out, fields, context);
	if (style->is_rewritten)
		out = put_mark(out, THREAD_MARK, &context->tid, sizeof context->tid);
	if (fields & SHOW_CPU)
		out += sprintf(out, "[%03d] ", context->cpu);
	if (!(fields & SHOW_TIME))
		return out;
	if (style->is_rewritten)
		*out++ = TIME_MARK;
	return stpcpy(put_time(out, time, style->request.options.nanoseconds || style->is_rewritten,
			       fraction),
		      ": ");
}
