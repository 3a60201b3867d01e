#pragma once

#include <assert.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* For hot functions whose constant arguments select what they do. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
/*
 * Also compile the function with AVX2 and BMI2, and choose at run time. The sanitizers cannot start
 * under that choice, so their builds test the portable version.
 */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
	!defined(__SANITIZE_THREAD__)
#define FOR_NEWER_CPUS __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FOR_NEWER_CPUS NOINLINE
#endif

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
