#pragma once

#include <sys/stat.h>

/*
 * Open or create @path for reading and writing, and wait for its lock. The holder may rename or
 * remove the file: those who wait then get the one that has the name next. Gives -1 and errno, or
 * a descriptor and its @status. Closing unlocks.
 */
int open_locked(const char *path, struct stat *status);

/* The same in two steps: the first fails with EWOULDBLOCK, and the second creates nothing. */
int try_open_locked(const char *path, struct stat *status);
void await_unlocked(const char *path);
