#pragma once

#include "auxflow.h"

/* @before as it is, then @name as a string, or null. */
void print_json_name(const char *before, const char *name, FILE *out);

/* An object with a key for each cause that is not 0 in @counts, or with @zeros for every cause. */
void print_json_causes(const uint64_t counts[AUXFLOW_CAUSE_COUNT], bool zeros, FILE *out);

void print_json_number(const char *before, uint64_t number, FILE *out);
/* A string, in hex without 0x. */
void print_json_address(const char *before, uint64_t address, FILE *out);
