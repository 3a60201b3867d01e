#include "formats/write/stacks/runtime.h"

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0)
		prefixes++;
	return *prefixes;
}

/* By name, since a static program has them in its own file. Variants have a suffix. */
static bool is_service(const char *name)
{
	static const char *const families[] = {
		"pthread_",       "_Unwind_",         "_dl_",
		"__lll_",         "__aarch64_",       "__cxa_guard_",
		"__tls_get_addr", "runtime.",         "runtime/",
		"sync.(*",        "std::sys::sync::", "std::sys::unix::locks::",
		"operator new",   "operator delete",  NULL
	};
	static const char *const routines[] = {
		"malloc",        "calloc",         "realloc", "free",      "cfree",     "memalign",
		"aligned_alloc", "posix_memalign", "bcmp",    "memchr",    "memcmp",    "memcpy",
		"memmove",       "mempcpy",        "memrchr", "memset",    "rawmemchr", "stpcpy",
		"strcasecmp",    "strcat",         "strchr",  "strchrnul", "strcmp",    "strcpy",
		"strlen",        "strncasecmp",    "strncmp", "strncpy",   "strnlen",   "strrchr",
		"strstr"
	};
	const char *bare = name + strspn(name, "_");

	if (starts_with_any(name, families) || !strncmp(bare, "pthread_", 8))
		return true;
	bare += bare > name && !strncmp(bare, "libc_", 5) ? 5 : 0;
	for (size_t i = 0; i < ARRAY_COUNT(routines); i++) {
		size_t length = strlen(routines[i]);

		if (!strncmp(bare, routines[i], length) &&
		    (!bare[length] || bare[length] == '@' || (bare[length] == '_' && bare > name)))
			return true;
	}
	return false;
}

enum layer layer_of(const struct function *function)
{
	static const char *const loaders[] = { "ld-linux", "ld-2.", "ld.so", "[vdso", NULL };
	static const char *const libraries[] = { "libc.so",    "libc-2.",   "ld-musl",
						 "libpthread", "libgcc_s.", NULL };
	const char *path = function->dso ? function->dso->file->name : "";
	const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;

	if (starts_with_any(file, loaders) || !strcmp(file, "linker") || !strcmp(file, "linker64"))
		return LAYER_LOADER;
	if (function->role != ROLE_STUB && !function->in_kernel && is_service(function->name))
		return LAYER_SERVICE;
	return starts_with_any(file, libraries) ? LAYER_C_LIBRARY : LAYER_PROGRAM;
}
