/* Which functions the name that a user gave stands for. */
#pragma once

#include "decoder/calls/functions.h"

/* Set `is_chosen`. */
bool decide_if_chosen(struct function *function, const char *choice);

/* Fails, with the nearest names, if a function was chosen and none of that name ran. */
bool check_choice(const struct function_finder *finder, const struct history *history,
		  struct auxflow_error *error);
