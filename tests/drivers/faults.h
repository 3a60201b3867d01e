/* Stands before malloc(), mmap(), pthread_create() and write(), for all libraries in the process.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Call number @first from now fails, and if it @lasts, all after it. 0 is for none. */
void faults_arm(unsigned long first, bool lasts);
/* Write the callers of the first call that failed, also in a child, as offsets for addr2line. */
void faults_print_callers(int fd);
/* Returns how many calls there were. */
unsigned long faults_disarm(void);

/* What is allocated or mapped. Under a sanitizer, which finds leaks itself, only the second. */
long live_blocks(void);
long mapped_bytes(void);

/* A stream that writes through write(), which stdio's own do not. It leaves @fd open. */
FILE *faulty_stream(int fd);
