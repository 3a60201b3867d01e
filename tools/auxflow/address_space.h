#pragma once

/* Keep threads from reserving what a limit on address space leaves. Call it before any starts. */
void spare_address_space(void);
