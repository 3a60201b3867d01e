/* The tree behind folded stacks and flame graphs: thread names, then calls, with own weights. */
#pragma once

#include "formats/base/text_out.h"
#include "formats/write/stacks/tree.h"

/* Gets the sorted tree. */
typedef bool tree_printer(const struct export *export, const struct tree *tree);

struct auxflow_summary *weigh_stacks(const struct export *export, bool for_people,
				     tree_printer *print, struct auxflow_error *error);

/* "_[i]" for an inlined function, "_[k]" for the kernel, "_[j]" for JIT code, or "". */
const char *frame_suffix(const struct tree_node *node);
