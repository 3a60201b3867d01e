#include "formats/profile/choice.h"

bool list_binaries(const struct export *export, const struct census *census, source_list *sources)
{
	const struct history *history = &export->capture->history;
	struct index_map unlisted = { 0 };
	uint32_t region = 0;
	bool listed = true;

	vec_foreach (counted, &census->nodes) {
		if (counted->node->region != region) {
			region = counted->node->region;
			listed &= index_map_put(
				&unlisted, (uintptr_t)export_graph(export)->regions[region].image,
				1);
		}
	}
	for (size_t i = 0; listed && i < history->source_count; i++) {
		const struct code_source *source = &history->sources[i];
		const struct image *image = source->searched ? source->image : NULL;

		if (image && image->segments.count &&
		    index_map_get(&unlisted, (uintptr_t)image) == 1)
			listed = vec_push(sources, source) &&
				 index_map_put(&unlisted, (uintptr_t)image, 0);
	}
	index_map_free(&unlisted);
	return listed;
}

static bool is_program(const struct code_source *source)
{
	const char *name = source->file->name, *suffix = strstr(basename(name), ".so");

	return !source->in_kernel && name[0] != '[' &&
	       !(suffix && (!suffix[3] || suffix[3] == '.'));
}

/* If @name is a @file with a build id, that decides: a rebuilt binary must get no profile. */
static bool is_named(const struct code_source *source, const char *name, const struct image *file)
{
	const struct build_id *id = &source->image->build_id;

	if (file && file->build_id.size)
		return !memcmp(&file->build_id, id, sizeof *id);
	return file == source->image || !strcmp(source->file->name, name) ||
	       !strcmp(basename(source->file->name), name);
}

/* With --symfs, recorded paths are another machine's, whatever this one has in their place. */
static bool is_foreign_path(const struct history *history, const char *name)
{
	for (size_t i = 0; history->store->symfs.count && i < history->source_count; i++)
		if (name[0] == '/' && !strcmp(history->sources[i].file->name, name))
			return true;
	return false;
}

static void fail_to_choose(const struct export *export, const source_list *sources, size_t matches,
			   struct auxflow_error *error)
{
	const char *name = export->output->binary, *capture = export->capture->recorded.name;

	if (!name)
		error_set(error, AUXFLOW_ERROR_OPTION, "%s: choose with --binary among:", capture);
	else
		error_set(error, AUXFLOW_ERROR_OPTION,
			  "%s: %s '%.200s' ran; choose among:", capture,
			  matches ? "more than one" : "no such name or build as", name);
	vec_foreach (source, sources) {
		size_t length = strlen(error->message);

		snprintf(error->message + length, sizeof error->message - length, " %s",
			 (*source)->file->name);
	}
}

const struct code_source *choose_binary(const struct export *export, const struct census *census,
					struct auxflow_error *error)
{
	struct auxflow_code *store = export->capture->history.store;
	const char *name = export->output->binary;
	const struct code_source *chosen = NULL;
	source_list sources = { 0 };
	size_t matches = 0;
	bool may_be_file = name && !is_foreign_path(&export->capture->history, name);

	pthread_mutex_lock(&store->lock);
	const struct image *file = may_be_file ? store_open(store, name) : NULL;

	pthread_mutex_unlock(&store->lock);

	bool listed = list_binaries(export, census, &sources) || fail_memory(error);

	vec_foreach (source, &sources) {
		if (name ? is_named(*source, name, file)
			 : sources.count == 1 || is_program(*source)) {
			chosen = *source;
			matches++;
		}
	}
	if (listed && !sources.count)
		error_set(error, AUXFLOW_ERROR_UNSUPPORTED,
			  "%s: no code of an ELF file ran, and this format is for one",
			  export->capture->recorded.name);
	else if (listed && matches != 1)
		fail_to_choose(export, &sources, matches, error);
	vec_free(&sources);
	return listed && matches == 1 ? chosen : NULL;
}
