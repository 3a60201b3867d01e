#include "output_file.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "locked_file.h"

static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;
static struct output_file *pending;
static void (*_Atomic also_remove)(void);
static sigset_t fatal_signals;
static atomic_bool is_ending, writes_folder;

/* The lock is kept: the process is ending, and no other thread may rename a file after this. */
static void remove_pending(void)
{
	pthread_mutex_lock(&pending_lock);
	for (const struct output_file *file = pending; file; file = file->next)
		unlink(file->partial);
	if (also_remove)
		also_remove();
}

static void *await_fatal_signal(void *unused)
{
	int number;

	sigwait(&fatal_signals, &number);
	is_ending = true;
	/* The library's next write then fails, so it removes its unfinished folder and returns. */
	if (writes_folder)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0 });
	remove_pending();
	pthread_sigmask(SIG_UNBLOCK, &fatal_signals, NULL);
	raise(number);
	return unused;
}

void ignore_write_signals(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

void output_files_guard(void)
{
	static const int numbers[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				       SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	static bool is_guarded;
	pthread_t thread;

	if (is_guarded)
		return;
	is_guarded = true;
	atexit(remove_pending);
	sigemptyset(&fatal_signals);
	for (size_t i = 0; i < ARRAY_COUNT(numbers); i++) {
		struct sigaction action;

		/* What nohup has switched off stays off. */
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&fatal_signals, numbers[i]);
	}
	pthread_sigmask(SIG_BLOCK, &fatal_signals, NULL);
	if (pthread_create(&thread, NULL, await_fatal_signal, NULL) == 0)
		pthread_detach(thread);
	else
		pthread_sigmask(SIG_UNBLOCK, &fatal_signals, NULL);
}

void output_files_also_remove(void (*remove_more)(void))
{
	also_remove = remove_more;
}

static void yield_to_signal(void)
{
	while (is_ending)
		pause();
}

void output_folder_begin(void)
{
	writes_folder = true;
	yield_to_signal();
	pthread_mutex_lock(&pending_lock);
}

void output_folder_end(void)
{
	pthread_mutex_unlock(&pending_lock);
	writes_folder = false;
	yield_to_signal();
}

bool fail_to_write(struct auxflow_error *error, const char *path)
{
	int cause = errno;
	bool full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;

	return fail(error, cause == EPIPE ? AUXFLOW_ERROR_STOPPED : AUXFLOW_ERROR_WRITE,
		    "cannot write %s: %s; %s", path, strerror(cause),
		    full              ? "make room, or write somewhere else"
		    : cause == EMFILE ? "raise the limit on open files with ulimit -n"
				      : "choose another place");
}

/* Gives a locked and empty file at @path, or -1. */
static int take_partial(const char *path)
{
	for (;;) {
		struct stat status;
		int fd = try_open_locked(path, &status);

		if (fd < 0 || (S_ISREG(status.st_mode) && status.st_size == 0))
			return fd;
		/* A killed run left it. */
		bool stuck = unlink(path) != 0;

		close(fd);
		if (stuck)
			return -1;
	}
}

/* One step under the lock, so that a signal never finds the file made but not yet listed. */
static int take_and_list(struct output_file *file, char *partial)
{
	pthread_mutex_lock(&pending_lock);
	int fd = take_partial(partial);

	if (fd >= 0) {
		file->partial = partial;
		file->next = pending;
		pending = file;
	}
	pthread_mutex_unlock(&pending_lock);
	return fd;
}

static char *partial_by_id(const char *path, uint64_t id)
{
	return format_string("%.*s.%016" PRIx64 ".partial", (int)(base_name(path) - path), path,
			     id);
}

static char *partial_by_name(const char *path)
{
	const char *name = base_name(path);

	/* The name is cut so that it stays within NAME_MAX. */
	return format_string("%.*s.%.240s.partial", (int)(name - path), path, name);
}

/* Frees @partial. */
static void remove_if_unused(char *partial)
{
	struct stat status;
	int fd = access(partial, F_OK) == 0 ? try_open_locked(partial, &status) : -1;

	if (fd >= 0) {
		unlink(partial);
		close(fd);
	}
	free(partial);
}

void output_file_clean_beside(const char *path, uint64_t id)
{
	remove_if_unused(partial_by_name(path));
	remove_if_unused(partial_by_id(path, id));
}

static void open_partial(struct output_file *file, const struct stat *replaced, uint64_t id)
{
	char *partial = partial_by_name(file->path);
	int fd;

	while ((fd = take_and_list(file, partial)) < 0 && errno == EWOULDBLOCK) {
		if (id) {
			free(partial);
			partial = partial_by_id(file->path, id);
			id = 0;
		} else {
			await_unlocked(partial);
		}
	}
	if (fd < 0) {
		free(partial);
		return;
	}
	if (replaced)
		fchmod(fd, replaced->st_mode & ACCESSPERMS);
	file->stream = checked(fdopen(fd, "w"));
}

static bool is_standard_output(const struct stat *target)
{
	struct stat standard;

	return fstat(STDOUT_FILENO, &standard) == 0 && same_file(target, &standard);
}

bool output_file_open(struct output_file *file, const char *path, struct auxflow_error *error)
{
	return output_file_open_beside(file, path, 0, error);
}

bool output_file_open_beside(struct output_file *file, const char *path, uint64_t id,
			     struct auxflow_error *error)
{
	struct stat target;
	bool exists = path && stat(path, &target) == 0;

	*file = (struct output_file){ 0 };
	if (!path || strcmp(path, "-") == 0 || (exists && is_standard_output(&target))) {
		file->stream = stdout;
		file->path = checked(strdup("standard output"));
	} else if (exists && !S_ISREG(target.st_mode)) {
		file->path = checked(strdup(path));
		file->stream = fopen(path, "we");
	} else {
		/* A symbolic link stays, and its target is replaced. */
		file->path = exists ? realpath(path, NULL) : checked(strdup(path));
		if (file->path)
			open_partial(file, exists ? &target : NULL, id);
	}
	if (file->stream)
		return true;
	int cause = errno;

	fail_to_write(error, path);
	free(file->path);
	errno = cause;
	return false;
}

void output_file_redirect(struct output_file *file, const char *path)
{
	free(file->path);
	file->path = checked(strdup(path));
}

/* NFS reports a full disk at close(). Closing a copy asks, and keeps the lock. */
bool confirm_writes(int fd)
{
	int copy = dup(fd);

	return (copy < 0 ? fdatasync(fd) : close(copy)) == 0;
}

/* Rename or remove the partial file. False, with errno set, if it was to be kept and is not. */
static bool settle_partial(struct output_file *file, bool keep)
{
	pthread_mutex_lock(&pending_lock);
	struct output_file **link = &pending;

	while (*link != file)
		link = &(*link)->next;
	*link = file->next;
	bool kept = keep && rename(file->partial, file->path) == 0;
	int cause = errno;

	if (!kept)
		unlink(file->partial);
	pthread_mutex_unlock(&pending_lock);
	errno = cause;
	return kept;
}

static void release(struct output_file *file)
{
	if (file->stream != stdout)
		fclose(file->stream);
	free(file->partial);
	free(file->path);
}

bool output_file_commit(struct output_file *file, struct auxflow_error *error)
{
	bool written = fflush(file->stream) == 0 && !ferror(file->stream);

	if (file->partial)
		written = settle_partial(file, written && confirm_writes(fileno(file->stream)));
	if (!written)
		fail_to_write(error, file->path);
	release(file);
	return written;
}

void output_file_discard(struct output_file *file)
{
	if (file->partial)
		settle_partial(file, false);
	release(file);
}

enum exit_code report_output_error(const struct auxflow_error *error, const char *path)
{
	if (error->status != AUXFLOW_ERROR_WRITE || !path)
		return report_error(error);
	message("%s: %s", path, error->message);
	return EXIT_FAILED;
}

enum exit_code finish_printing(void)
{
	struct auxflow_error error;

	if (fflush(stdout) == 0)
		return EXIT_DONE;
	fail_to_write(&error, "standard output");
	return report_error(&error);
}
