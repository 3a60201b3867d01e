/* The one table of options, from which both the parser and the help are made. */
#pragma once

#include "command.h"

struct option_spec {
	const char *name;
	const char *value; /* what the help calls it, or NULL for a flag */
	const char *help;
	enum option_group group;
	char letter;
	bool value_is_optional;
	/* False after a message. It may cut @value up, and keep pointers into it. */
	bool (*apply)(struct arguments *arguments, char *value);
	size_t flag; /* without `apply`: the offset of a bool in struct arguments */
};

extern const struct option_spec option_specs[];
extern const size_t option_spec_count;

static inline bool command_takes(const struct command *command, const struct option_spec *spec)
{
	return (command->option_groups | OPTIONS_HELP) & spec->group;
}
