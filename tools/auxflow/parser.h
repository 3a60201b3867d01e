#pragma once

#include "command.h"

/* @argv starts with the command's name. False after a message. Free @arguments either way. */
bool parse_arguments(const struct command *command, int argc, char **argv,
		     struct arguments *arguments);
void arguments_free(struct arguments *arguments);
