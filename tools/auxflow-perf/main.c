/* Stands where a tool expects perf: answers `script` on trace, and leaves the rest to perf. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"

/* "PID:N": this process has been through the first N folders of PATH, as a copy of this program. */
#define TRIED_VARIABLE "AUXFLOW_PERF_TRIED"

enum {
	EXIT_NOT_FOUND = 127
};

static const char *input_of(char **words)
{
	const char *input = "perf.data";

	for (; *words && strcmp(*words, "--") != 0; words++) {
		if ((!strcmp(*words, "-i") || !strcmp(*words, "--input")) && words[1])
			input = *++words;
		else if (!strncmp(*words, "--input=", strlen("--input=")))
			input = *words + strlen("--input=");
		else if (!strncmp(*words, "-i", strlen("-i")))
			input = *words + strlen("-i");
	}
	return input;
}

/* What was read from a pipe could not be handed on, so a pipe is perf's. */
static bool holds_trace(const char *path)
{
	struct auxflow_error error;
	struct stat status;

	if (!strcmp(path, "-") || stat(path, &status) != 0 ||
	    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) || auxflow_is_archive(path))
		return false;

	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_capture *capture = code ? auxflow_open(path, code, &error) : NULL;
	bool holds = capture && auxflow_script_takes(capture);

	auxflow_close(capture);
	auxflow_code_release(code);
	return holds;
}

static bool is_ours(int argc, char **argv)
{
	static const char *const about_perf[] = {
		"record", "report", "-l", "--list", "-h", "--help"
	};

	if (argc < 2 || strcmp(argv[1], "script") != 0)
		return false;
	for (size_t i = 0; argc > 2 && i < ARRAY_COUNT(about_perf); i++)
		if (!strcmp(argv[2], about_perf[i]))
			return false;
	return holds_trace(input_of(argv + 2));
}

static unsigned long folders_tried(void)
{
	const char *tried = getenv(TRIED_VARIABLE);
	char *end;

	if (!tried || strtol(tried, &end, 10) != getpid() || *end != ':')
		return 0;
	return strtoul(end + 1, NULL, 10);
}

static bool is_this_program(const char *path)
{
	struct stat self, other;

	return stat("/proc/self/exe", &self) == 0 && stat(path, &other) == 0 &&
	       same_file(&self, &other);
}

/* Returns only if it cannot. */
static void become_perf(char **argv)
{
	const char *variable = getenv("PATH");
	char *list = checked(strdup(variable ? variable : "/usr/local/bin:/usr/bin:/bin"));
	char *rest = list;
	unsigned long tried = folders_tried(), number = 0;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		char *path = format_string("%s/perf", *folder ? folder : ".");
		char *mark = format_string("%d:%lu", getpid(), ++number);

		if (number > tried && !is_this_program(path) &&
		    setenv(TRIED_VARIABLE, mark, 1) == 0) {
			argv[0] = path;
			execv(path, argv);
			if (errno != ENOENT && errno != ENOTDIR)
				message("warning: cannot run %s: %s", path, strerror(errno));
		}
		free(mark);
		free(path);
	}
	free(list);
}

/* A refusal, with EXIT_USAGE, comes before any output. @argv stays as it is. */
static enum exit_code try_script(int argc, char **argv)
{
	char **copy = checked(calloc((size_t)argc + 1, sizeof *copy));
	void (*on_pipe)(int) = signal(SIGPIPE, SIG_IGN), (*on_size)(int) = signal(SIGXFSZ, SIG_IGN);

	for (int i = 0; i < argc; i++)
		copy[i] = checked(strdup(argv[i]));
	enum exit_code code = run_command(&script_command, argc, copy);

	for (int i = 0; i < argc; i++)
		free(copy[i]);
	free((void *)copy);
	if (code == EXIT_USAGE) {
		signal(SIGPIPE, on_pipe);
		signal(SIGXFSZ, on_size);
	}
	return code;
}

int main(int argc, char **argv)
{
	if (argc == 0)
		return EXIT_USAGE;
	bool is_tried = is_ours(argc, argv);

	/* Why script refuses something matters only if there is no perf to take it. */
	hold_messages();
	if (is_tried) {
		enum exit_code code = try_script(argc - 1, argv + 1);

		if (code != EXIT_USAGE) {
			release_messages();
			return (int)code;
		}
	}
	become_perf(argv);
	message("this needs the real perf, and PATH has none; install it, or add its folder");
	release_messages();
	return is_tried ? EXIT_USAGE : EXIT_NOT_FOUND;
}
