#pragma once

/* Run @work on @count threads, the caller's among them. If some cannot start, fewer do it. */
void run_on_threads(unsigned count, void *(*work)(void *context), void *context);
