/* What simpleperf saves about code: kallsyms, and for some files their symbols and their place. */
#include "formats/read/perf/reading.h"

enum file_type {
	TYPE_KERNEL,
	TYPE_MODULE,
	TYPE_ELF,
};

/* The fields of FILE2, which is a protocol buffer for each file. */
enum {
	FILE_PATH = 1,
	FILE_TYPE,
	FILE_ADDRESS,
	FILE_SYMBOL,
	FILE_ELF = 6,
	FILE_MODULE,
	SYMBOL_ADDRESS = 1,
	SYMBOL_SIZE,
	SYMBOL_NAME,
	DETAIL_OFFSET = 1,
};

bool read_kernel_symbols(struct reading *reading, struct cursor bytes)
{
	uint32_t size = take32(&bytes);
	const char *text = (const char *)take_bytes(&bytes, size);

	return !text ||
	       (reading->capture->kallsyms = pool_text(&reading->capture->strings, text, size)) ||
	       fail_memory(reading->error);
}

static bool add_symbol(struct reading *reading, uint64_t address, uint64_t size, const char *name,
		       size_t name_size)
{
	struct saved_symbol symbol = {
		address, size, pool_text(&reading->capture->strings, name ?: "", name_size)
	};

	return (symbol.name && vec_push(&reading->capture->saved_symbols, symbol)) ||
	       fail_memory(reading->error);
}

static bool keep_file(struct reading *reading, const char *path, size_t path_size, uint64_t type,
		      struct saved_file file)
{
	const char *name = pool_text(&reading->capture->strings, path ?: "", path_size);

	file.end_symbol = reading->capture->saved_symbols.count;
	return type > TYPE_ELF ||
	       (name && vec_add(&reading->saved_files, &reading->saved_file_by_name,
				(uintptr_t)name, file)) ||
	       fail_memory(reading->error);
}

static const char *take_unpadded(struct cursor *bytes)
{
	return (const char *)take_bytes(
		bytes, bytes->left ? strnlen((const char *)bytes->at, bytes->left) + 1 : 1);
}

bool read_saved_files(struct reading *reading, struct cursor *bytes)
{
	while (bytes->left && !bytes->failed) {
		struct cursor entry = take_cursor(bytes, take32(bytes));
		const char *path = take_unpadded(&entry);
		uint32_t type = take32(&entry);
		struct saved_file file = { .address = take64(&entry),
					   .first_symbol = reading->capture->saved_symbols.count };

		for (uint32_t count = take32(&entry); count && !entry.failed; count--) {
			uint64_t address = take64(&entry), size = take32(&entry);

			if (!add_symbol(reading, address, size, take_unpadded(&entry), SIZE_MAX))
				return false;
		}
		/* Older versions end here. */
		file.is_placed = entry.left >= 8;
		file.offset = file.is_placed ? take64(&entry) : 0;
		if (!entry.failed && !keep_file(reading, path, SIZE_MAX, type, file))
			return false;
	}
	return true;
}

static uint64_t take_varint(struct cursor *bytes)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = take8(bytes);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

struct field {
	uint64_t number, value;
	struct cursor content;
};

static bool next_field(struct cursor *message, struct field *field)
{
	if (!message->left)
		return false;

	uint64_t tag = take_varint(message);

	*field = (struct field){ .number = tag >> 3, .value = take_varint(message) };
	if ((tag & 7) == 2)
		field->content = take_cursor(message, field->value);
	else if (tag & 7)
		message->failed = true;
	return !message->failed;
}

static struct field find_field(struct cursor message, uint64_t number)
{
	for (struct field field; next_field(&message, &field);)
		if (field.number == number)
			return field;
	return (struct field){ 0 };
}

bool read_saved_files2(struct reading *reading, struct cursor *bytes)
{
	while (bytes->left && !bytes->failed) {
		struct cursor entry = take_cursor(bytes, take32(bytes));
		struct cursor path = find_field(entry, FILE_PATH).content;
		uint64_t type = find_field(entry, FILE_TYPE).value;
		struct field detail = find_field(entry, type == TYPE_ELF ? FILE_ELF : FILE_MODULE);
		struct saved_file file = { .address = find_field(entry, FILE_ADDRESS).value,
					   .offset =
						   find_field(detail.content, DETAIL_OFFSET).value,
					   .is_placed = detail.number,
					   .first_symbol = reading->capture->saved_symbols.count };

		for (struct field field; next_field(&entry, &field);) {
			if (field.number != FILE_SYMBOL)
				continue;

			struct cursor name = find_field(field.content, SYMBOL_NAME).content;

			if (!add_symbol(reading, find_field(field.content, SYMBOL_ADDRESS).value,
					find_field(field.content, SYMBOL_SIZE).value,
					(const char *)name.at, name.left))
				return false;
		}
		if (!entry.failed &&
		    !keep_file(reading, (const char *)path.at, path.left, type, file))
			return false;
	}
	return true;
}

bool apply_saved_files(struct reading *reading)
{
	const char *kernel;

	if (!intern(reading->capture, KERNEL_NAME, &kernel, reading->error))
		return false;
	vec_foreach (file, &reading->capture->code_files) {
		const struct saved_file *saved =
			vec_find(&reading->saved_files, &reading->saved_file_by_name,
				 (uintptr_t)(file->kind == CODE_KERNEL ? kernel : file->name));

		if (saved)
			file->saved = *saved;
	}
	return true;
}
