/* auxflow-synth: makes perf.data captures whose true instruction flow is known. */
#include <string.h>

#include "common/util.h"
#include "encode/encode.h"
#include "record/record.h"

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "record"))
		record_command(argc - 1, argv + 1);
	else if (argc > 1 && !strcmp(argv[1], "encode"))
		encode_command(argc - 1, argv + 1);
	else
		die_usage("the commands are 'record' and 'encode'; each takes --help");
	return 0;
}
