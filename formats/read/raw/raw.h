/* Bare trace buffers, and the code and CPU that the user names for any capture. */
#pragma once

#include "decoder/code/image.h"
#include "decoder/input/stream.h"

/* Say what kind of trace it is. With ETR, @ids gets those that @input names. */
bool describe_raw(struct capture *capture, const struct auxflow_input *input, struct id_set *ids,
		  struct auxflow_error *error);

bool raw_has_frames(enum auxflow_raw raw);

/* A source of Arm trace as @input describes it, with no CPU or trace id. */
struct etm_setup raw_source(const struct auxflow_input *input);

/* The buffer is the capture's one file, which is open already. */
bool read_raw(struct capture *capture, const struct auxflow_input *input,
	      struct auxflow_error *error);

/* Map the images into every process. */
bool add_images(struct capture *capture, const struct auxflow_input *input,
		struct auxflow_error *error);

/* Maps the code of @elf, which is code file @file. Its lowest segment is at @address, unless that
 * is 0. */
bool add_elf_maps(struct capture *capture, const struct image *elf, uint32_t file, int32_t pid,
		  uint64_t address);

/* The capture's last file is all the PT trace of @cpu or @tid. */
bool add_pt_buffer(struct capture *capture, int32_t cpu, int32_t tid, struct auxflow_error *error);
