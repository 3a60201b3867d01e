#include "progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "util.h"

#define FIRST_DRAW_SECONDS 0.5
#define REDRAW_SECONDS 0.1
#define ERASE_LINE "\r\033[K"

/* Guarded by standard error's own lock, which messages take too. */
static struct {
	bool wanted, drawn;
	double start, next_draw;
} bar;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A pipe counts, since its reader (less, grep) usually writes to the terminal. */
static bool may_reach_terminal(int fd)
{
	struct stat status;

	return isatty(fd) || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode));
}

bool progress_start(int output_fd)
{
	bar.wanted = isatty(STDERR_FILENO) && !may_reach_terminal(output_fd);
	bar.start = now();
	bar.next_draw = bar.start + FIRST_DRAW_SECONDS;
	return bar.wanted;
}

static int terminal_columns(void)
{
	struct winsize size;

	return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static void draw(double share, double elapsed, const char *note)
{
	static const char full[] = "==============================";
	const int width = sizeof full - 1;
	char line[160], left[32] = "";

	if (share > 0) {
		unsigned long seconds = (unsigned long)(elapsed / share - elapsed) + 1;

		snprintf(left, sizeof left, "  %lu:%02lu left", seconds / 60, seconds % 60);
	}
	snprintf(line, sizeof line, "[%-*.*s] %3d%%%s  %s", width, (int)(share * width), full,
		 (int)(share * 100), left, note);
	/* A line that wraps could not be erased. */
	fprintf(stderr, ERASE_LINE "%.*s", terminal_columns() - 1, line);
	bar.drawn = true;
}

void progress_show(uint64_t done, uint64_t total, const char *note)
{
	if (!bar.wanted)
		return;
	double time = now();

	flockfile(stderr);
	if (time >= bar.next_draw) {
		bar.next_draw = time + REDRAW_SECONDS;
		draw(done < total ? percent(done, total) / 100 : 1, time - bar.start, note);
	}
	funlockfile(stderr);
}

void progress_erase(void)
{
	flockfile(stderr);
	if (bar.drawn)
		fputs(ERASE_LINE, stderr);
	bar.drawn = false;
	funlockfile(stderr);
}
