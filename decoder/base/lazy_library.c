#include "decoder/base/lazy_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

bool lazy_library_load(struct lazy_library *library, const char *soname,
		       const struct lazy_symbol *symbols, size_t symbol_count, void *table)
{
	if (library->tried)
		return library->handle;
	library->tried = true;
	errno = 0;
	/* These libraries keep state of their own, which unloading them would leak. */
	library->handle = dlopen(soname, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	/* dlerror() sets errno, but not for a failed mmap(). */
	library->lacked_memory =
		!library->handle && (strstr(dlerror() ?: "", "failed to map") || errno == ENOMEM);
	for (size_t i = 0; library->handle && i < symbol_count; i++) {
		void *address = dlsym(library->handle, symbols[i].name);

		memcpy((char *)table + symbols[i].offset, (const void *)&address, sizeof address);
		if (!address)
			lazy_library_close(library);
	}
	return library->handle;
}

void lazy_library_close(struct lazy_library *library)
{
	if (library->handle)
		dlclose(library->handle);
	library->handle = NULL;
}
