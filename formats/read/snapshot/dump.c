/* One line for each trace source, memory dump and buffer, and for a bundle's context switches. */
#include "formats/read/snapshot/snapshot.h"

#include <inttypes.h>

static void put_name(FILE *out, const char *name)
{
	auxflow_escape(name, AUXFLOW_TEXT, out);
	fputc('\n', out);
}

static void dump_source(const struct etm_setup *etm, FILE *out)
{
	fprintf(out, "SOURCE %s cpu=%d trace_id=%#x buffer=%u", protocol_name(etm->protocol),
		etm->cpu, etm->trace_id, etm->sink);
	if (etm->protocol == PROTOCOL_ETM4 || etm->protocol == PROTOCOL_ETE)
		fprintf(out, " configr=%#x idr0=%#x idr1=%#x idr2=%#x idr8=%#x devarch=%#x",
			etm->configr, etm->idr0, etm->idr1, etm->idr2, etm->idr8, etm->devarch);
	else if (etm->protocol != PROTOCOL_NO_INSTRUCTIONS)
		fprintf(out, " etmcr=%#x etmccer=%#x etmidr=%#x", etm->etmcr, etm->etmccer,
			etm->etmidr);
	fputs(" name=", out);
	put_name(out, etm->name ? etm->name : "");
}

static void dump_memory(const struct capture *capture, const struct sideband *dump, FILE *out)
{
	/* PID_OF_CPU() is its own inverse. */
	fprintf(out, "MEMORY %s=%d start=%#" PRIx64 " size=%#" PRIx64 " offset=%#" PRIx64 " file=",
		dump->pid < 0 ? "cpu" : "pid", dump->pid < 0 ? PID_OF_CPU(dump->pid) : dump->pid,
		dump->map.start, dump->map.size, dump->map.file_offset);
	put_name(out, capture->code_files.items[dump->map.file].name);
}

bool dump_snapshot(const struct capture *capture, payload_dumper *dump_payload, void *context,
		   FILE *out)
{
	fprintf(out, "# %s\n", capture->container);
	vec_foreach (etm, &capture->etms)
		dump_source(etm, out);
	vec_foreach (record, &capture->sideband) {
		if (record->type == SIDEBAND_MAP)
			dump_memory(capture, record, out);
		else if (record->type == SIDEBAND_SWITCH_IN || record->type == SIDEBAND_SWITCH_OUT)
			fprintf(out, "SWITCH %s pid=%d tid=%d cpu=%d time=%" PRIu64 "\n",
				record->type == SIDEBAND_SWITCH_IN ? "in" : "out", record->pid,
				record->tid, record->cpu, record->moment);
	}
	vec_foreach (ring, &capture->rings) {
		bool raw = capture->pmu != PMU_CORESIGHT ||
			   AUX_FORMAT(ring->records.items[0].flags) == AUX_FORMAT_RAW;

		vec_foreach (payload, &ring->payloads) {
			fprintf(out, "BUFFER %u %s size=%#" PRIx64 " file=", ring->sink,
				raw ? "raw" : "frames", payload->size);
			put_name(out, capture->files.items[payload->file].name);
			if (ferror(out) || !dump_payload(context, ring, payload, out))
				return false;
		}
	}
	return true;
}
