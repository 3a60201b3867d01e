#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/*
 * Open or create @path for reading and writing, and wait for its lock. The holder may rename or
 * remove the file: those who wait then get the one that has the name next. Gives -1 and errno, or
 * a descriptor and its @status. Closing unlocks.
 */
int open_locked(const char *path, struct stat *status);

/* Wait for the lock of @fd. False if @path is another file by then. */
bool lock_if_named(int fd, const char *path, struct stat *status);

/* open_locked() in two steps: the first fails with EWOULDBLOCK, and the second creates nothing. */
int try_open_locked(const char *path, struct stat *status);
void await_unlocked(const char *path);
