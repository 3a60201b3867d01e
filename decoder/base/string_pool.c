#include "decoder/base/string_pool.h"

#include <stdio.h>

const char *pool_text(struct string_pool *pool, const char *text, size_t size)
{
	size = strnlen(text, size);

	uint64_t key = hash_bytes(text, size);

	for (char **known; (known = vec_find(&pool->strings, &pool->index, key)); key++)
		if (!strncmp(*known, text, size) && !(*known)[size])
			return *known;

	char *copy = strndup(text, size);

	if (copy && vec_add(&pool->strings, &pool->index, key, copy))
		return copy;
	free(copy);
	pool->out_of_memory = true;
	return NULL;
}

const char *pool_string(struct string_pool *pool, const char *text)
{
	return text ? pool_text(pool, text, strlen(text)) ?: "" : NULL;
}

const char *pool_path(struct string_pool *pool, const char *folder, const char *file)
{
	char *path;

	if (!folder || !file)
		return pool_string(pool, file);
	if (asprintf(&path, "%s/%s", folder, file) < 0) {
		pool->out_of_memory = true;
		return "";
	}

	const char *pooled = pool_string(pool, path);

	free(path);
	return pooled;
}

const char *pool_lasting_path(struct string_pool *pool, const char *folder, const char *file)
{
	const char **copy = vec_of_pair(&pool->copies, &pool->copy_index, (uintptr_t)folder,
					(uintptr_t)file, pool_path(pool, folder, file));

	pool->out_of_memory |= !copy;
	return copy ? *copy : file ? "" : NULL;
}

void pool_forget_lasting(struct string_pool *pool)
{
	vec_free(&pool->copies);
	pair_index_free(&pool->copy_index);
}

void string_pool_deinit(struct string_pool *pool)
{
	pool_forget_lasting(pool);
	vec_foreach (text, &pool->strings)
		free(*text);
	vec_free(&pool->strings);
	index_map_free(&pool->index);
}
