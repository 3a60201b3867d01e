/*
 * Counts the instructions of an ETR or TRBE capture with OpenCSD. Each trace unit has a tree of its
 * own, because a tree's memory cache ignores the trace id and would mix the processes up.
 */
#include <err.h>
#include <inttypes.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recording.h"

#define TRACE_IDS 128
#define FRAME_SIZE 16
#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETMIDR_IS_PTM 0x300
#define ETE_MAGIC UINT64_C(0x5050505050505050)

/* The words of a CPU's block in AUXTRACE_INFO, from version 1 on. */
enum block_word {
	BLOCK_MAGIC,
	BLOCK_CPU,
	BLOCK_PARAMETER_COUNT,
	BLOCK_CONFIGR,
	BLOCK_TRACEIDR,
	BLOCK_IDR0,
	BLOCK_IDR1,
	BLOCK_IDR2,
	BLOCK_IDR8,
	BLOCK_AUTHSTATUS,
	BLOCK_DEVARCH,
	BLOCK_ETMCR = BLOCK_CONFIGR,
	BLOCK_ETMCCER = BLOCK_IDR0,
	BLOCK_ETMIDR = BLOCK_IDR1,
};

struct unit {
	dcd_tree_handle_t tree;
	uint32_t cpu;
	const struct process *process;
	uint8_t pending[4096]; /* unpacked from frames */
	size_t pending_size;
};

static struct unit units[TRACE_IDS];
static uint64_t instructions;

static void require(ocsd_err_t error)
{
	if (error != OCSD_OK)
		errx(1, "OpenCSD error %d", error);
}

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
			  const ocsd_mem_space_acc_t space, const uint32_t wanted, uint8_t *out)
{
	const struct process *process = ((const struct unit *)context)->process;

	(void)space;
	for (size_t i = 0; i < process->mapping_count; i++) {
		const struct mapping *mapping = &process->mappings[i];
		uint64_t at = address - mapping->start;

		if (at < mapping->size) {
			size_t size = mapping->size - at < wanted ? mapping->size - at : wanted;

			memcpy(out, mapping->file->bytes + mapping->offset + at, size);
			return (uint32_t)size;
		}
	}
	return 0;
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
				       const uint8_t id, const ocsd_generic_trace_elem *element)
{
	(void)index, (void)id;
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
		instructions += element->num_instr_range;
	else if (element->elem_type == OCSD_GEN_TRC_ELEM_PE_CONTEXT &&
		 element->context.ctxt_id_valid)
		((struct unit *)context)->process = process_of(element->context.context_id);
	return OCSD_RESP_CONT;
}

/* Gives the index of the next block. */
static size_t create_unit(const struct recording *recording, size_t block)
{
#define WORD(name) ((uint32_t)info_word(recording, block + BLOCK_##name))
#define COMMON_REGISTERS                                                                      \
	.reg_idr0 = WORD(IDR0), .reg_idr1 = WORD(IDR1), .reg_idr2 = WORD(IDR2),               \
	.reg_idr8 = WORD(IDR8), .reg_configr = WORD(CONFIGR), .reg_traceidr = WORD(TRACEIDR), \
	.arch_ver = ARCH_AA64, .core_prof = profile_CortexA
#define OLDER_REGISTERS                                                              \
	.reg_idr = WORD(ETMIDR), .reg_ctrl = WORD(ETMCR), .reg_ccer = WORD(ETMCCER), \
	.reg_trc_id = WORD(TRACEIDR), .arch_ver = ARCH_V7, .core_prof = profile_CortexA
	uint64_t magic = info_word(recording, block + BLOCK_MAGIC);
	struct unit *unit = &units[WORD(TRACEIDR) % TRACE_IDS];
	unsigned char id;

	unit->cpu = WORD(CPU);
	unit->process = process_of(recording->fragments[0].tid);
	unit->tree = checked(ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0));
	if (magic == ETM3_MAGIC && (WORD(ETMIDR) & ETMIDR_IS_PTM) == ETMIDR_IS_PTM)
		require(ocsd_dt_create_decoder(unit->tree, OCSD_BUILTIN_DCD_PTM,
					       OCSD_CREATE_FLG_FULL_DECODER,
					       &(ocsd_ptm_cfg){ OLDER_REGISTERS }, &id));
	else if (magic == ETM3_MAGIC)
		require(ocsd_dt_create_decoder(unit->tree, OCSD_BUILTIN_DCD_ETMV3,
					       OCSD_CREATE_FLG_FULL_DECODER,
					       &(ocsd_etmv3_cfg){ OLDER_REGISTERS }, &id));
	else if (magic == ETE_MAGIC)
		require(ocsd_dt_create_decoder(
			unit->tree, OCSD_BUILTIN_DCD_ETE, OCSD_CREATE_FLG_FULL_DECODER,
			&(ocsd_ete_cfg){ COMMON_REGISTERS, .reg_devarch = WORD(DEVARCH) }, &id));
	else
		require(ocsd_dt_create_decoder(unit->tree, OCSD_BUILTIN_DCD_ETMV4I,
					       OCSD_CREATE_FLG_FULL_DECODER,
					       &(ocsd_etmv4_cfg){ COMMON_REGISTERS }, &id));
	require(ocsd_dt_set_gen_elem_outfn(unit->tree, on_element, unit));
	require(ocsd_dt_add_callback_mem_acc(unit->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
					     read_code, unit));
	return block + BLOCK_CONFIGR + WORD(PARAMETER_COUNT);
}

static void feed(const struct unit *unit, ocsd_datapath_op_t operation, const uint8_t *bytes,
		 size_t size)
{
	uint32_t used = 0;

	if (unit->tree && (size || operation != OCSD_OP_DATA) &&
	    (!OCSD_DATA_RESP_IS_CONT(ocsd_dt_process_data(unit->tree, operation, 0, (uint32_t)size,
							  bytes, &used)) ||
	     used != size))
		errx(1, "OpenCSD refused the trace");
}

static void flush(struct unit *unit)
{
	feed(unit, OCSD_OP_DATA, unit->pending, unit->pending_size);
	unit->pending_size = 0;
}

static void put_byte(struct unit *unit, uint8_t byte)
{
	unit->pending[unit->pending_size++] = byte;
	if (unit->pending_size == sizeof unit->pending)
		flush(unit);
}

static void unpack_frames(const struct fragment *fragment)
{
	static struct unit *unit = &units[0];

	for (size_t at = 0; at + FRAME_SIZE <= fragment->size; at += FRAME_SIZE) {
		const uint8_t *frame = fragment->bytes + at;

		for (int i = 0; i < FRAME_SIZE - 1; i += 2) {
			uint8_t flag = frame[FRAME_SIZE - 1] >> i / 2 & 1;
			struct unit *next = frame[i] & 1 ? &units[frame[i] >> 1] : unit;

			if (!(frame[i] & 1))
				put_byte(unit, frame[i] | flag);
			if (i + 2 < FRAME_SIZE)
				put_byte(flag ? unit : next, frame[i + 1]);
			unit = next;
		}
	}
}

static const struct unit *unit_of_raw(const struct recording *recording,
				      const struct fragment *fragment)
{
	for (const struct unit *unit = units; unit < units + TRACE_IDS; unit++)
		if (unit->tree && (!recording->per_cpu || unit->cpu == fragment->owner))
			return unit;
	errx(1, "CPU %" PRIu32 " has no trace unit", fragment->owner);
}

static int compare_times(const void *a, const void *b)
{
	const struct fragment *first = a, *second = b;

	if (first->time != second->time)
		return first->time < second->time ? -1 : 1;
	return (first->offset > second->offset) - (first->offset < second->offset);
}

int main(int argc, char **argv)
{
	const struct recording *recording = read_recording(argc, argv);
	uint32_t cpus = (uint32_t)info_word(recording, 1);

	for (size_t block = 3; cpus--;)
		block = create_unit(recording, block);
	/* A shared sink puts one unit's trace into the rings of several CPUs. */
	qsort(recording->fragments, recording->fragment_count, sizeof(struct fragment),
	      compare_times);
	for (size_t i = 0; i < recording->fragment_count; i++) {
		const struct fragment *fragment = &recording->fragments[i];

		if (fragment->raw)
			feed(unit_of_raw(recording, fragment), OCSD_OP_DATA, fragment->bytes,
			     fragment->size);
		else
			unpack_frames(fragment);
	}
	for (struct unit *unit = units; unit < units + TRACE_IDS; unit++) {
		flush(unit);
		feed(unit, OCSD_OP_EOT, NULL, 0);
	}
	printf("%" PRIu64 "\n", instructions);
	return 0;
}
