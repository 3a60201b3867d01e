/* The progress bar on standard error. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Start the clock, and say whether a bar is wanted: standard error is a terminal, and the text
 * that is written meanwhile to @output_fd (or -1) does not end up there.
 */
bool progress_start(int output_fd);

/* Draw the bar with @note after it, unless the run is young or the bar was only just drawn. */
void progress_show(uint64_t done, uint64_t total, const char *note);

void progress_erase(void);
