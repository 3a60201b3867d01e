/* Tables of options, from which the parser, the help, the manual and the completion are made. */
#pragma once

#include "command.h"

/* What another value of an option does to the one before. */
enum repetition {
	REPLACES, /* with a warning: a wrapper's defaults can be overridden */
	ADDS,
	IS_REFUSED, /* the user surely wants both */
};

/* A table ends with an entry that has no name. */
struct option_spec {
	const char *name;
	const char *value; /* what the help calls it, or NULL for a flag */
	const char *help;
	enum option_group group;
	char letter;
	enum repetition again;
	bool value_is_optional, value_may_be_empty;
	const char *mistaken_as; /* another command's option, which people try in its place */
	choice_names *choices;   /* what to offer for its value, or NULL */
	/*
	 * It has at most one of these. With none, it asks for what auxflow does anyway.
	 * `apply` may cut @value up and keep pointers into it, and gives false after a message.
	 */
	bool (*apply)(struct arguments *arguments, char *value);
	size_t flag;         /* the offset of a bool in struct arguments */
	const char *same_as; /* the name of a common option */
};

#define FLAG(field) .flag = offsetof(struct arguments, field)

extern const struct option_spec common_options[];

/* The common option that does the work of @spec, or @spec itself. */
const struct option_spec *option_meaning(const struct option_spec *spec);

static inline const struct option_spec *options_of(const struct command *command)
{
	return command->options ?: common_options;
}

static inline bool command_takes(const struct command *command, const struct option_spec *spec)
{
	return !spec->group || command->option_groups & spec->group;
}

/* The option of @command after @spec, or its first after NULL. Gives NULL at the end. */
const struct option_spec *next_option(const struct command *command,
				      const struct option_spec *spec);
