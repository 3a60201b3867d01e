/* The symbol of an ifunc is its resolver, whose code takes the address of each variant. */
#include "decoder/base/radix_sort.h"
#include "decoder/code/sections.h"
#include "decoder/code/symbols/sources.h"

enum {
	LONGEST_RESOLVER = 2048
};

struct resolver {
	struct symbol_table *table;
	VEC(const char *) names; /* for its variants, the usual one first */
	symbol_list *aliases;
};

static bool add_variant(struct resolver *resolver, uint64_t address)
{
	uint64_t same_until;
	struct symbol *variant = (struct symbol *)symbol_at(resolver->table, address, &same_until);

	if (!variant || variant->address != address || variant->kind != SYMBOL_FUNCTION)
		return true;
	vec_foreach (name, &resolver->names) {
		struct symbol alias = { .address = address, .name = *name, .rank = RANK_NAMELESS };

		if (variant->rank == RANK_NAMELESS && name == resolver->names.items &&
		    (!variant->name || symbol_is_better(&alias, variant)))
			variant->name = *name;
		if (!vec_push(resolver->aliases, alias))
			return false;
	}
	return true;
}

static bool scan_x86(struct resolver *resolver, const uint8_t *code, size_t size, uint64_t address)
{
	for (size_t at = 0; at + 7 <= size; at++)
		if ((load32(code + at) & 0xc7fffb) == 0x058d48 && /* lea disp(%rip), %reg */
		    !add_variant(resolver,
				 address + at + 7 +
					 (uint64_t)sign_extend(load32(code + at + 3), 32)))
			return false;
	return true;
}

static bool scan_a64(struct resolver *resolver, const uint8_t *code, size_t size, uint64_t address)
{
	uint64_t pages[32] = { 0 };

	for (size_t at = 0; at + 4 <= size; at += 4) {
		uint32_t word = load32(code + at);

		if ((word & 0x9f000000) == 0x90000000)
			pages[word & 31] = adrp_page(word, address + at);
		else if ((word & 0xffc00000) == 0x91000000 && /* ADD */
			 !add_variant(resolver, pages[word >> 5 & 31] + (word >> 10 & 0xfff)))
			return false;
	}
	return true;
}

static bool add_name(struct resolver *resolver, const struct symbol *symbol)
{
	if (!symbol->name || strchr(symbol->name, '@'))
		return true;

	const char *name = symbols_make_name(resolver->table, symbol->name, "@ifunc");

	return name && vec_push(&resolver->names, name);
}

bool name_ifunc_variants(const struct image *image, struct symbol_table *table)
{
	enum {
		MOST_NAMES = 16
	};
	symbol_list aliases = { 0 };
	struct resolver resolver = { .table = table, .aliases = &aliases };
	bool added = true;

	vec_foreach (symbol, &table->symbols) {
		size_t size = MIN(symbol->size, LONGEST_RESOLVER);
		const uint8_t *code = symbol->kind == SYMBOL_RESOLVER
					      ? image_bytes_at(image, symbol->address, size)
					      : NULL;

		if (!code || !added)
			continue;
		resolver.names.count = 0;
		added = add_name(&resolver, symbol);
		for_each_alias (alias, table, symbol)
			added = added &&
				(resolver.names.count == MOST_NAMES || add_name(&resolver, alias));
		added = added && (image->architecture == ARCHITECTURE_X86 ? scan_x86 : scan_a64)(
					 &resolver, code, size, symbol->address);
	}
	vec_foreach (alias, &aliases)
		added = added && vec_push(&table->aliases, *alias);
	added = added && (!aliases.count || vec_radix_sort(&table->aliases, address, 0));
	vec_free(&aliases);
	vec_free(&resolver.names);
	return added;
}
