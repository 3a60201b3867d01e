/* Finding the captures in a folder, at any depth. */
#pragma once

#include <stdbool.h>

/* Whether @path is a folder that is not itself a capture. */
bool is_folder_of_captures(const char *path);

/* Call @visit for each capture below @folder, and for each other file. */
void search_for_captures(const char *folder,
			 void (*visit)(void *context, const char *path, bool is_capture),
			 void *context);
