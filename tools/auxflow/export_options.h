/* The options of `export` and `convert --to`. */
#pragma once

#include "command.h"

choice_names export_format_names, autofdo_base_names, weight_names, rank_names;

bool set_export_format(struct arguments *arguments, char *value);
bool set_binary(struct arguments *arguments, char *value);
bool set_autofdo_base(struct arguments *arguments, char *value);
bool set_rank(struct arguments *arguments, char *value);
bool set_point(struct arguments *arguments, char *value);
bool set_title(struct arguments *arguments, char *value);
bool set_top(struct arguments *arguments, char *value);
bool set_weight(struct arguments *arguments, char *value);
bool set_min_duration(struct arguments *arguments, char *value);
