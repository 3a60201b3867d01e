#include "decoder/backends/bts/handlers.h"

/* Of Linux 5.8 and later, but for the two tables of stubs, which every version has. */
static const char *const prefixes[] = {
	"irq_entries_start", "spurious_entries_start", "asm_exc_",
	"asm_sysvec_",       "asm_common_interrupt",   "asm_fred_entrypoint_",
};

/* Before 5.8. Drivers have functions with such endings too, so each name must match whole. */
static const char *const older_names[] = {
	"alignment_check",
	"apic_timer_interrupt",
	"async_page_fault",
	"bounds",
	"call_function_interrupt",
	"call_function_single_interrupt",
	"coprocessor_error",
	"coprocessor_segment_overrun",
	"debug",
	"deferred_error_interrupt",
	"device_not_available",
	"divide_error",
	"double_fault",
	"error_interrupt",
	"general_protection",
	"hv_stimer0_callback_vector",
	"hyperv_callback_vector",
	"hyperv_reenlightenment_vector",
	"acrn_hv_callback_vector",
	"int3",
	"invalid_TSS",
	"invalid_op",
	"irq_move_cleanup_interrupt",
	"irq_work_interrupt",
	"kvm_posted_intr_ipi",
	"kvm_posted_intr_nested_ipi",
	"kvm_posted_intr_wakeup_ipi",
	"machine_check",
	"nmi",
	"overflow",
	"page_fault",
	"reboot_interrupt",
	"reschedule_interrupt",
	"segment_not_present",
	"simd_coprocessor_error",
	"spurious_interrupt",
	"spurious_interrupt_bug",
	"stack_segment",
	"thermal_interrupt",
	"threshold_interrupt",
	"uv_bau_message_intr1",
	"x86_platform_ipi",
	"xen_hvm_callback_vector",
};

static bool has_prefix(const char *name)
{
	for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++)
		if (*name == *prefixes[i] && !strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

static bool is_older_name(const char *name)
{
	/* Up to 4.13, handlers have twins for when their tracepoints are on. */
	if (!strncmp(name, "trace_", strlen("trace_")))
		name += strlen("trace_");
	for (size_t i = 0; i < ARRAY_COUNT(older_names); i++)
		if (*name == *older_names[i] && !strcmp(name, older_names[i]))
			return true;
	return false;
}

static bool names_handlers(struct auxflow_code *store, const struct dso *dso)
{
	const struct symbol_table *table = dso->image   ? store_symbols(store, dso->image)
					   : dso->names ? dso->names->symbols
							: NULL;

	if (table)
		vec_foreach (symbol, &table->symbols)
			if (symbol->name && has_prefix(symbol->name))
				return true;
	return false;
}

enum target_kind bts_classify_target(struct handler_names *names, const struct walker *walker,
				     uint64_t address)
{
	struct auxflow_code *store = walker->worker->store;
	struct location location = view_locate(&walker->view, store, address);
	const struct symbol *symbol = location.symbol;

	if (!location.dso)
		return TARGET_UNNAMED;
	if (location.dso->file->kind > CODE_KERNEL)
		return TARGET_ORDINARY;
	if (symbol && symbol->name &&
	    (has_prefix(symbol->name) ||
	     (symbol->address == location.link_address && is_older_name(symbol->name))))
		return TARGET_HANDLER;
	if (names->dso != location.dso)
		*names =
			(struct handler_names){ location.dso, names_handlers(store, location.dso) };
	return names->are_known ? TARGET_ORDINARY : TARGET_UNNAMED;
}
