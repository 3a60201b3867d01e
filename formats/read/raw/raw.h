/* Bare trace buffers, and the code and CPU that the user names for any capture. */
#pragma once

#include "decoder/input/stream.h"

/* Say what kind of trace it is. With ETR, @ids gets those that @input names. */
bool describe_raw(struct capture *capture, const struct auxflow_input *input, struct id_set *ids,
		  struct auxflow_error *error);

/* A source of Arm trace as @input describes it, with no CPU or trace id. */
struct etm_setup raw_source(const struct auxflow_input *input);

/* The buffer is the capture's one file, which is open already. */
bool read_raw(struct capture *capture, const struct auxflow_input *input,
	      struct auxflow_error *error);

/* Map the images into every process. */
bool add_images(struct capture *capture, const struct auxflow_input *input,
		struct auxflow_error *error);
