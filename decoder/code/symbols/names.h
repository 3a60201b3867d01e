/* From the name that a file has for a function to those that people know. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline bool name_is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Where a suffix such as ".cold" begins, if it names a part that was split off. Else NULL. */
const char *name_part_suffix(const char *name);

/* A copy to free. It keeps a part's suffix, and what follows an @. */
char *name_demangle(const char *name, bool with_parameters);

/* Copy @name with "<...>" for the template arguments nested @depth deep. @out needs twice its
 * length and 4. */
void name_cut_templates(char *out, const char *name, unsigned depth);

/* A copy to free, with as many levels of template arguments as fit in a line. */
char *name_shorten(const char *name);
