/* Bare trace buffers, and the code and CPU that the user names for any capture. */
#pragma once

#include "decoder/capture/capture.h"

/* The buffer is the capture's one file, which is open already. */
bool read_raw(struct capture *capture, const struct auxflow_input *input,
	      struct auxflow_error *error);

/* Map the images into every process. */
bool add_images(struct capture *capture, const struct auxflow_input *input,
		struct auxflow_error *error);
