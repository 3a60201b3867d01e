#include "decoder/base/lazy_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static void note_failure(struct lazy_library *library, const char *soname)
{
	const char *text = dlerror() ?: "";

	/* dlerror() sets errno, but not for a failed mmap(). */
	if (errno == ENOMEM || strstr(text, "failed to map"))
		library->shortage = ENOMEM;
	else if (errno == EMFILE || errno == ENFILE)
		library->shortage = EMFILE;
	snprintf(library->problem, sizeof library->problem, "%s cannot be loaded (%.190s)", soname,
		 text);
	lazy_library_close(library);
}

bool lazy_library_load(struct lazy_library *library, const char *soname,
		       const struct lazy_symbol *symbols, size_t symbol_count, void *table)
{
	if (library->tried)
		return library->handle;
	library->tried = true;
	errno = 0;
	/* These libraries keep state of their own, which unloading them would leak. */
	library->handle = dlopen(soname, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	if (!library->handle)
		note_failure(library, soname);
	for (size_t i = 0; library->handle && i < symbol_count; i++) {
		void *address = dlsym(library->handle, symbols[i].name);

		memcpy((char *)table + symbols[i].offset, (const void *)&address, sizeof address);
		if (!address)
			note_failure(library, soname);
	}
	return library->handle;
}

void lazy_library_close(struct lazy_library *library)
{
	if (library->handle)
		dlclose(library->handle);
	library->handle = NULL;
}
