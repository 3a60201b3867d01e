/* `export --binary all`: a folder with a profile for each binary. */
#pragma once

#include "session.h"

bool wants_each_binary(const struct arguments *arguments);

/* Take -o as the folder. False after a message. */
bool prepare_for_each(struct arguments *arguments);

enum exit_code export_each_binary(struct session *session);
