#include "decoder/backends/coresight/opencsd_engine.h"

#include "decoder/backends/coresight/decoder.h"
#include "decoder/backends/coresight/opencsd_range.h"

#include <opencsd/c_api/opencsd_c_api.h>

/*
 * All of OpenCSD's decoders share one list of trees and one error log, and it locks neither. This
 * lock belongs to that state, and is the one global of the library.
 */
static pthread_mutex_t opencsd_lock = PTHREAD_MUTEX_INITIALIZER;

/*
 * OpenCSD 1.3.3 leaks 32 bytes for each tree, and some elements of trace that makes no sense. No
 * caller can free them, so LeakSanitizer, where it is linked in, looks away meanwhile.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void enter_opencsd(void)
{
	pthread_mutex_lock(&opencsd_lock);
	if (__lsan_disable)
		__lsan_disable();
}

static void leave_opencsd(void)
{
	if (__lsan_enable)
		__lsan_enable();
	pthread_mutex_unlock(&opencsd_lock);
}

enum {
	FEED_SIZE = 128,
	ETM3_EXCEPTION_SVC = 10, /* PTM's too */
};

struct opencsd_engine {
	struct opencsd_client client;
	dcd_tree_handle_t tree;
	uint8_t waiting[FEED_SIZE];
	size_t waiting_size;
	uint64_t waiting_position;
	uint64_t reports_from;
	uint64_t cached_view; /* the key of the code that OpenCSD may have in its cache */
	bool begins, is_lost, expects_address;
	uint64_t position; /* of the packet that the element at hand is from */
	uint64_t lost_at;  /* the same for the last range, which may be or turn out to be false */
	uint64_t addresses[FEED_SIZE]; /* the positions of the latest address packets */
	unsigned address_count;

	/* A range waits for the element after it, which tells where it went. */
	bool has_range;
	ocsd_generic_trace_elem range;
	bool has_cancelled; /* the last ETMv3 packet did */
};

static struct walker *walker_of(const struct opencsd_engine *engine)
{
	return &engine->client.unit->builder.walker;
}

/* ---- Code ---- */

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
			  const ocsd_mem_space_acc_t space, const uint32_t size, uint8_t *buffer)
{
	size_t got = walker_read(walker_of(context), address, buffer, size);

	(void)space;
	/* OpenCSD fetches four bytes even for a short Thumb instruction at the end of a mapping. */
	if (got == 2 && size >= 4 && aarch32_decode(ISA_T32, buffer, got).size) {
		memset(buffer + got, 0, 2);
		got = 4;
	}
	return (uint32_t)got;
}

static bool attach_code(struct opencsd_engine *engine)
{
	engine->cached_view = walker_of(engine)->view.key;
	/* Not the last page: where an address plus a size wraps, its cache reads out of bounds. */
	return ocsd_dt_add_callback_mem_acc(engine->tree, 0, UINT64_MAX - 4096, OCSD_MEM_SPACE_ANY,
					    read_code, engine) == OCSD_OK;
}

/* Only an ETMv4 context clears OpenCSD's cache by itself. So does removing the source of code. */
void opencsd_drop_stale_code(struct opencsd_engine *engine)
{
	if (engine->cached_view == walker_of(engine)->view.key)
		return;
	ocsd_dt_remove_mem_acc(engine->tree, 0, OCSD_MEM_SPACE_ANY);
	worker_check(walker_of(engine)->worker, attach_code(engine));
}

/* ---- Ranges ---- */

static const struct etm_setup *setup_of(const struct opencsd_engine *engine)
{
	return engine->client.unit->window.stream->etm;
}

static void tell_range(struct opencsd_engine *engine, bool ends_in_call)
{
	if (!engine->has_range)
		return;
	engine->has_range = false;
	engine->is_lost |= !opencsd_tell_range(engine->client.unit, &engine->range, ends_in_call);
}

static void arrive(struct opencsd_engine *engine, uint64_t address)
{
	struct unit_decoder *unit = engine->client.unit;

	tell_range(engine, false);
	if (unit->account.charge != CHARGE_LIBRARY)
		unit_charge(unit, CHARGE_LIBRARY);
	if (engine->begins) {
		unit_return(unit, address, UINT64_MAX);
		builder_event(&unit->builder, 0, AUXFLOW_KIND_BEGIN);
	}
	engine->begins = false;
	walker_arrive(walker_of(engine), address);
}

/* Member by member: wide loads of what OpenCSD has just stored in pieces would stall. */
static void copy_end_of_range(ocsd_generic_trace_elem *range, const ocsd_generic_trace_elem *from)
{
	range->en_addr = from->en_addr;
	range->last_i_type = from->last_i_type;
	range->last_i_subtype = from->last_i_subtype;
	range->flag_bits = from->flag_bits;
}

/* ETMv3 gives a range for each instruction. */
static bool extend_range(struct opencsd_engine *engine, const ocsd_generic_trace_elem *next)
{
	ocsd_generic_trace_elem *range = &engine->range;

	if (!engine->has_range || engine->client.reads_packets ||
	    range->last_i_type != OCSD_INSTR_OTHER || range->en_addr != next->st_addr ||
	    range->isa != next->isa || range->num_instr_range >= MAX_NODE_INSTRUCTIONS)
		return false;

	range->num_instr_range += next->num_instr_range;
	copy_end_of_range(range, next);
	return true;
}

/* After false flow: whether no address has come since, up to the element at hand. */
static bool stays_lost(struct opencsd_engine *engine)
{
	for (unsigned i = 0; engine->is_lost && i < FEED_SIZE; i++)
		engine->is_lost = engine->addresses[i] <= engine->lost_at ||
				  engine->addresses[i] > engine->position;
	return engine->is_lost;
}

/* ETMv3 or PTM gave @address where the code has no branch. For ETMv4, `verify` tells. */
static bool jumps_without_branch(const struct opencsd_engine *engine, uint64_t address)
{
	const struct walker *walker = walker_of(engine);

	return !engine->client.reads_packets && !engine->expects_address && walker->cursor.place &&
	       walker->cursor.place != NODE_AWAITING && walker_address(walker) != address;
}

static void take_range(struct opencsd_engine *engine, const ocsd_generic_trace_elem *range)
{
	struct unit_decoder *unit = engine->client.unit;

	/* For an ETMv3 P-header without atoms, OpenCSD sends stale addresses and no size. */
	if (setup_of(engine)->protocol == PROTOCOL_ETM3 && !range->last_instr_sz) {
		tell_range(engine, false);
		unit_gap(unit, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED);
		return;
	}
	if (extend_range(engine, range))
		return;
	tell_range(engine, false);
	if (stays_lost(engine))
		return;
	if (jumps_without_branch(engine, range->st_addr))
		unit_walk_failed(unit, WALK_CONTRADICTION, AUXFLOW_CAUSE_WRONG_CODE);
	engine->expects_address = false;
	engine->lost_at = engine->position;
	arrive(engine, range->st_addr);
	if (!opencsd_check_range(unit, range)) {
		engine->is_lost = true;
		return;
	}
	engine->range.isa = range->isa;
	engine->range.st_addr = range->st_addr;
	engine->range.num_instr_range = range->num_instr_range;
	copy_end_of_range(&engine->range, range);
	engine->has_range = true;
}

static void run_to_exception(struct opencsd_engine *engine,
			     const ocsd_generic_trace_elem *exception)
{
	const struct etm_setup *setup = setup_of(engine);
	bool ends_range = engine->has_range && engine->range.last_i_type == OCSD_INSTR_OTHER;
	bool is_call = ends_range &&
		       (engine->client.reads_packets || setup->m_profile
				? etm_edge_type(setup, exception->exception_number) == EDGE_SYSCALL
				: exception->exception_number == ETM3_EXCEPTION_SVC);
	struct walker *walker = walker_of(engine);

	engine->expects_address = true;
	tell_range(engine, is_call);
	if (is_call || (!walker->cursor.place && !engine->begins))
		return;
	if (exception->excep_ret_addr)
		arrive(engine, exception->en_addr);
	if (exception->excep_ret_addr && isa_is_aarch32(walker->isa))
		walker_jump(walker, exception->en_addr | (exception->isa == ocsd_isa_thumb2));
	builder_event(&engine->client.unit->builder,
		      exception->excep_ret_addr ? exception->en_addr : 0, AUXFLOW_KIND_INTERRUPT);
}

static void take_exception(struct opencsd_engine *engine, const ocsd_generic_trace_elem *exception)
{
	run_to_exception(engine, exception);
	if (exception->excep_ret_addr && engine->client.reads_packets)
		unit_exit(engine->client.unit,
			  etm_edge_type(setup_of(engine), exception->exception_number),
			  exception->en_addr);
}

/* ---- Other elements ---- */

static void take_context(struct opencsd_engine *engine, const ocsd_pe_context *context)
{
	struct unit_decoder *unit = engine->client.unit;
	enum tid_field field = etm_tid_field(setup_of(engine));
	int32_t tid = AUXFLOW_UNKNOWN;

	if (field == TID_IN_VMID && context->vmid_valid)
		tid = (int32_t)context->vmid;
	else if (field == TID_IN_CONTEXT_ID && context->ctxt_id_valid)
		tid = (int32_t)context->context_id;
	engine->client.enter_thread(unit, tid);
	opencsd_drop_stale_code(engine);
}

static void take_other(struct opencsd_engine *engine, const ocsd_generic_trace_elem *element)
{
	struct unit_decoder *unit = engine->client.unit;
	bool reads_packets = engine->client.reads_packets;

	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		take_context(engine, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		walker_leave(walker_of(engine));
		engine->begins = true;
		if (element->trace_on_reason == TRACE_ON_OVERFLOW && !reads_packets)
			unit_gap(unit, AUXFLOW_CAUSE_OVERFLOW, GAP_RECORDED);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		arrive(engine, element->st_addr);
		unit_lacks_code(unit, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		unit_gap(unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		/* A packet that the client could read is one that this OpenCSD is too old for. */
		if (element->unsync_eot_info == UNSYNC_BAD_PACKET)
			unit_gap(unit,
				 reads_packets ? AUXFLOW_CAUSE_UNSUPPORTED : AUXFLOW_CAUSE_CORRUPT,
				 GAP_DECODED);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		if (!reads_packets && element->timestamp)
			builder_set_time(&unit->builder, etm_time(unit, element->timestamp));
		break;
	default:
		break;
	}
}

/* The index has 32 bits, and lies close to what is being fed. */
static uint64_t position_of(const struct opencsd_engine *engine, ocsd_trc_index_t index)
{
	return engine->waiting_position +
	       (uint64_t)(int64_t)(int32_t)((uint32_t)index - (uint32_t)engine->waiting_position);
}

static ocsd_datapath_resp_t take_element(const void *context, const ocsd_trc_index_t index,
					 const uint8_t id, const ocsd_generic_trace_elem *element)
{
	struct opencsd_engine *engine = (struct opencsd_engine *)context;
	bool is_flow = element->elem_type != OCSD_GEN_TRC_ELEM_PE_CONTEXT &&
		       element->elem_type != OCSD_GEN_TRC_ELEM_TRACE_ON &&
		       element->elem_type != OCSD_GEN_TRC_ELEM_TIMESTAMP;

	(void)id;
	engine->position = position_of(engine, index);
	if (engine->position < engine->reports_from || (stays_lost(engine) && is_flow))
		return OCSD_RESP_CONT;
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
		take_range(engine, element);
	} else if (element->elem_type == OCSD_GEN_TRC_ELEM_EXCEPTION) {
		take_exception(engine, element);
	} else {
		tell_range(engine, false);
		take_other(engine, element);
	}
	return OCSD_RESP_CONT;
}

/* ---- The tree ---- */

/*
 * An ETMv3 exception can cancel the instruction before it. After another that did, there is none,
 * but OpenCSD 1.3 counts its list down past zero.
 */
static void drop_second_cancel(struct opencsd_engine *engine, ocsd_etmv3_pkt *packet)
{
	if (engine->has_cancelled)
		packet->exception.bits.cancel = 0;
	engine->has_cancelled =
		packet->type == ETM3_PKT_BRANCH_ADDRESS && packet->exception.bits.cancel;
}

/* OpenCSD shows each packet of ETMv3 and PTM here before it decodes it. */
static void see_packet(const void *context, const ocsd_datapath_op_t operation,
		       const ocsd_trc_index_t index, const void *shown, const uint32_t size,
		       const uint8_t *bytes)
{
	struct opencsd_engine *engine = (struct opencsd_engine *)context;
	const ocsd_ptm_pkt *ptm = shown;
	ocsd_etmv3_pkt *etm3 = (ocsd_etmv3_pkt *)shown;
	bool is_ptm = setup_of(engine)->protocol == PROTOCOL_PTM;

	(void)size, (void)bytes;
	if (operation != OCSD_OP_DATA)
		return;
	if (!is_ptm)
		drop_second_cancel(engine, etm3);
	/* The range that a branch's packet gives still lies before its address. */
	if (is_ptm ? ptm->type == PTM_PKT_BRANCH_ADDRESS || ptm->type == PTM_PKT_I_SYNC
		   : etm3->type == ETM3_PKT_BRANCH_ADDRESS || etm3->type == ETM3_PKT_I_SYNC ||
			     etm3->type == ETM3_PKT_I_SYNC_CYCLE)
		opencsd_note_address(engine, position_of(engine, index) + 1);
}

static bool add_decoder(struct opencsd_engine *engine, const struct etm_setup *setup)
{
	/* With an older version it would walk past authenticated returns. */
	ocsd_arch_version_t version = setup->armv7 ? ARCH_V7 : ARCH_AA64;
	ocsd_core_profile_t profile = setup->m_profile ? profile_CortexM : profile_CortexA;
	uint32_t id = 0x10; /* any will do: the tree has this one source */
	ocsd_etmv3_cfg etm3 = { setup->etmidr, setup->etmcr, setup->etmccer, id, ARCH_V7, profile };
	ocsd_ptm_cfg ptm = { setup->etmidr, setup->etmcr, setup->etmccer, id, ARCH_V7, profile };
	ocsd_ete_cfg ete = { setup->idr0,    setup->idr1, setup->idr2, setup->idr8, setup->devarch,
			     setup->configr, id,          version,     profile };
	ocsd_etmv4_cfg etm4 = { .reg_idr0 = setup->idr0,
				.reg_idr1 = setup->idr1,
				.reg_idr2 = setup->idr2,
				.reg_idr8 = setup->idr8,
				.reg_configr = setup->configr,
				.reg_traceidr = id,
				.arch_ver = version,
				.core_prof = profile };
	const struct {
		const char *name;
		const void *config;
	} decoders[] = {
		[PROTOCOL_ETM3] = { OCSD_BUILTIN_DCD_ETMV3, &etm3 },
		[PROTOCOL_PTM] = { OCSD_BUILTIN_DCD_PTM, &ptm },
		[PROTOCOL_ETM4] = { OCSD_BUILTIN_DCD_ETMV4I, &etm4 },
		[PROTOCOL_ETE] = { OCSD_BUILTIN_DCD_ETE, &ete },
	};
	unsigned char channel;

	return ocsd_dt_create_decoder(engine->tree, decoders[setup->protocol].name,
				      OCSD_CREATE_FLG_FULL_DECODER,
				      decoders[setup->protocol].config, &channel) == OCSD_OK &&
	       (engine->client.reads_packets ||
		ocsd_dt_attach_packet_callback(engine->tree, channel, OCSD_C_API_CB_PKT_MON,
					       (void *)see_packet, engine) == OCSD_OK);
}

struct opencsd_engine *opencsd_create(const struct opencsd_client *client)
{
	struct opencsd_engine *engine = calloc(1, sizeof *engine);

	worker_check(client->unit->worker, engine);
	if (!engine)
		return NULL;
	engine->client = *client;
	enter_opencsd();
	/* One tree for each source: its cache of code does not tell sources apart. */
	engine->tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);

	bool made = engine->tree && add_decoder(engine, client->unit->window.stream->etm) &&
		    ocsd_dt_set_gen_elem_outfn(engine->tree, take_element, engine) == OCSD_OK &&
		    attach_code(engine);

	leave_opencsd();
	if (made)
		return engine;
	opencsd_destroy(engine);
	return NULL;
}

void opencsd_destroy(struct opencsd_engine *engine)
{
	if (!engine)
		return;
	enter_opencsd();
	if (engine->tree)
		ocsd_destroy_dcd_tree(engine->tree);
	leave_opencsd();
	free(engine);
}

void opencsd_report_from(struct opencsd_engine *engine, uint64_t position, bool begins)
{
	engine->reports_from = position;
	engine->begins = begins;
}

void opencsd_note_address(struct opencsd_engine *engine, uint64_t position)
{
	engine->addresses[engine->address_count++ % FEED_SIZE] = position;
}

static void process_waiting(struct opencsd_engine *engine)
{
	if (!engine->waiting_size)
		return;
	enter_opencsd();
	opencsd_drop_stale_code(engine);
	for (size_t done = 0; done < engine->waiting_size;) {
		uint32_t used = 0;
		ocsd_datapath_resp_t response = ocsd_dt_process_data(
			engine->tree, OCSD_OP_DATA,
			(ocsd_trc_index_t)(engine->waiting_position + done),
			(uint32_t)(engine->waiting_size - done), engine->waiting + done, &used);

		if (OCSD_DATA_RESP_IS_FATAL(response)) {
			tell_range(engine, false);
			unit_gap(engine->client.unit, AUXFLOW_CAUSE_CORRUPT, GAP_DECODED);
			ocsd_dt_process_data(engine->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
		}
		done += MAX(used, 1);
	}
	leave_opencsd();
	engine->waiting_position += engine->waiting_size;
	engine->waiting_size = 0;
}

void opencsd_feed(struct opencsd_engine *engine, uint64_t position, const uint8_t *bytes,
		  size_t size)
{
	if (position != engine->waiting_position + engine->waiting_size) {
		process_waiting(engine);
		engine->waiting_position = position;
	}
	for (size_t i = 0; i < size; i++) {
		engine->waiting[engine->waiting_size++] = bytes[i];
		if (engine->waiting_size == FEED_SIZE)
			process_waiting(engine);
	}
}

void opencsd_flush(struct opencsd_engine *engine)
{
	process_waiting(engine);
	tell_range(engine, false);
}

void opencsd_finish(struct opencsd_engine *engine)
{
	process_waiting(engine);
	enter_opencsd();
	ocsd_dt_process_data(engine->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	leave_opencsd();
	tell_range(engine, false);
}
