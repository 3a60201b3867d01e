#include "formats/write/script/lines.h"

#include "decoder/code/dwarf/source_lines.h"
#include "decoder/code/isa/disassembly.h"
#include "formats/base/padding.h"
#include "formats/write/script/data_source.h"
#include "formats/write/script/rewrite.h"

#include <gelf.h>

enum {
	LONGEST_INSTRUCTION = 15,
	LONGEST_ADDRESS_NAME = 8 * LONGEST_NAME + 64,
	INDENT = 4,
	SPE_MISPREDICTED = 1 << 7,
};

/* ---- Addresses ---- */

static const struct address_name *name_of(struct script_lines *lines, const struct row *row,
					  uint64_t address)
{
	return find_name(&lines->names, &row->context->view, address);
}

static char *put_symbol(char *out, const struct script_lines *lines,
			const struct address_name *named, bool with_offset)
{
	return mempcpy(out, name_text(&lines->names, named),
		       (size_t)named->symbol_size + (with_offset ? named->offset_size : 0));
}

static char *put_file(char *out, const struct script_lines *lines, const struct address_name *named)
{
	const char *name =
		name_text(&lines->names, named) + named->symbol_size + named->offset_size;
	size_t width = MIN(lines->style->request.options.file_width, LONGEST_NAME);

	*out++ = '(';
	out = align_left(out, mempcpy(out, name, named->file_size), named->has_file ? width : 0);
	return stpcpy(out, ")");
}

static char *put_names(char *out, const struct script_lines *lines, uint32_t fields,
		       const struct address_name *named)
{
	if (fields & SHOW_SYM)
		out = put_symbol(stpcpy(out, " "), lines, named, fields & SHOW_SYMOFF);
	return fields & SHOW_DSO ? put_file(stpcpy(out, " "), lines, named) : out;
}

static char *put_named(char *out, struct script_lines *lines, uint32_t fields,
		       const struct row *row, uint64_t address)
{
	out = put_address(out, address);
	return fields & (SHOW_SYM | SHOW_DSO)
		       ? put_names(out, lines, fields, name_of(lines, row, address))
		       : out;
}

static char *put_source_line(char *out, const struct script_lines *lines, uint32_t fields,
			     const struct row *row, uint64_t address)
{
	if (!(fields & SHOW_SRCLINE))
		return out;

	struct auxflow_code *store = lines->names.store;
	struct location location = view_locate(&row->context->view, store, address);
	struct source_line line = { .file = "" };

	if (!location.dso)
		return out;
	if (location.dso->image)
		source_lines_at(store, location.dso->image, location.link_address, &line, 1);

	const char *slash = strrchr(line.file, '/');

	out = put_escaped(stpcpy(out, "\n  "), slash ? slash + 1 : line.file);
	return put_decimal(stpcpy(out, ":"), line.line);
}

/* The newline, and then the place for the text of the row's source line. */
static char *put_ending(char *out, const struct script_lines *lines, uint32_t fields,
			const struct row *row)
{
	*out++ = '\n';
	if (!(fields & SHOW_SRCCODE) || !lines->style->is_rewritten)
		return out;

	struct auxflow_code *store = lines->names.store;
	struct location location = view_locate(&row->context->view, store, row->ip);
	struct source_line line;

	return location.dso && location.dso->image &&
			       source_lines_at(store, location.dso->image, location.link_address,
					       &line, 1)
		       ? put_mark(out, SOURCE_MARK, &line, sizeof line)
		       : out;
}

/* ---- What ran ---- */

static const char *branch_name(const struct row *row)
{
	enum {
		X86_INT = 0xcd,
		X86_IRET = 0xcf
	};
	bool is_x86 = row->size && isa_is_x86(row->isa);

	switch (row->kind) {
	case AUXFLOW_KIND_NONE:
		return row->size && instruction_decode(row->isa, row->bytes, row->size).control ==
					       CONTROL_CONDITIONAL
			       ? "jcc"
			       : "";
	case AUXFLOW_KIND_JUMP:
		return "jmp";
	case AUXFLOW_KIND_CONDITIONAL:
		return "jcc";
	case AUXFLOW_KIND_CALL:
		return "call";
	case AUXFLOW_KIND_RETURN:
		return "return";
	case AUXFLOW_KIND_SYSCALL:
		return is_x86 && (row->size == 1 || row->bytes[0] == X86_INT) ? "int" : "syscall";
	case AUXFLOW_KIND_SYSRET:
		return !is_x86 || row->bytes[row->size - 1] == X86_IRET ? "iret" : "sysret";
	case AUXFLOW_KIND_BEGIN:
		return "tr strt";
	case AUXFLOW_KIND_INTERRUPT:
		return row->to ? "hw int" : "async";
	case AUXFLOW_KIND_ABORT:
		return "tx abrt";
	default:
		return "";
	}
}

static char *put_flags(char *out, const struct row *row)
{
	bool ends_trace = row->kind == AUXFLOW_KIND_END || (row->has_to && !row->to);
	char *end = stpcpy(stpcpy(out, ends_trace ? "  tr end  " : "  "), branch_name(row));

	return align_left(out, end, 24);
}

/* The period, the event's name and the flags. */
static char *put_kind(char *out, const struct script_style *style, uint32_t fields,
		      const struct script_event *event)
{
	if (fields & SHOW_PERIOD)
		out = stpcpy(put_number(out, (int64_t)event->period, 10), " ");
	if (fields & SHOW_EVENT) {
		char *end = event->has_modifier ? stpcpy(stpcpy(out, event->name), style->modifier)
						: put_escaped(out, event->name);

		out = stpcpy(align_right(out, end, style->name_width), ": ");
	}
	return fields & SHOW_FLAGS ? put_flags(out, &event->row) : out;
}

static char *put_ipc(char *out, struct ipc ipc)
{
	if (!ipc.cycles)
		return out;

	uint64_t hundredths = ipc.instructions * 100 / ipc.cycles;

	out = put_decimal(stpcpy(out, " \t IPC: "), (int64_t)(hundredths / 100));
	put_decimal(out, (int64_t)(100 + hundredths % 100));
	*out = '.';
	out = put_decimal(stpcpy(out + 3, " ("), (int64_t)ipc.instructions);
	return stpcpy(put_decimal(stpcpy(out, "/"), (int64_t)ipc.cycles), ") ");
}

/* A sample is no step of the flow, so its file must tell. That of 32-bit Arm has two sets. */
static bool find_isa_of_sample(const struct script_lines *lines, const struct image *image,
			       enum isa *isa)
{
	enum trace_pmu pmu = lines->style->capture->recorded.pmu;
	bool is_arm = pmu == PMU_CORESIGHT || pmu == PMU_ARM_SPE;
	bool is_narrow = image && image->elf && gelf_getclass(image->elf) == ELFCLASS32;

	*isa = is_arm ? ISA_A64 : is_narrow ? ISA_X86_32 : ISA_X86_64;
	return !is_arm || !is_narrow;
}

/* An interrupt shows the instruction that it came before. */
static struct row with_code(const struct script_lines *lines, struct row row)
{
	if (row.size || !row.ip)
		return row;

	struct code_lookup code = view_lookup(&row.context->view, lines->names.store, row.ip);
	uint64_t offset = code.mapping ? row.ip - code.mapping->start : 0;
	size_t size = code.mapping && code.region
			      ? region_load(code.region, offset, LONGEST_INSTRUCTION)
			      : 0;

	if (!size || (!row.has_ip && !find_isa_of_sample(lines, code.region->image, &row.isa)))
		return row;
	row.bytes = code.region->bytes + offset;
	row.before = (uint8_t)region_look_back(code.region, row.isa, offset);

	struct instruction instruction = instruction_decode(row.isa, row.bytes, size);

	row.size = instruction.control < CONTROL_INVALID ? instruction.size : 0;
	return row;
}

static char *put_code(char *out, const struct script_lines *lines, uint32_t fields,
		      const struct row *subject)
{
	if (!(fields & (SHOW_INSN | SHOW_INSNLEN | SHOW_DISASM)))
		return out;

	const struct row whole = with_code(lines, *subject), *row = &whole;

	if (fields & SHOW_INSNLEN)
		out = put_decimal(stpcpy(out, " ilen: "), row->size);
	if (!row->size)
		return out;
	if (lines->style->request.options.disassembles && fields & SHOW_INSN)
		fields = SHOW_DISASM;
	if (fields & SHOW_INSN)
		out = stpcpy(out, " insn:");
	for (unsigned i = 0; fields & SHOW_INSN && i < row->size; i++)
		out = put_hex(put_hex(stpcpy(out, " "), row->bytes[i] >> 4), row->bytes[i] & 15);
	return fields & SHOW_DISASM
		       ? put_assembly(stpcpy(out, "\t\t"), lines->names.store, row->isa, row->bytes,
				      row->size, row->before, row->ip)
		       : out;
}

/* ---- Branches ---- */

/* The address in the function that a branch enters or leaves, or 0. */
static uint64_t callee_of(const struct branch *branch)
{
	if (branch->kind == AUXFLOW_KIND_CALL || branch->kind == AUXFLOW_KIND_SYSCALL ||
	    (branch->kind == AUXFLOW_KIND_INTERRUPT && branch->to) ||
	    branch->kind == AUXFLOW_KIND_BEGIN)
		return branch->to;
	return branch->kind == AUXFLOW_KIND_RETURN || branch->kind == AUXFLOW_KIND_SYSRET ||
			       !branch->to
		       ? branch->from
		       : 0;
}

void fit_callindent(struct branch_line *line, struct name_cache *names)
{
	enum {
		DEEPEST = 8192,
		MARGIN = 4,
		STEP = 32,
		SLACK = 52
	};
	uint64_t address = callee_of(&line->branch);

	if (!address)
		return;
	line->depth = MIN(line->depth, DEEPEST);

	const struct address_name *named = find_name(names, &line->context->view, address);
	uint32_t length = INDENT * line->depth + (named->has_symbol ? named->symbol_size : 16U);

	if (length > line->column_width || (length && length + SLACK < line->column_width))
		line->column_width = (length + MARGIN + STEP - 1) / STEP * STEP;
}

static char *put_indented(char *out, struct script_lines *lines, uint32_t fields,
			  const struct row *row, const struct branch_line *line)
{
	uint64_t address = callee_of(&line->branch);

	if (fields & SHOW_DSO && !(fields & (SHOW_IP | SHOW_ADDR)))
		out = stpcpy(put_file(out, lines, name_of(lines, row, row->ip)), "\t");
	if (!address)
		return put_spaces(out, line->column_width);

	const struct address_name *named = name_of(lines, row, address);
	char *end = put_spaces(out, (size_t)INDENT * line->depth);

	return align_left(out,
			  named->has_symbol ? put_symbol(end, lines, named, false)
					    : put_address(end, address),
			  line->column_width);
}

/* @line is NULL for one that depends on the code alone. */
static char *put_branch(char *out, struct script_lines *lines, const struct row *row,
			const struct branch_line *line)
{
	const struct script_style *style = lines->style;
	uint32_t fields = style->request.fields[TYPE_HARDWARE];
	struct script_event event = {
		.name = "branches", .has_modifier = true, .row = *row, .period = 1
	};

	out = put_kind(out, style, fields, &event);
	if (line && fields & SHOW_CALLINDENT)
		out = put_indented(out, lines, fields, row, line);
	if (fields & SHOW_IP)
		out = put_named(stpcpy(out, " "), lines, fields, row, row->ip);
	if (style->shows_targets)
		out = put_named(stpcpy(out, " => "), lines, fields, row, row->to);
	out = put_code(line ? put_ipc(out, line->ipc) : out, lines, fields, row);
	return put_ending(put_source_line(out, lines, fields, row, row->ip), lines, fields, row);
}

/* ---- Other events ---- */

static char *put_chain(char *out, struct script_lines *lines, uint32_t fields,
		       const struct script_event *event)
{
	*out++ = '\n';
	for (size_t i = 0; i <= event->caller_count; i++) {
		uint64_t address = i ? event->callers[event->caller_count - i] : event->row.ip;
		const struct address_name *named = name_of(lines, &event->row, address);

		out = put_names(put_address(stpcpy(out, "\t"), named->file_offset), lines,
				fields | SHOW_SYM, named);
		out = stpcpy(put_source_line(out, lines, fields, &event->row, address), "\n");
	}
	return out;
}

static char *put_branch_end(char *out, struct script_lines *lines, uint32_t fields,
			    const struct row *row, uint64_t address)
{
	if (fields & SHOW_BRSTACK && !(fields & SHOW_DSO))
		return put_hex_over(stpcpy(out, "0x"), address);

	const struct address_name *named = name_of(lines, row, address);

	if (fields & SHOW_BRSTACK || !(fields & SHOW_BRSTACKSYM))
		out = put_hex_over(stpcpy(out, "0x"),
				   fields & SHOW_BRSTACK ? address : named->file_offset);
	else
		out = put_symbol(out, lines, named, true);
	return fields & SHOW_DSO ? put_file(out, lines, named) : out;
}

static char *put_last_branches(char *out, struct script_lines *lines, uint32_t fields,
			       const struct script_event *event)
{
	bool by_name = fields & SHOW_BRSTACKSYM && !(fields & SHOW_BRSTACK);
	bool is_arm = lines->style->capture->recorded.pmu == PMU_CORESIGHT;
	const char *usual_flags = is_arm ? "/P/-/-/0/ " : "/-/-/-/0/ ";

	for (size_t i = event->branch_count; i--;) {
		const struct branch *branch = &event->branches[i];

		if (!by_name)
			*out++ = ' ';
		out = put_branch_end(out, lines, fields, &event->row, branch->from);
		out = put_branch_end(stpcpy(out, "/"), lines, fields, &event->row, branch->to);
		if (event->spe)
			out += sprintf(out, "/%c/-/-/%u/ ",
				       event->spe->value & SPE_MISPREDICTED ? 'M' : 'P',
				       event->weight);
		else
			out = mempcpy(out,
				      branch->kind == AUXFLOW_KIND_ABORT ? "/-/-/A/0/ "
									 : usual_flags,
				      sizeof "/-/-/-/0/");
	}
	return out;
}

static char *put_event(char *out, struct script_lines *lines, const struct script_event *event)
{
	const struct row *row = &event->row;
	uint32_t fields = lines->style->request.fields[event->type];

	out = put_kind(out, lines->style, fields, event);
	if (fields & SHOW_SYNTH && event->payload)
		out = align_left(out, stpcpy(out, event->payload), 34);
	if (fields & SHOW_ADDR)
		out = put_address(out, row->has_to ? row->to : event->data_address);
	if (fields & SHOW_DATA_SRC)
		out = put_data_source(out, event);
	if (fields & SHOW_WEIGHT)
		out = put_number(out, event->weight, 16);
	if (fields & SHOW_IP && event->has_chain)
		out = put_chain(out, lines, fields, event);
	else if (fields & SHOW_IP)
		out = put_source_line(put_named(stpcpy(out, " "), lines, fields, row, row->ip),
				      lines, fields, row, row->ip);
	if (fields & (SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF))
		out = put_last_branches(out, lines, fields, event);
	out = put_code(put_ipc(out, event->ipc), lines, fields, row);
	if (fields & SHOW_PHYS_ADDR)
		out = put_address(out, event->spe ? event->spe->spe.physical_address : 0);
	return put_ending(out, lines, fields, row);
}

/* ---- Whole lines ---- */

static char *put_prefix(char *out, struct script_lines *lines, uint64_t time,
			const struct context *context, bool is_padded)
{
	const struct prefixes *prefixes = line_prefixes(
		&lines->writer, &(struct span_view){ .time = time, .context = context });
	bool trims = !is_padded && lines->style->request.fields[TYPE_HARDWARE] & SHOW_COMM;
	size_t start = 0;

	while (trims && start < prefixes->starts[1] && prefixes->text[start] == ' ')
		start++;
	return mempcpy(out, prefixes->text + start, prefixes->starts[1] - start);
}

static bool end_line(const struct script_lines *lines, byte_buffer *out, const char *end)
{
	out->count = (size_t)(end - out->items);
	return !lines->names.out_of_memory;
}

bool write_event(struct script_lines *lines, uint64_t time, const struct script_event *event,
		 byte_buffer *out)
{
	uint32_t fields = lines->style->request.fields[event->type];
	char *fraction;

	if (!fields)
		return true;
	if (!vec_reserve(out, LONGEST_LINE + (event->caller_count + event->branch_count) * 2 *
						     LONGEST_ADDRESS_NAME))
		return false;

	char *end = out->items + out->count;

	if (event->type == TYPE_HARDWARE)
		end = put_prefix(end, lines, time, event->row.context,
				 !event->has_chain || !(fields & SHOW_IP));
	else
		end = put_origin(end, lines->style, fields, time, event->row.context, &fraction);
	return end_line(lines, out, put_event(end, lines, event));
}

bool write_branch(struct script_lines *lines, const struct branch_line *line, byte_buffer *out)
{
	const struct graph *graph = &lines->names.store->graph;
	const struct branch *branch = &line->branch;
	struct step step = { .ip = branch->from + branch->size - graph->nodes[branch->node].size,
			     .to = branch->to,
			     .node = branch->node,
			     .kind = branch->kind };
	struct row row = row_of_branch(graph, &step, line->context);

	if (!vec_reserve(out, (size_t)LONGEST_LINE))
		return false;

	char *end = put_prefix(out->items + out->count, lines, line->time, line->context, true);

	return end_line(lines, out, put_branch(end, lines, &row, line));
}

/* ---- The layout ---- */

static void make_prefixes(struct line_layout *layout, const struct span_view *span,
			  struct prefixes *prefixes)
{
	const struct script_style *style = ((struct script_lines *)layout)->style;
	char *fraction = prefixes->text;
	char *end = put_origin(prefixes->text, style, style->request.fields[TYPE_HARDWARE],
			       span->time, span->context, &fraction);

	prefixes->fraction = (uint16_t)(fraction - prefixes->text);
	prefixes->starts[++prefixes->count] = (uint16_t)(end - prefixes->text);
}

static char *put_parts(struct line_layout *layout, char *out, const struct row *row,
		       enum line_subject subject)
{
	struct script_lines *lines = (struct script_lines *)layout;
	struct script_event event = {
		.name = "instructions", .has_modifier = true, .row = *row, .period = 1
	};

	if (subject == LINE_OF_INSTRUCTION)
		out = end_part(out, put_event(begin_part(out), lines, &event));
	else if (style_shows_branch(lines->style, row->kind, row->to))
		out = end_part(out, put_branch(begin_part(out), lines, row, NULL));
	return lines->names.out_of_memory ? NULL : out;
}

struct script_lines *script_lines_create(const struct script_style *style,
					 struct perf_symbols *symbols, struct line_store *store)
{
	const struct script_request *request = &style->request;
	struct script_lines *lines = calloc(1, sizeof *lines);

	if (!lines)
		return NULL;
	lines->layout =
		(struct line_layout){ .shows_instructions = style_shows_each_instruction(style),
				      .shows_branches = request->itrace.branches,
				      .in_microseconds =
					      !request->options.nanoseconds && !style->is_rewritten,
				      .make_prefixes = make_prefixes,
				      .put_parts = put_parts };
	lines->style = style;
	lines->names.store = style->capture->history.store;
	lines->names.symbols = symbols;
	if (line_writer_init(&lines->writer, store, &lines->layout, lines->names.store))
		return lines;
	script_lines_destroy(lines);
	return NULL;
}

void script_lines_destroy(struct script_lines *lines)
{
	line_writer_deinit(&lines->writer);
	vec_free(&lines->names.text);
	free(lines);
}
