#include "tally_options.h"

#include "rows.h"

const char *by_names(size_t index)
{
	static const char *const names[] = {
		[AUXFLOW_BY_FUNCTION] = "function", [AUXFLOW_BY_LINE] = "line",
		[AUXFLOW_BY_BRANCH] = "branch",     [AUXFLOW_BY_FILE] = "file",
		[AUXFLOW_BY_BINARY] = "binary",     NULL,
	};

	return names[index];
}

bool set_by(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--by", value, by_names);

	arguments->tally.by = (enum auxflow_by)choice;
	arguments->ranking.is_wanted = true;
	return choice >= 0;
}

bool set_row_limit(struct arguments *arguments, char *value)
{
	return parse_number("--top", value, 1, INT32_MAX, &arguments->ranking.top);
}

const char *measure_names(size_t index)
{
	return index < MEASURE_COUNT ? measures[index].key : NULL;
}

bool set_measure(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--rank", value, measure_names);

	arguments->ranking.measure = choice < 0 ? NULL : &measures[choice];
	return choice >= 0;
}

bool add_source_folder(struct arguments *arguments, char *value)
{
	append(arguments->source_folders.items, arguments->source_folders.count, value);
	arguments->tally.own_lines = true;
	return true;
}
