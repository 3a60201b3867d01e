/* Sanitizers call malloc() before they are ready, so this file is built without them. */
#include "tests/drivers/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OF_LIBC_AND_SANITIZER(name)            \
	extern __typeof__(name) __libc_##name; \
	__attribute__((weak)) extern __typeof__(name) __interceptor_##name
#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

OF_LIBC_AND_SANITIZER(malloc);
OF_LIBC_AND_SANITIZER(calloc);
OF_LIBC_AND_SANITIZER(realloc);
OF_LIBC_AND_SANITIZER(free);

/* LeakSanitizer excuses the loader only where that calls it directly. */
const char *__lsan_default_suppressions(void)
{
	return "leak:ld-linux";
}

const char *__lsan_default_options(void)
{
	return "print_suppressions=0";
}

/* The linker's --wrap is enough for these: only the library's own calls matter. */
extern __typeof__(mmap) __real_mmap, __wrap_mmap;
extern __typeof__(munmap) __real_munmap, __wrap_munmap;
extern __typeof__(write) __real_write, __wrap_write;
extern __typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

static atomic_bool has_failed;
static atomic_ulong calls, first_fault, last_fault;
static struct {
	int count;
	void *callers[16];
} * first_failed; /* shared with children */
static atomic_long blocks, mapped;

/*
 * OpenCSD aborts when an allocation fails, and libarchive and capstone can crash: see
 * docs/library.md. A sanitizer must learn each thread's stack.
 */
static bool is_spared(void)
{
	static _Thread_local bool is_looking;
	void *callers[64];
	Dl_info caller;
	bool spared = is_looking;

	if (spared)
		return true;
	is_looking = true;
	for (int i = backtrace(callers, 64); i-- && !spared;)
		spared = dladdr(callers[i], &caller) &&
			 (!strcmp(caller.dli_sname ?: "", "pthread_getattr_np") ||
			  strstr(caller.dli_fname, "libopencsd") ||
			  strstr(caller.dli_fname, "libcapstone") ||
			  strstr(caller.dli_fname, "libarchive"));
	is_looking = false;
	return spared;
}

void faults_arm(unsigned long first, bool lasts)
{
	is_spared(); /* backtrace() loads a library for good */
	if (!first_failed)
		first_failed = __real_mmap(NULL, sizeof *first_failed, PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	first_failed->count = 0;
	calls = 0;
	last_fault = first && lasts ? UINT64_MAX : first;
	first_fault = first;
}

void faults_print_callers(int fd)
{
	Dl_info own, caller;

	dladdr(&first_failed, &own);
	for (int i = 1; i < first_failed->count; i++)
		if (dladdr(first_failed->callers[i], &caller) && caller.dli_fbase == own.dli_fbase)
			dprintf(fd, " 0x%tx",
				(char *)first_failed->callers[i] - 1 - (char *)own.dli_fbase);
}

unsigned long faults_disarm(void)
{
	first_fault = last_fault = 0;
	return calls;
}

long live_blocks(void)
{
	return __interceptor_malloc ? 0 : blocks;
}

long mapped_bytes(void)
{
	return mapped;
}

static bool fails_with(int cause)
{
	unsigned long call = ++calls;

	if (call < first_fault || call > last_fault || is_spared())
		return false;
	if (!atomic_exchange(&has_failed, true))
		first_failed->count = backtrace(first_failed->callers, 16);
	errno = cause;
	return true;
}

static void *counted(void *block)
{
	blocks += block != NULL;
	return block;
}

void *malloc(size_t size)
{
	return fails_with(ENOMEM) ? NULL : counted(REAL(malloc)(size));
}

void *calloc(size_t nmemb, size_t size)
{
	return fails_with(ENOMEM) ? NULL : counted(REAL(calloc)(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
	if (!ptr)
		return malloc(size);
	blocks -= !size;
	return size && fails_with(ENOMEM) ? NULL : REAL(realloc)(ptr, size);
}

/* Sanitizers have one of their own, which does not call realloc(). */
void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
	return __builtin_mul_overflow(nmemb, size, &size) ? NULL : realloc(ptr, size);
}

void free(void *ptr)
{
	blocks -= ptr != NULL;
	REAL(free)(ptr);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *area = fails_with(ENOMEM) ? MAP_FAILED
					: __real_mmap(address, size, protection, flags, fd, offset);

	mapped += area == MAP_FAILED ? 0 : (long)size;
	return area;
}

int __wrap_munmap(void *address, size_t size)
{
	mapped -= (long)size;
	return __real_munmap(address, size);
}

ssize_t __wrap_write(int fd, const void *bytes, size_t size)
{
	return fails_with(ENOSPC) ? -1 : __real_write(fd, bytes, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*work)(void *), void *context)
{
	return fails_with(EAGAIN) ? EAGAIN
				  : __real_pthread_create(thread, attributes, work, context);
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t size)
{
	ssize_t written = __wrap_write((int)(intptr_t)cookie, bytes, size);

	return written < 0 ? 0 : written;
}

FILE *faulty_stream(int fd)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return fopencookie((void *)(intptr_t)fd, "w",
			   (cookie_io_functions_t){ .write = write_stream });
}
