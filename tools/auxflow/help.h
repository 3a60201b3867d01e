/* The text of --help. The manual pages are made from the same pieces. */
#pragma once

#include "command.h"

/* Each is whole lines. */
extern const char help_purpose[], help_capture[], help_exit_codes[], help_examples[];

void print_overview(const struct command *const *commands, FILE *out);
void print_command_help(const struct command *command, FILE *out);
