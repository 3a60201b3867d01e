/* The library removes what it unpacks, but not if a signal ends the program. This does. */
#pragma once

#include "command.h"

/* If @path may have to be unpacked, make TMPDIR a folder of our own. Call it before any work. */
void temporary_folder_guard(const char *path);
