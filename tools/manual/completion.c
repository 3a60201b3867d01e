#include "options.h"
#include "writers.h"

/* Bash cuts --show=calls into three words. Where nothing is offered, it offers files. */
static const char opening[] =
	"# bash completion for auxflow, made from its tables of commands and options.\n"
	"_auxflow()\n"
	"{\n"
	"\tlocal word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}\n"
	"\tlocal command=${COMP_WORDS[1]} offers='' listed=''\n"
	"\n"
	"\tif [[ $word == = ]]; then\n"
	"\t\tword='' option+='='\n"
	"\telif [[ $option == = ]]; then\n"
	"\t\toption=${COMP_WORDS[COMP_CWORD - 2]}=\n"
	"\tfi\n"
	"\t((COMP_CWORD > 1)) || command=help\n"
	"\tcase $command in\n";

static const char closing[] = "\tesac\n"
			      "\t[[ $word != *,* ]] || listed=${word%,*},\n"
			      "\tmapfile -t COMPREPLY < <(compgen -P \"$listed\" -W \"$offers\" -- "
			      "\"${word##*,}\")\n"
			      "}\n"
			      "complete -o default -F _auxflow auxflow\n";

static void put_choices(const char *before, choice_names *choices, FILE *out)
{
	fprintf(out, "%s offers='", before);
	for (size_t i = 0; choices && choices(i); i++)
		fprintf(out, "%s%s", i ? " " : "", choices(i));
	fputs("' ;;\n", out);
}

static void put_values(const struct option_spec *spec, FILE *out)
{
	fprintf(out, "\t\t--%s=", spec->name);
	if (!spec->value_is_optional)
		fprintf(out, " | --%s", spec->name);
	put_choices(")", option_meaning(spec)->choices, out);
}

static void put_command(const struct command *command, FILE *out)
{
	fprintf(out, "\t%s)\n\t\t[[ $word != -* ]] || offers='", command->name);
	for (const struct option_spec *spec = NULL; (spec = next_option(command, spec));)
		fprintf(out, " --%s", spec->name);
	fputs("'\n\t\tcase $option in\n", out);
	for (const struct option_spec *spec = NULL; (spec = next_option(command, spec));)
		if (option_meaning(spec)->choices)
			put_values(spec, out);
	if (command->first_operands) {
		fprintf(out, "\t\t%s", command->name);
		put_choices(") [[ $word == -* ]] ||", command->first_operands, out);
	}
	fputs("\t\tesac\n\t\t;;\n", out);
}

void write_completion(FILE *out)
{
	fputs(opening, out);
	fputs("\thelp) offers='--help --version help", out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, " %s", (*command)->name);
	fputs("' ;;\n", out);
	for (const struct command *const *command = commands; *command; command++)
		put_command(*command, out);
	fputs(closing, out);
}
