#include "formats/write/script/request.h"

#include <ctype.h>
#include <string.h>

/* In the order of their bits. */
static const char *const field_names[] = {
	"comm",    "tid",        "pid",        "time",       "cpu",      "event",     "ip",
	"sym",     "dso",        "addr",       "symoff",     "srcline",  "period",    "flags",
	"brstack", "brstacksym", "brstackoff", "callindent", "insn",     "insnlen",   "synth",
	"ipc",     "weight",     "disasm",     "srccode",    "data_src", "phys_addr",
};

static uint32_t find_field(const char *name, size_t length, struct auxflow_error *error)
{
	for (size_t i = 0; i < ARRAY_COUNT(field_names); i++)
		if (strlen(field_names[i]) == length && !memcmp(field_names[i], name, length))
			return 1U << i;
	return fail(error, AUXFLOW_ERROR_OPTION, "the field '%.*s' of -F is not supported; %s",
		    (int)length, name,
		    strncmp(name, "brstack", strlen("brstack")) != 0
			    ? "'auxflow script --help' lists the fields, and 'auxflow decode "
			      "--fields' has others"
			    : "'auxflow decode --show instructions' shows all that ran");
}

static bool change_fields(uint32_t *fields, uint32_t *named, const char *list,
			  struct auxflow_error *error)
{
	bool is_relative = *list == '+' || *list == '-';

	if (!is_relative) {
		*fields = 0;
		*named = UINT32_MAX;
	}
	for (size_t length; *list; list += length + (list[length] == ',')) {
		bool removes = *list == '-';

		if (is_relative != (removes || *list == '+'))
			return fail(error, AUXFLOW_ERROR_OPTION,
				    "in one -F, either every field has a + or -, or none has");
		list += is_relative;
		length = strcspn(list, ",");

		uint32_t field = find_field(list, length, error);

		if (!field)
			return false;
		*fields = removes ? *fields & ~field : *fields | field;
		*named |= field;
	}
	return true;
}

/* A list can begin with the type of event that it is for. */
static bool apply_list(struct script_request *request, const char *list,
		       struct auxflow_error *error)
{
	static const char *const types[] = { [TYPE_HARDWARE] = "hw:", [TYPE_SYNTH] = "synth:" };
	const char *colon = strchr(list, ':');
	bool applied = false;

	for (enum event_type type = 0; type < TYPE_COUNT; type++) {
		if (colon && strncmp(list, types[type], strlen(types[type])) != 0)
			continue;
		if (!change_fields(&request->fields[type], &request->named[type],
				   colon ? colon + 1 : list, error))
			return false;
		applied = true;
	}
	return applied ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "-F %.*s: is not supported; trace gives events of the types hw and synth",
		    (int)(colon - list), list);
}

/* Such as "12.5%". It takes no locale into account, as strtod() would. */
static bool take_percent(const char **text, double *percent)
{
	const char *start = *text;

	for (*percent = 0; isdigit((unsigned char)**text); ++*text)
		*percent = *percent * 10 + (**text - '0');
	if (*text > start && **text == '.') {
		double unit = 1;

		while (isdigit((unsigned char)*++*text))
			*percent += (unit /= 10) * (**text - '0');
	}
	return *text > start && **text == '%' && ++*text;
}

static bool take_range(const char **text, struct percent_range *range)
{
	unsigned long number = 1;

	if (!take_percent(text, &range->start))
		return false;
	if (**text == '-' && ++*text)
		return take_percent(text, &range->end);
	if (**text == '/' && isdigit((unsigned char)(*text)[1]))
		number = strtoul(*text + 1, (char **)text, 10);
	range->end = range->start * (double)number;
	range->start *= (double)number - 1;
	return true;
}

static bool parse_ranges(struct script_request *request, const char *text,
			 struct auxflow_error *error)
{
	const double all = 100.000001; /* three times 33.333...% may be a little more */

	for (const char *at = text; request->range_count < MAX_TIME_RANGES; at++) {
		struct percent_range *range = &request->ranges[request->range_count++];

		if (!take_range(&at, range) || range->start < 0 || range->start >= range->end ||
		    range->end > all || (*at && *at != ','))
			break;
		if (!*at)
			return true;
	}
	return fail(error, AUXFLOW_ERROR_OPTION,
		    "--time takes up to %d shares of 100%%, such as 10%%/2 for the second tenth or "
		    "0%%-10%%,30%%-40%%, but not '%.100s'",
		    MAX_TIME_RANGES, text);
}

bool parse_request(struct script_request *request, const struct auxflow_script *options,
		   struct auxflow_error *error)
{
	const uint32_t usual = SHOW_COMM | SHOW_TID | SHOW_CPU | SHOW_TIME | SHOW_EVENT | SHOW_IP |
			       SHOW_SYM | SHOW_SYMOFF | SHOW_DSO;

	*request = (struct script_request){ .options = *options,
					    .fields = { [TYPE_HARDWARE] = usual | SHOW_PERIOD,
							[TYPE_SYNTH] = usual | SHOW_SYNTH } };
	for (size_t i = 0; i < options->field_count; i++)
		if (!apply_list(request, options->fields[i], error))
			return false;
	if (options->relative_time && options->delta_time)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "--reltime does not go with --deltatime; leave one out");
	return (!options->time_percent || parse_ranges(request, options->time_percent, error)) &&
	       parse_itrace(&request->itrace, options->no_itrace ? "" : options->itrace ?: "cxwopeI", error);
}
