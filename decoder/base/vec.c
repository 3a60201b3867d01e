#include "decoder/base/vec.h"

#include "decoder/base/compiler.h"

bool vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(wanted, *capacity * 2);
	void *items;

	memcpy(&items, items_pointer, sizeof items);
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof items);
	*capacity = grown;
	return true;
}
