/* Stripping leaves .eh_frame, whose entries (FDEs) still tell where each function lies. */
#include "decoder/code/sections.h"
#include "decoder/code/symbols/sources.h"

#include <dwarf.h>

struct frames {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	unsigned pointer_size;
};

static unsigned encoded_size(const struct frames *frames, uint8_t encoding)
{
	static const uint8_t sizes[8] = {
		[DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8
	};

	return encoding & 7 ? sizes[encoding & 7] : frames->pointer_size;
}

static const uint8_t *skip_number(const uint8_t *at, const uint8_t *end)
{
	while (at < end && *at++ & 0x80)
		continue;
	return at;
}

/* How the FDEs of the CIE at @offset write the address of their code (R) or LSDA (L); or
 * DW_EH_PE_omit. */
static uint8_t address_encoding(const struct frames *frames, size_t offset, uint8_t wanted)
{
	enum {
		AUGMENTATION = 9,
		NUMBERS_BEFORE_DATA = 4
	};
	const uint8_t *end = frames->bytes + frames->size,
		      *letter = frames->bytes + offset + AUGMENTATION;
	const uint8_t *at =
		letter < end ? memchr(letter, 0, MIN((size_t)(end - letter), 16)) : NULL;

	if (!at || *letter != 'z')
		return at && !*letter && wanted == 'R' ? DW_EH_PE_absptr : DW_EH_PE_omit;
	at++;
	for (unsigned i = 0; i < NUMBERS_BEFORE_DATA; i++)
		at = skip_number(at, end);
	for (; *++letter && at < end; at += *letter == 'L' || *letter == 'P' || *letter == 'R') {
		if (*letter == wanted)
			return *at;
		if (*letter == 'P')
			at += MIN(encoded_size(frames, *at), (size_t)(end - at) - 1);
	}
	return wanted == 'R' ? DW_EH_PE_absptr : DW_EH_PE_omit;
}

static uint64_t load_encoded(const uint8_t *at, unsigned size)
{
	return size == 8 ? load64(at)
			 : (uint64_t)sign_extend(size == 4 ? load32(at) : load16(at), 8 * size);
}

/* Whether an FDE's program describes a frame before it advances. @at is its augmentation's size. */
static bool begins_inside_frame(const uint8_t *at, const uint8_t *end)
{
	if (at >= end || *at >= end - at - 1)
		return false;
	at += 1 + *at;
	return (*at & 0xc0) == DW_CFA_offset || *at == DW_CFA_def_cfa ||
	       *at == DW_CFA_def_cfa_offset || *at == DW_CFA_def_cfa_expression;
}

/* @at is the size of the FDE's augmentation, which is the address of its LSDA. */
static bool add_handlers(const struct frames *frames, struct symbol_table *table,
			 const struct symbol *symbol, uint8_t encoding, const uint8_t *at,
			 const uint8_t *end)
{
	unsigned size = encoded_size(frames, encoding);

	if ((encoding & 0xf0) > DW_EH_PE_pcrel || !size || end - at <= size)
		return true;

	uint64_t value = load_encoded(++at, size);
	uint64_t base =
		encoding & DW_EH_PE_pcrel ? frames->address + (uint64_t)(at - frames->bytes) : 0;

	return !value ||
	       vec_push(&table->handlers,
			(struct exception_table){ symbol->address, symbol->size, base + value });
}

static bool add_entries(const struct frames *frames, struct symbol_table *table)
{
	enum {
		HEADER_SIZE = 8
	};
	size_t known_cie = SIZE_MAX;
	uint8_t encoding = DW_EH_PE_omit, lsda_encoding = DW_EH_PE_omit;

	for (size_t at = 0, length; frames->size - at >= HEADER_SIZE; at += 4 + length) {
		uint32_t back = load32(frames->bytes + at + 4);

		length = load32(frames->bytes + at);
		if (length < 4 || length > frames->size - at - 4)
			break;
		if (!back || back > at + 4)
			continue;
		if (at + 4 - back != known_cie) {
			known_cie = at + 4 - back;
			encoding = address_encoding(frames, known_cie, 'R');
			lsda_encoding = address_encoding(frames, known_cie, 'L');
		}

		unsigned size = encoded_size(frames, encoding);
		const uint8_t *fields = frames->bytes + at + HEADER_SIZE;

		if ((encoding & 0xf0) > DW_EH_PE_pcrel || !size || length < 4 + 2 * size)
			continue;

		uint64_t base = encoding & DW_EH_PE_pcrel ? frames->address + at + HEADER_SIZE : 0;
		struct symbol symbol = { .address = base + load_encoded(fields, size),
					 .size = (uint32_t)load_encoded(fields + size, size),
					 .rank = RANK_NAMELESS };

		const uint8_t *rest = fields + 2 * (size_t)size,
			      *end = frames->bytes + at + 4 + length;

		if (encoding != DW_EH_PE_absptr && begins_inside_frame(rest, end))
			symbol.kind = SYMBOL_PART;
		if (symbol.size &&
		    !(vec_push(&table->symbols, symbol) &&
		      add_handlers(frames, table, &symbol, lsda_encoding, rest, end)))
			return false;
	}
	return true;
}

bool add_unwind_symbols(const struct image *image, struct symbol_table *table)
{
	struct section section = find_section(image, ".eh_frame");
	const Elf_Data *data = section_bytes(image, section.handle);

	return !data || !data->d_buf ||
	       add_entries(&(struct frames){ data->d_buf, data->d_size, section.header.sh_addr,
					     gelf_getclass(image->elf) == ELFCLASS32 ? 4 : 8 },
			   table);
}
