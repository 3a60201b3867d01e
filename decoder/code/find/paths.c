#include "decoder/code/find/paths.h"

#include <stdarg.h>

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text hex = { "" };

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

bool path_format(char path[PATH_MAX], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(path, PATH_MAX, format, arguments);

	va_end(arguments);
	return length >= 0 && length < PATH_MAX;
}

bool path_under(char path[PATH_MAX], const char *folder, const char *name)
{
	size_t root = strlen(folder), length;

	if (root >= PATH_MAX)
		return false;
	while (root && folder[root - 1] == '/')
		root--;

	char *end = mempcpy(path, folder, root);

	for (; *name; name += length + (name[length] == '/')) {
		length = strcspn(name, "/");
		if (length == 2 && !memcmp(name, "..", 2)) {
			while (end > path + root && *--end != '/')
				;
		} else if (length > 1 || (length && *name != '.')) {
			if (length + 2 > (size_t)(path + PATH_MAX - end))
				return false;
			*end++ = '/';
			end = mempcpy(end, name, length);
		}
	}
	*end = '\0';
	return true;
}

bool path_by_build_id(char path[PATH_MAX], const char *root, const struct build_id *id,
		      const char *ending)
{
	struct build_id_text hex = build_id_text(id);

	return id->size > 1 &&
	       path_format(path, "%s/.build-id/%.2s/%s%s", root, hex.text, hex.text + 2, ending);
}

bool path_of_folder(char path[PATH_MAX], const char *file)
{
	const char *slash = strrchr(file, '/');

	if (!slash)
		return path_format(path, ".");
	return path_format(path, "%.*s", (int)MAX(slash - file, 1), file);
}
