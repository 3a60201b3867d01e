/* What `decode`, `export`, `latency` and `convert --to` share. */
#pragma once

#include "command.h"

/* Write the capture as the arguments' `output` says, and report its loss. */
enum exit_code write_export(struct session *session);

/* For the table of options. */
bool set_export_format(struct arguments *arguments, char *value);
bool set_binary(struct arguments *arguments, char *value);
bool set_autofdo_base(struct arguments *arguments, char *value);
bool set_weight(struct arguments *arguments, char *value);
bool set_min_duration(struct arguments *arguments, char *value);
