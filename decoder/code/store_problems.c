#include "decoder/code/store_problems.h"

#include <errno.h>

bool store_is_sound(const struct auxflow_code *store, const struct dso *dsos, size_t count,
		    struct auxflow_error *error)
{
	if (store->out_of_descriptors)
		return fail(
			error, AUXFLOW_ERROR_READ,
			"cannot read the code: %s; raise the limit on open files with ulimit -n",
			strerror(EMFILE));
	if (store->out_of_memory)
		return fail_memory(error);
	for (const struct dso *dso = dsos; count--; dso++)
		if (dso->searched &&
		    (!image_check(dso->image, error) || !image_check(dso->names, error)))
			return false;
	return true;
}

const char *store_warning(struct auxflow_code *store, const struct dso *dsos, size_t count,
			  size_t index)
{
	pthread_mutex_lock(&store->lock);

	const char *warning =
		index < store->warnings.strings.count ? store->warnings.strings.items[index] : NULL;

	index -= store->warnings.strings.count;
	for (const struct dso *dso = dsos; !warning && count--; dso++)
		if (dso->image && dso->image->debug_problem && !index--)
			warning = dso->image->debug_problem;
	pthread_mutex_unlock(&store->lock);
	return warning;
}

/* Whether @cause says nothing about the file. Then no search from now on can be trusted. */
static bool note_shortage(struct auxflow_code *store, int cause)
{
	if (cause == EMFILE || cause == ENFILE)
		store->out_of_descriptors = true;
	return !store_check(store, cause != ENOMEM && cause != EMFILE && cause != ENFILE);
}

bool store_load_library(struct auxflow_code *store, struct lazy_library *library,
			const char *soname, const struct lazy_symbol *symbols, size_t symbol_count,
			void *table, const char *loss)
{
	bool is_first_try = !library->tried;
	char *warning;

	if (lazy_library_load(library, soname, symbols, symbol_count, table))
		return true;
	if (!is_first_try || note_shortage(store, library->shortage) ||
	    !store_check(store,
			 asprintf(&warning, "%s, so %s; install it", library->problem, loss) >= 0))
		return false;
	/* The pool has it once, however many files want the library. */
	store_check(store, pool_text(&store->warnings, warning, SIZE_MAX));
	free(warning);
	return false;
}

void store_begin_search(struct auxflow_code *store, const struct dso *dso_or_null)
{
	const struct dso *dso = dso_or_null;

	store->unreadable.cause = 0;
	store->unreadable.wanted = !dso             ? NULL
				   : dso->in_kernel ? "kcore"
						    : basename(dso->file->name);
}

void store_note_unreadable(struct auxflow_code *store, const char *path, bool exists)
{
	struct unreadable *noted = &store->unreadable;
	int cause = errno;
	/* Most paths in a closed folder are mere guesses. */
	bool tells =
		exists ? cause != 0 && cause != ENOENT
		       : cause == EACCES && noted->wanted && !strcmp(basename(path), noted->wanted);

	if (note_shortage(store, cause) || !tells || (noted->cause && noted->exists >= exists))
		return;
	noted->cause = cause;
	noted->exists = exists;
	snprintf(noted->path, sizeof noted->path, "%s", path);
}

static const char *reason_of(const struct unreadable *noted)
{
	if (!noted->exists)
		return "cannot be read: permission denied by a folder above it; get access to that";
	switch (noted->cause) {
	case EACCES:
	case EPERM:
		return "cannot be read: permission denied; get read access to it";
	case ENODATA:
		return "cannot be read: it changed meanwhile; wait until it is complete";
	case EFBIG:
		return "cannot be read: it is too large; if it is in /proc, name a copy";
	default:
		return "cannot be read: check the file and the disk that it is on";
	}
}

/* The temporary folder means nothing to the user. */
static void name_by_archive(struct auxflow_code *store, struct dso *dso,
			    const struct unpacked_archive *unpacked)
{
	const char *member = unpacked_member(unpacked, dso->path);
	char *path;

	if (member && store_check(store, asprintf(&path, "%s%s", unpacked->archive, member) >= 0)) {
		free(dso->path);
		dso->path = path;
	}
}

static void blame_unreadable(struct auxflow_code *store, struct dso *dso)
{
	struct unreadable *noted = &store->unreadable;
	bool explains = noted->cause && !dso->image && (noted->exists || !dso->path);
	char *path = explains ? strdup(noted->path) : NULL;

	noted->wanted = NULL;
	if (!explains || !store_check(store, path))
		return;
	free(dso->path);
	dso->path = path;
	dso->state = AUXFLOW_FILE_UNREADABLE;
	dso->reason = reason_of(noted);
}

void store_end_search(struct auxflow_code *store, struct dso *dso)
{
	blame_unreadable(store, dso);
	name_by_archive(store, dso, &dso->capture->unpacked);
	vec_foreach (archive, &store->archives)
		name_by_archive(store, dso, archive);
}

void store_end_debug_search(struct auxflow_code *store, struct image *image)
{
	const struct unreadable *noted = &store->unreadable;
	char *problem;

	if (noted->cause && !image->debug &&
	    store_check(store, asprintf(&problem, "the debug file %s %s", noted->path,
					reason_of(noted)) >= 0))
		image->debug_problem = problem;
}
