/* The symbols that simpleperf saved in the recording, which name code whose file is missing. */
#pragma once

#include "decoder/code/store.h"

/* Sets `names` if there are any. The caller holds the store's lock. */
void use_saved_names(struct auxflow_code *store, struct dso *dso);
