#include "session.h"

const struct command decode_command = {
	.name = "decode",
	.operands = "[CAPTURE]",
	.summary = "the flow as text",
	.details = "Write the flow as text, in time order. Lines that are not flow, such as gaps,\n"
		   "start with #. A LIST has commas between its items. The fields are\n"
		   "time, cpu, pid, tid, comm, ip, to, kind, sym, to_sym, dso, src, bytes, asm,\n"
		   "function, offset, to_function, to_offset, file and line. --show calls adds\n"
		   "depth, instructions, duration, detail, call_site, id and parent.\n",
	.examples =
		"  auxflow decode perf.data | less\n"
		"  auxflow decode --show calls --function parse_request\n"
		"  auxflow decode --last 200 --comm server      # what led up to a crash\n"
		"  auxflow decode --show instructions --fields tid,ip,sym --time 5000.25,5000.5\n"
		"  auxflow decode --symfs sysroot --format csv --compress -o flow.csv.zst\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_TEXT,
	.work = session_export,
};
