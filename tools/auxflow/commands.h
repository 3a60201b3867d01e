#pragma once

#include "command.h"

/* In the order of the help, and ended by NULL. */
extern const struct command *const commands[];

/* Parse @argv, which starts with the command's name, and do what it says. */
enum exit_code run_command(const struct command *command, int argc, char **argv);
