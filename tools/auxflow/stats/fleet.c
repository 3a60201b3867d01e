/* `stats` of several captures. One that fails is told and left out, and the rest are added up. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture_search.h"
#include "outcome.h"
#include "progress.h"
#include "session.h"
#include "shared_code.h"
#include "stats.h"
#include "temporary_folder.h"

bool is_fleet_folder(const char *path)
{
	char *capture = format_string("%s/perf.data", path);
	bool is_fleet = is_folder_of_captures(path) && access(capture, F_OK) != 0;

	free(capture);
	return is_fleet;
}

static void add_member(struct fleet *fleet, const char *path, bool was_named)
{
	struct fleet_member member = { .path = checked(strdup(path)), .was_named = was_named };

	if (stat(path, &member.status) != 0)
		member.status.st_ino = 0;
	append(fleet->members, fleet->count, member);
}

static void add_found(void *fleet, const char *path, bool is_capture)
{
	if (is_capture)
		add_member(fleet, path, false);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct fleet_member *)a)->path,
		      ((const struct fleet_member *)b)->path);
}

static int compare_files(const void *a, const void *b)
{
	const struct fleet_member *first = a, *second = b;

	return COMPARE(first->status.st_dev, second->status.st_dev) ?: COMPARE(first->status.st_ino, second->status.st_ino) ?: COMPARE(second->was_named, first->was_named) ?: compare_paths(a, b);
}

/* A link such as `latest` would count its capture twice. */
static void drop_found_again(struct fleet *fleet)
{
	size_t kept = 0;

	if (!fleet->members)
		return;
	qsort(fleet->members, fleet->count, sizeof *fleet->members, compare_files);
	for (size_t i = 0; i < fleet->count; i++) {
		struct fleet_member *member = &fleet->members[i];

		if (kept && !member->was_named && member->status.st_ino &&
		    same_file(&member->status, &fleet->members[kept - 1].status))
			free(member->path);
		else
			fleet->members[kept++] = *member;
	}
	fleet->count = kept;
	qsort(fleet->members, fleet->count, sizeof *fleet->members, compare_paths);
}

static bool find_members(struct fleet *fleet, const struct arguments *arguments,
			 struct auxflow_error *error)
{
	for (size_t i = 0; i < arguments->operands.count; i++) {
		const char *path = arguments->operands.items[i];
		size_t before = fleet->count;

		if (is_fleet_folder(path))
			search_for_captures(path, add_found, fleet);
		/* Opening a folder without captures says what it lacks. */
		if (fleet->count == before)
			add_member(fleet, path, true);
	}
	drop_found_again(fleet);
	for (size_t i = 0; i < fleet->count; i++) {
		if (!check_paths(arguments, fleet->members[i].path, error))
			return false;
		temporary_folder_guard(fleet->members[i].path);
	}
	return true;
}

static bool count_member(struct fleet_member *member, const struct arguments *arguments,
			 struct shared_code *code, struct auxflow_tally *tally,
			 struct auxflow_error *error)
{
	struct auxflow_capture *capture = shared_code_open(code, member->path, error);
	struct auxflow_summary *summary =
		capture ? auxflow_tally_add(tally, capture, &arguments->options, error) : NULL;
	bool counted = summary;

	if (capture)
		report_warnings(capture, member->path, 0);
	if (summary) {
		member->instructions = summary->instructions;
		member->gaps = count_gaps(summary->gaps, ALL_CAUSES);
		if (gave_no_flow(summary, &arguments->options, AUXFLOW_SHOW_BRANCHES))
			counted =
				fail(error, AUXFLOW_ERROR_DAMAGED,
				     "%s: no instructions could be decoded; 'auxflow stats' of it "
				     "alone says why",
				     member->path);
	}
	auxflow_summary_free(summary);
	auxflow_close(capture);
	return counted;
}

static const struct auxflow_summary *count_members(struct fleet *fleet,
						   const struct arguments *arguments,
						   struct auxflow_tally *tally,
						   struct auxflow_error *error)
{
	struct shared_code *code = shared_code_create(arguments, error);
	bool shows_progress = progress_start(-1);

	if (!code)
		return NULL;
	for (size_t i = 0; i < fleet->count; i++) {
		struct fleet_member *member = &fleet->members[i];

		if (shows_progress)
			progress_show(i, fleet->count, "of the captures");
		if (count_member(member, arguments, code, tally, error))
			continue;
		report_error(error);
		member->failure = checked(strdup(error->message));
		fleet->failed++;
	}
	shared_code_free(code);
	return auxflow_tally_end(tally, error);
}

static enum exit_code count_into(struct output_file *output, struct fleet *fleet,
				 const struct arguments *arguments)
{
	struct auxflow_error error;
	struct auxflow_tally *tally = auxflow_tally_create(&arguments->tally, &error);
	struct stats stats = { .arguments = arguments,
			       .summary = tally ? count_members(fleet, arguments, tally, &error)
						: NULL,
			       .fleet = fleet };
	enum exit_code code = EXIT_FAILED;

	progress_erase();
	if (stats.summary && *stats.summary->trace)
		code = report_stats(&stats, tally, output, "the captures");
	else
		output_file_discard(output);
	if (!stats.summary)
		code = report_error(&error);
	else if (fleet->failed && fleet->count > 1)
		message("%zu of the %zu captures could not be counted", fleet->failed,
			fleet->count);
	auxflow_tally_destroy(tally);
	return fleet->failed ? EXIT_FAILED : code;
}

enum exit_code count_fleet(const struct arguments *arguments)
{
	struct fleet fleet = { 0 };
	struct output_file output;
	struct auxflow_error error;

	if (arguments->output_path)
		output_files_guard();

	enum exit_code code =
		find_members(&fleet, arguments, &error) &&
				output_file_open(&output, arguments->output_path, &error)
			? count_into(&output, &fleet, arguments)
			: report_error(&error);

	for (size_t i = 0; i < fleet.count; i++) {
		free(fleet.members[i].path);
		free(fleet.members[i].failure);
	}
	free(fleet.members);
	return code;
}
