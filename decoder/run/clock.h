/* How Arm's timestamps relate to the sideband's clock. The metadata need not say, and can be wrong.
 */
#pragma once

#include "decoder/run/pass.h"

/* The last step of opening. Sets the split's `timestamps` and `common_clock`. */
bool settle_clock(struct auxflow_capture *capture, struct auxflow_error *error);
