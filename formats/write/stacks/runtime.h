/* The code under a program whose flow depends on addresses, time and other threads. */
#pragma once

#include "decoder/calls/functions.h"

/* Each lies under those before it. */
enum layer {
	LAYER_PROGRAM,
	LAYER_C_LIBRARY, /* it may call the program back, as qsort does */
	LAYER_SERVICE,   /* allocators, locks, unwinders, string routines, Go's runtime */
	LAYER_LOADER,    /* and the vDSO */
};

enum layer layer_of(const struct function *function);
