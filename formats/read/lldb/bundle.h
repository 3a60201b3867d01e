/* lldb's trace bundle: Intel PT buffers, code and context switches, which a JSON file describes. */
#pragma once

#include "decoder/capture/capture.h"

#define BUNDLE_INDEX "trace.json"
#define BUNDLE_KEY "\"cpuInfo\""

/* Many tools write a trace.json, so this looks inside. */
bool is_bundle_index(const char *path);

bool read_bundle(struct capture *capture, const char *index, struct auxflow_error *error);

/* The raw perf records in the capture's last file, which are of @cpu. */
bool read_bundle_switches(struct capture *capture, int32_t cpu, struct auxflow_error *error);
