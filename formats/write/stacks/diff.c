/* The report of `diff`: each function's instructions in two captures, and where their flows part.
 */
#include "decoder/base/threads.h"
#include "decoder/code/symbols/names.h"
#include "decoder/run/builds.h"
#include "decoder/walk/counts.h"
#include "formats/base/numbers.h"
#include "formats/write/stacks/divergence.h"
#include "formats/write/stacks/writers.h"

#include <inttypes.h>

enum {
	USUAL_TOP = 20
};

struct change {
	const char *name;
	uint64_t instructions[SIDES];
};

struct digesting {
	struct auxflow_options options;
	struct auxflow_summary *summary;
	struct auxflow_error error;
};

struct diff {
	const struct export *sides;
	struct text_out *text;
	struct string_pool names;
	VEC(struct change) changes;
	struct index_map change_index;
	uint64_t totals[SIDES];
	struct digesting digesting[SIDES];
	_Atomic unsigned next_side;
	struct divergence divergence;
	source_frame_list frames;
	bool out_of_memory;
};

/* ---- Functions ---- */

/* The clones of a function are one row. A stub is another. */
static bool add_instructions(struct diff *diff, int side, const char *name, const char *file,
			     uint64_t instructions)
{
	const char *slash = file ? strrchr(file, '/') : NULL;
	char *key = NULL;
	int printed = name && *name ? asprintf(&key, "%.*s", (int)(strstr(name, "@plt") ? strlen(name) : lasting_name_length(name)), name)
				    : asprintf(&key, "[%s]", slash ? slash + 1 : file ?: "unknown");

	if (printed < 0)
		return false;

	const char *lasting = pool_string(&diff->names, key);
	const char *whole = name && *name ? pool_string(&diff->names, name) : lasting;
	struct change *change =
		vec_find_or_add(&diff->changes, &diff->change_index, (uintptr_t)lasting,
				(struct change){ .name = whole });

	free(key);
	if (!change)
		return false;
	change->name = change->name == whole ? whole : lasting;
	change->instructions[side] += instructions;
	diff->totals[side] += instructions;
	return !diff->names.out_of_memory;
}

static struct auxflow_summary *count_side(struct diff *diff, int side, struct auxflow_error *error)
{
	const struct export *export = &diff->sides[side];
	struct counts counts = { 0 };
	struct auxflow_summary *summary =
		count_flow(export->capture, export->options, USE_COUNTS, &counts, error);
	bool added = true;

	counts_deinit(&counts);
	for (size_t i = 0; summary && added && i < summary->function_count; i++)
		added = add_instructions(diff, side, summary->functions[i].name,
					 summary->functions[i].file,
					 summary->functions[i].instructions);
	return summary_if(summary, added || fail_memory(error));
}

static void *digest_sides(void *context)
{
	struct diff *diff = context;

	for (unsigned side; (side = diff->next_side++) < SIDES;) {
		struct digesting *task = &diff->digesting[side];
		struct export export = diff->sides[side];

		export.options = &task->options;
		task->summary =
			digest_choices(&diff->divergence.digested[side], &export, &task->error);
	}
	return NULL;
}

/* Each side has one ordered stage, which takes most of the time. So they share the jobs. */
static void digest(struct diff *diff)
{
	unsigned jobs = diff->sides->options->jobs;

	for (unsigned side = 0; side < SIDES; side++) {
		struct auxflow_options *options = &diff->digesting[side].options;

		*options = *diff->sides[side].options;
		options->jobs = MAX((jobs + side) / SIDES, 1);
		if (jobs > 1 && side == BEFORE)
			options->progress = NULL; /* its calls must come one at a time */
	}
	run_on_threads(MIN(jobs, SIDES), digest_sides, diff);
}

static struct auxflow_summary *add_digested(struct diff *diff, int side,
					    struct auxflow_error *error)
{
	const struct choices *choices = &diff->divergence.digested[side];
	struct auxflow_summary *summary = diff->digesting[side].summary;
	bool added = summary;

	diff->digesting[side].summary = NULL;
	if (!summary)
		*error = diff->digesting[side].error;
	vec_foreach (facts, &choices->functions)
		added = added &&
			(!facts->instructions ||
			 add_instructions(diff, side, facts->function->name,
					  facts->function->dso ? facts->function->dso->file->name
							       : NULL,
					  facts->instructions));
	return summary_if(summary, added || (summary && fail_memory(error)));
}

static int64_t growth(const uint64_t instructions[SIDES])
{
	return (int64_t)(instructions[AFTER] - instructions[BEFORE]);
}

DEFINE_ORDER(compare_changes, struct change, -COMPARE(llabs(growth(a->instructions)), llabs(growth(b->instructions))) ?: -BY(instructions[AFTER]) ?: strcmp(a->name, b->name))

static void print_row(struct text_out *text, const uint64_t instructions[SIDES])
{
	char share[LONGEST_NUMBER + 8];

	if (instructions[BEFORE] && instructions[AFTER])
		snprintf(share, sizeof share, "%+.1f%%",
			 100 * (double)growth(instructions) / (double)instructions[BEFORE]);
	else
		snprintf(share, sizeof share, instructions[AFTER] ? "new" : "gone");
	text_print(text, "%14" PRIu64 " %14" PRIu64 " %+14" PRId64 " %10s  ", instructions[BEFORE],
		   instructions[AFTER], growth(instructions), share);
}

static void print_table(struct diff *diff)
{
	struct text_out *text = diff->text;
	uint64_t top = diff->sides->output->top ?: USUAL_TOP;
	size_t changed = 0;

	text_print(text,
		   "# Instructions in each function's own code\n#%13s %14s %14s %10s  function\n",
		   "before", "after", "change", "");
	print_row(text, diff->totals);
	text_print(text, "[all]\n");
	vec_foreach (change, &diff->changes) {
		if (!growth(change->instructions) || changed++ >= top)
			continue;

		char *shorter = name_shorten(change->name);

		diff->out_of_memory |= !shorter;
		print_row(text, change->instructions);
		text_name(text, shorter ?: "", "");
		text_print(text, "\n");
		free(shorter);
	}
	if (changed > top)
		text_print(text, "# %zu more changed less; --top shows them\n",
			   changed - (size_t)top);
	else if (!changed)
		text_print(text, "# No function changed\n");
}

static void print_table_json(struct diff *diff)
{
	struct text_out *text = diff->text;

	text_print(text,
		   "{\n  \"before\": %" PRIu64 ",\n  \"after\": %" PRIu64 ",\n  \"functions\": [",
		   diff->totals[BEFORE], diff->totals[AFTER]);
	for (size_t i = 0; i < MIN(diff->changes.count, diff->sides->output->top ?: UINT64_MAX);
	     i++) {
		const struct change *change = &diff->changes.items[i];

		text_print(text, "%s\n    {\"name\": ", i ? "," : "");
		text_json(text, change->name);
		text_print(text, ", \"before\": %" PRIu64 ", \"after\": %" PRIu64 "}",
			   change->instructions[BEFORE], change->instructions[AFTER]);
	}
	text_print(text, "\n  ]");
}

/* ---- The divergence ---- */

static const struct {
	const char *name, *meaning;
} choice_names[] = {
	[CHOICE_NOT_TAKEN] = { "not_taken", "goes on to" },
	[CHOICE_TAKEN] = { "taken", "branches to" },
	[CHOICE_JUMP] = { "jump", "jumps to" },
	[CHOICE_CALL] = { "call", "calls" },
	[CHOICE_RETURN] = { "return", "returns" },
	[CHOICE_START] = { "start", "has this call" },
	[CHOICE_EXIT] = { "exit", "ends its thread" },
};

/* The innermost at an address near the side's choice. It lasts until the next call. */
static struct source_frame frame_at(struct diff *diff, int side, uint64_t address)
{
	static const struct function none = { .name = "", .short_name = "" };

	diff->frames.count = 0;
	diff->out_of_memory |=
		!add_source_frames(&diff->frames, &diff->divergence.listed[side].sink.stacks.finder,
				   &diff->names, &diff->divergence.choice[side]->view, address);
	return diff->frames.count ? diff->frames.items[0] : (struct source_frame){ &none, NULL, 0 };
}

static void print_place(struct diff *diff, int side, uint64_t address)
{
	struct source_frame frame = frame_at(diff, side, address);
	struct function_finder *finder = &diff->divergence.listed[side].sink.stacks.finder;

	if (frame.file) {
		text_name(diff->text, name_or_unknown(frame.function->short_name), "");
		text_print(diff->text, " ");
		text_name(diff->text, frame.file, "");
		text_print(diff->text, ":%d", frame.line);
	} else {
		text_name(diff->text,
			  find_code_name(finder, &diff->divergence.choice[side]->view, address).text
				  ?: "",
			  "");
	}
}

static void print_choice(struct diff *diff, int side)
{
	const struct choice *choice = diff->divergence.choice[side];
	const struct chosen_call *call = diff->divergence.call[side];
	struct text_out *text = diff->text;
	char time[LONGEST_NUMBER];

	text_print(text, "  %-7s ", side == BEFORE ? "before:" : "after:");
	if (!choice) {
		text_print(text, "%s\n", call ? "the call has ended" : "has no such call");
		return;
	}
	text_print(text, "%s", choice_names[choice->kind].meaning);
	text_print(text, "%s", choice->kind <= CHOICE_CALL ? " " : "");
	if (choice->kind == CHOICE_CALL)
		text_name(text, name_or_unknown(choice->callee->short_name), "");
	else if (choice->kind < CHOICE_CALL)
		print_place(diff, side, choice->to);
	*put_seconds(time, choice->time) = '\0';
	text_print(text, "\n          from ");
	print_place(diff, side, choice->address);
	text_print(text, ", in call %" PRIu64 ", thread %d%s%s\n", choice->number, call->tid,
		   choice->time ? ", at " : "", choice->time ? time : "");
}

static int telling_side(const struct divergence *divergence)
{
	return divergence->choice[AFTER] ? AFTER : BEFORE;
}

static void print_divergence(struct diff *diff)
{
	const struct divergence *divergence = &diff->divergence;
	const struct choice *choice = divergence->choice[telling_side(divergence)];
	struct text_out *text = diff->text;

	text_print(text, "\nThe flows of ");
	text_name(text, diff->sides->options->function, "");
	if (divergence->is_found) {
		text_print(text, " part in call %" PRIu64 ", at ", choice->number);
		print_place(diff, telling_side(divergence), choice->address);
		text_print(text, "\n");
		print_choice(diff, BEFORE);
		print_choice(diff, AFTER);
	} else {
		text_print(text, " do not part%s.\n",
			   divergence->is_complete ? "" : " in what can be compared");
	}
	if (!divergence->is_complete)
		text_print(text,
			   "Gaps, filters or the ends of the traces may hide calls. Of those seen, "
			   "%" PRIu64 " before and %" PRIu64 " after were not compared in whole.\n",
			   divergence->left_out[BEFORE], divergence->left_out[AFTER]);
	if (!divergence->is_found && (divergence->digested[BEFORE].has_mixed_calls ||
				      divergence->digested[AFTER].has_mixed_calls))
		text_print(text,
			   "Several calls wait with the same stack, and cannot be told apart after "
			   "that. Name a function that they call between their waits.\n");
}

static void print_point_json(struct diff *diff, int side)
{
	const struct choice *choice = diff->divergence.choice[side];
	struct source_frame frame = frame_at(diff, side, choice->address);

	print_source_frame_json(diff->text, &frame);
	text_print(diff->text, ", \"call\": %" PRIu64, choice->number);
}

static void print_choice_json(struct diff *diff, int side)
{
	const struct choice *choice = diff->divergence.choice[side];
	struct text_out *text = diff->text;

	text_print(text, ",\n    \"%s\": %s", side == BEFORE ? "before" : "after",
		   choice ? "{" : "null");
	if (!choice)
		return;
	print_point_json(diff, side);
	text_print(text, ", \"tid\": %d, \"time\": ", diff->divergence.call[side]->tid);
	text_json_time(text, choice->time);
	text_print(text, ", \"does\": \"%s\", \"to\": %s", choice_names[choice->kind].name,
		   choice->kind <= CHOICE_CALL ? "{" : "null");
	if (choice->kind <= CHOICE_CALL) {
		struct source_frame to = choice->callee
						 ? (struct source_frame){ choice->callee, NULL, 0 }
						 : frame_at(diff, side, choice->to);

		print_source_frame_json(text, &to);
		text_print(text, "}");
	}
	text_print(text, "}");
}

static void print_divergence_json(struct diff *diff)
{
	const struct divergence *divergence = &diff->divergence;
	struct text_out *text = diff->text;

	if (diff->sides->options->function)
		text_print(text,
			   ",\n  \"complete\": %s,\n  \"left_out\": {\"before\": %" PRIu64
			   ", \"after\": %" PRIu64 "}",
			   divergence->is_complete ? "true" : "false", divergence->left_out[BEFORE],
			   divergence->left_out[AFTER]);
	text_print(text, ",\n  \"divergence\": %s", divergence->is_found ? "{" : "null");
	if (divergence->is_found) {
		print_point_json(diff, telling_side(divergence));
		print_choice_json(diff, BEFORE);
		print_choice_json(diff, AFTER);
		text_print(text, "\n  }");
	}
	text_print(text, "\n}\n");
}

bool write_diff(const struct export sides[SIDES], struct auxflow_summary *summaries[SIDES],
		struct auxflow_error *error)
{
	struct diff diff = { .sides = sides, .text = sides->text };
	bool has_function = sides->options->function, made = true;

	if (has_function)
		digest(&diff);
	for (int side = 0; made && side < SIDES; side++) {
		summaries[side] = (has_function ? add_digested : count_side)(&diff, side, error);
		made = summaries[side];
	}
	summary_if(diff.digesting[AFTER].summary, false);
	made = made && (!has_function || find_divergence(&diff.divergence, error));
	vec_sort(&diff.changes, compare_changes);
	if (made && sides->output->syntax == AUXFLOW_JSON) {
		print_table_json(&diff);
		print_divergence_json(&diff);
	} else if (made) {
		print_table(&diff);
		if (has_function)
			print_divergence(&diff);
	}
	for (int side = 0; side < SIDES; side++)
		diff.out_of_memory |= diff.divergence.listed[side].sink.stacks.finder.out_of_memory;
	divergence_deinit(&diff.divergence);
	string_pool_deinit(&diff.names);
	vec_free(&diff.changes);
	vec_free(&diff.frames);
	index_map_free(&diff.change_index);
	return made && (!diff.out_of_memory || fail_memory(error));
}
