/* Debug sections packed with zstd, which libelf reads only from version 0.189 on. */
#pragma once

#include "decoder/code/image.h"

/* Sets @unpacked to a copy of @image with such sections unpacked, if it has any sound ones. */
bool unpack_zstd_sections(const struct image *image, struct image **unpacked);
