/* No branch leads to a handler, so only Linux's names for them tell an interrupt from one. */
#pragma once

#include "decoder/walk/walker.h"

enum target_kind {
	TARGET_ORDINARY,
	TARGET_HANDLER,
	TARGET_UNNAMED, /* it may be either */
};

/* What the last search for the kernel's names found. All zero before it. */
struct handler_names {
	const struct dso *dso;
	bool are_known;
};

/* For an @address in the kernel. */
enum target_kind bts_classify_target(struct handler_names *names, const struct walker *walker,
				     uint64_t address);
