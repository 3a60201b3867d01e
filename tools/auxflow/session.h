/* What all commands on one capture share: opening it and the output, and ending both. */
#pragma once

#include "command.h"
#include "output_file.h"

struct session {
	const struct arguments *arguments;
	const char *path;
	struct auxflow_capture *capture, *other_capture;
	struct auxflow_options options;
	struct output_file output;
	bool output_ended;
	size_t warnings_told, other_warnings_told;
	struct auxflow_error error;
};

/* Open everything, do the command's work and close. The output is dropped unless finished. */
enum exit_code run_session(const struct arguments *arguments);

/* Put the output in place. Gives @code, or EXIT_FAILED after a message. */
enum exit_code session_finish(struct session *session, enum exit_code code);

/* Report the error of a library call that wrote to the output. */
enum exit_code session_fail(const struct session *session);

/* End a call that wrote the flow and gave @summary, or NULL: report its loss, and free it. */
enum exit_code session_finish_flow(struct session *session, struct auxflow_summary *summary);

/* Write the capture as the arguments' `output` says, and finish. */
enum exit_code session_export(struct session *session);

/* Count the capture into a new @tally, which is ended. Destroy that also if this gives NULL. */
struct auxflow_summary *session_tally(struct session *session, struct auxflow_tally **tally);

/* Of a capture and a function, which `FUNCTION -i CAPTURE` gives in the other order. */
void put_capture_first(struct strings *operands);

/* Whether the capture at @path goes with the options and the output. */
bool check_paths(const struct arguments *arguments, const char *path, struct auxflow_error *error);

/* Have `options` drive a progress bar. @streams: the output is written while decoding. */
void session_show_progress(struct session *session, bool streams);

/* A store that searches as the options say. */
struct auxflow_code *create_code(const struct arguments *arguments, struct auxflow_error *error);
