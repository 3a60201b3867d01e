/* The options that say what an input does not: --raw, --image and those that go with them. */
#pragma once

#include "command.h"

choice_names raw_names;

bool set_raw(struct arguments *arguments, char *value);
bool add_image(struct arguments *arguments, char *value);
bool set_cpu_model(struct arguments *arguments, char *value);
bool add_trace_ids(struct arguments *arguments, char *value);
bool set_etm_registers(struct arguments *arguments, char *value);
