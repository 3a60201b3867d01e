#include "formats/write/profile/choice.h"

bool list_binaries(const struct export *export, const struct counts *counts, source_list *dsos)
{
	const struct history *history = &export->capture->history;
	struct index_map unlisted = { 0 };
	uint32_t region = 0;
	bool listed = true;

	vec_foreach (counted, &counts->nodes) {
		if (counted->node->region != region) {
			region = counted->node->region;
			listed &= index_map_put(
				&unlisted, (uintptr_t)export_graph(export)->regions[region].image,
				1);
		}
	}
	vec_foreach (sample, &counts->samples)
		if (sample->code.region)
			listed &=
				index_map_put(&unlisted, (uintptr_t)sample->code.region->image, 1);
	for (size_t i = 0; listed && i < history->dso_count; i++) {
		const struct dso *dso = &history->dsos[i];
		const struct image *image = dso->searched ? dso->image : NULL;

		if (image && image->segments.count &&
		    index_map_get(&unlisted, (uintptr_t)image) == 1)
			listed = vec_push(dsos, dso) &&
				 index_map_put(&unlisted, (uintptr_t)image, 0);
	}
	index_map_free(&unlisted);
	return listed;
}

static bool is_program(const struct dso *dso)
{
	const char *name = dso->file->name, *suffix = strstr(basename(name), ".so");

	return !dso->in_kernel && name[0] != '[' && !(suffix && (!suffix[3] || suffix[3] == '.'));
}

/* If @name is a @file with a build id, that decides: a rebuilt binary must get no profile. */
static bool is_named(const struct dso *dso, const char *name, const struct image *file)
{
	const struct build_id *id = &dso->image->build_id;

	if (file && file->build_id.size)
		return !memcmp(&file->build_id, id, sizeof *id);
	return file == dso->image || !strcmp(dso->file->name, name) ||
	       !strcmp(basename(dso->file->name), name);
}

/* With --symfs, recorded paths are another machine's, whatever this one has in their place. */
static bool is_foreign_path(const struct history *history, const char *name)
{
	for (size_t i = 0; history->store->symfs.count && i < history->dso_count; i++)
		if (name[0] == '/' && !strcmp(history->dsos[i].file->name, name))
			return true;
	return false;
}

static void fail_to_choose(const struct export *export, const source_list *dsos, size_t matches,
			   struct auxflow_error *error)
{
	const char *name = export->output->binary, *capture = export->capture->recorded.name;
	const size_t room = sizeof error->message - sizeof " ...";

	if (!name)
		error_set(error, AUXFLOW_ERROR_OPTION,
			  "%.300s: a profile is for one binary; name one of these with --binary:",
			  capture);
	else
		error_set(
			error, AUXFLOW_ERROR_OPTION,
			"%.300s: --binary %.200s: %s of that name or build ran; name one of these:",
			capture, name, matches ? "more than one binary" : "no binary");

	char *end = strchr(error->message, '\0');

	/* Libraries can fill the message, so programs come first. */
	for (int programs = 1; programs >= 0; programs--) {
		vec_foreach (dso, dsos) {
			if (is_program(*dso) != programs)
				continue;
			if ((size_t)(end - error->message) + 1 + strlen((*dso)->file->name) >
			    room) {
				stpcpy(end, " ...");
				return;
			}
			end = stpcpy(stpcpy(end, " "), (*dso)->file->name);
		}
	}
}

/* A file that was asked for, or else a program, that the flow ran into and that was refused. */
static const struct dso *find_refused(const struct history *history, const char *name)
{
	for (const struct dso *dso = history->dsos; dso < history->dsos + history->dso_count; dso++)
		if (dso->searched && !dso->image && dso->path && dso->reason &&
		    dso->state != AUXFLOW_FILE_MISSING &&
		    (name ? !strcmp(dso->file->name, name) ||
				     !strcmp(basename(dso->file->name), basename(name))
			  : dso->file->kind == CODE_FILE && is_program(dso)))
			return dso;
	return NULL;
}

const struct dso *choose_binary(const struct export *export, const struct counts *counts,
				struct auxflow_error *error)
{
	struct auxflow_code *store = export->capture->history.store;
	const char *name = export->output->binary;
	const struct dso *chosen = NULL;
	source_list dsos = { 0 };
	size_t matches = 0;
	bool may_be_file = name && !is_foreign_path(&export->capture->history, name);

	pthread_mutex_lock(&store->lock);
	const struct image *file = may_be_file ? store_open(store, name) : NULL;

	pthread_mutex_unlock(&store->lock);

	bool listed = list_binaries(export, counts, &dsos) || fail_memory(error);

	vec_foreach (dso, &dsos) {
		if (name ? is_named(*dso, name, file) : dsos.count == 1 || is_program(*dso)) {
			chosen = *dso;
			matches++;
		}
	}
	/* A library that is all that is left is not what a profile was wanted for. */
	const struct dso *refused = !matches || (!name && matches == 1 && !is_program(chosen))
					    ? find_refused(&export->capture->history, name)
					    : NULL;

	matches = refused ? 0 : matches;
	if (listed && refused)
		error_set(error, AUXFLOW_ERROR_READ,
			  "%s: %s %s; name a folder that has the file that ran with --symfs",
			  export->capture->recorded.name, refused->path, refused->reason);
	else if (listed && !dsos.count)
		error_set(error, AUXFLOW_ERROR_UNSUPPORTED,
			  "%s: no code of an ELF file ran, and this format is for one",
			  export->capture->recorded.name);
	else if (listed && matches != 1)
		fail_to_choose(export, &dsos, matches, error);
	vec_free(&dsos);
	return listed && matches == 1 ? chosen : NULL;
}
