/* Reading the values of options. Each function prints what is wrong, naming @option. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "auxflow.h"

bool parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
		  uint64_t *number);

/* Whether @text is a number with its unit, such as 2.5ms. It prints nothing. */
bool is_duration(const char *text, uint64_t *nanoseconds);

struct time_value {
	uint64_t nanoseconds;
	bool is_relative; /* it counts from auxflow_start_time() */
};

/* Whether @text is seconds as printed, or a relative time such as +2.5ms. It prints nothing. */
bool is_time(const char *text, struct time_value *time);

/* START,END, into the times of @options. Either may be left out. */
bool parse_time_range(const char *option, const char *text, struct auxflow_options *options);

/* Gives the values that an option takes, and NULL after the last. */
typedef const char *choice_names(size_t index);

/* The index of @text among @names, or -1. */
int parse_choice(const char *option, const char *text, choice_names *names);

/* Finds the name that @typed was most likely meant to be. Start with only `typed` set. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL if nothing is close */
	size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *name);
