#pragma once

#include "commands.h"

/* auxflow(1) for a @command of NULL, and else auxflow-COMMAND(1). */
void write_man_page(const struct command *command, FILE *out);

void write_completion(FILE *out);
