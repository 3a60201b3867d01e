#include "export_options.h"

const char *export_format_names(size_t index)
{
	return index < AUXFLOW_FORMAT_COUNT ? auxflow_format_name((enum auxflow_format)index)
					    : NULL;
}

bool set_export_format(struct arguments *arguments, char *value)
{
	int choice = parse_choice(arguments->command->first_operands ? "export" : "--to", value,
				  export_format_names);

	arguments->output.format = (enum auxflow_format)choice;
	return choice >= 0;
}

bool set_binary(struct arguments *arguments, char *value)
{
	arguments->output.binary = value;
	return true;
}

const char *autofdo_base_names(size_t index)
{
	static const char *const names[] = { "file", "load", NULL };

	return names[index];
}

bool set_autofdo_base(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--autofdo-base", value, autofdo_base_names);

	arguments->output.from_load_base = choice == 1;
	return choice >= 0;
}

const char *weight_names(size_t index)
{
	static const char *const names[] = { "instructions", "time", NULL };

	return names[index];
}

bool set_weight(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--weight", value, weight_names);

	arguments->output.by_time = choice == 1;
	return choice >= 0;
}

bool set_min_duration(struct arguments *arguments, char *value)
{
	if (is_duration(value, &arguments->output.min_duration))
		return true;
	message("--min-duration takes a number with ns, us, ms or s, not '%s'", value);
	return false;
}

const char *rank_names(size_t index)
{
	static const char *const names[] = {
		[AUXFLOW_RANK_TIME] = "time",
		[AUXFLOW_RANK_CPU] = "cpu",
		[AUXFLOW_RANK_SELF] = "self",
		[AUXFLOW_RANK_INSTRUCTIONS] = "instructions",
		NULL,
	};

	return names[index];
}

bool set_rank(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--rank", value, rank_names);

	arguments->output.rank = (enum auxflow_rank)choice;
	return choice >= 0;
}

bool set_top(struct arguments *arguments, char *value)
{
	return parse_number("--top", value, 1, INT32_MAX, &arguments->output.top);
}

bool set_point(struct arguments *arguments, char *value)
{
	arguments->output.at = value;
	return true;
}

bool set_title(struct arguments *arguments, char *value)
{
	arguments->output.title = value;
	return true;
}
