#include "decoder/code/symbols/landing_pads.h"

#include "decoder/base/bytes.h"

#include <dwarf.h>

/* Past the end, all numbers are 0. */
struct call_sites {
	const uint8_t *at, *end;
	uint8_t encoding;
	uint64_t function;
};

/* Offsets from the function's start. */
struct call_site {
	uint64_t start, size, pad;
};

static uint64_t read_number(struct call_sites *sites, uint8_t encoding)
{
	unsigned size = encoding == DW_EH_PE_udata4 || encoding == DW_EH_PE_sdata4 ? 4 : 0;
	uint64_t value = 0;

	for (unsigned i = 0; sites->at < sites->end && i < (size ?: 9); i++) {
		uint64_t byte = *sites->at++;

		value |= size ? byte << 8 * i : (byte & 0x7f) << 7 * i;
		if (!size && byte < 0x80)
			break;
	}
	return value;
}

/* Those of the function at @address. There are none if its pads lie elsewhere, which is rare. */
static struct call_sites call_sites_at(const struct image *image, uint64_t address)
{
	enum {
		LONGEST_HEADER = 21,
		LONGEST_TABLE = 1 << 20
	};
	const struct symbol_table *table = image->symbols;
	size_t before = table ? vec_count_at_most(&table->handlers, function, address) : 0;
	const struct exception_table *found = before ? &table->handlers.items[before - 1] : NULL;
	const struct load_segment *segment =
		found ? image_segment_at_address(image, found->address) : NULL;

	if (!segment || address - found->function >= found->size)
		return (struct call_sites){ 0 };

	uint64_t size = MIN(segment->address + segment->size - found->address, LONGEST_HEADER);
	const uint8_t *header = size >= 4 ? image_bytes_at(image, found->address, size) : NULL;

	if (!header || header[0] != DW_EH_PE_omit)
		return (struct call_sites){ 0 };

	struct call_sites sites = { header + 2, header + size, 0, found->function };

	if (header[1] != DW_EH_PE_omit)
		read_number(&sites, DW_EH_PE_uleb128); /* where the types are */
	sites.encoding = (uint8_t)read_number(&sites, DW_EH_PE_uleb128);
	size = read_number(&sites, DW_EH_PE_uleb128);
	sites.at = size > LONGEST_TABLE
			   ? NULL
			   : image_bytes_at(image, found->address + (uint64_t)(sites.at - header),
					    size);
	sites.end = sites.at ? sites.at + size : NULL;
	return sites;
}

static bool next_site(struct call_sites *sites, struct call_site *site)
{
	if (sites->at == sites->end)
		return false;
	site->start = read_number(sites, sites->encoding);
	site->size = read_number(sites, sites->encoding);
	site->pad = read_number(sites, sites->encoding);
	read_number(sites, DW_EH_PE_uleb128); /* its action */
	return true;
}

bool is_landing_pad(const struct image *image, uint64_t address)
{
	struct call_sites sites = call_sites_at(image, address);

	for (struct call_site site; next_site(&sites, &site);)
		if (site.pad && sites.function + site.pad == address)
			return true;
	return false;
}

uint64_t landing_pad_of(const struct image *image, uint64_t address)
{
	struct call_sites sites = call_sites_at(image, address);

	for (struct call_site site; next_site(&sites, &site);)
		if (address - sites.function - site.start < site.size)
			return site.pad ? sites.function + site.pad : 0;
	return 0;
}
