/* The input is a byte that chooses the parser, and then one or two texts with a form feed between.
 */
#include "decoder/base/compiler.h"
#include "tests/fuzz/target.h"

struct text {
	char *bytes; /* followed by a NUL */
	size_t size;
};

static struct text copy_of(const uint8_t *bytes, size_t size)
{
	char *copy = calloc(size + 1, 1);

	require(copy);
	return (struct text){ memcpy(copy, bytes, size), size };
}

static struct text content_of(const struct memory_file *file)
{
	size_t size = (size_t)lseek(file->fd, 0, SEEK_END);
	char *bytes = calloc(size + 1, 1);

	require(bytes && read_exactly(file->fd, bytes, size, 0));
	return (struct text){ bytes, size };
}

/* A sum is a profile too, and merging it alone changes nothing. */
static void check_sum(const struct memory_file *sum, struct auxflow_error *error)
{
	struct memory_file again = memory_file("", 0);

	require(auxflow_merge((const char *[]){ sum->path }, 1, again.fd, error));

	struct text before = content_of(sum), after = content_of(&again);

	require(before.size == after.size && !memcmp(before.bytes, after.bytes, after.size));
	free(before.bytes);
	free(after.bytes);
	close(again.fd);
}

static bool read_profiles(const struct text *texts, size_t count, struct auxflow_error *error)
{
	struct memory_file first = memory_file(texts[0].bytes, texts[0].size);
	struct memory_file second = memory_file(texts[1].bytes, texts[1].size);
	struct memory_file sum = memory_file("", 0);
	bool merged =
		auxflow_merge((const char *[]){ first.path, second.path }, count, sum.fd, error);

	if (merged)
		check_sum(&sum, error);
	else
		require(!lseek(sum.fd, 0, SEEK_END));
	close(sum.fd);
	close(second.fd);
	close(first.fd);
	return merged;
}

static bool read_itrace(const struct text *texts, size_t count, struct auxflow_error *error)
{
	struct auxflow_script script = { .size = sizeof script,
					 .itrace = texts[count - 1].bytes,
					 .time_percent = count > 1 ? texts[0].bytes : NULL };

	return auxflow_script_check(&script, error);
}

static bool read_script_fields(const struct text *texts, size_t count, struct auxflow_error *error)
{
	const char *lists[] = { texts[0].bytes, texts[1].bytes };
	struct auxflow_script script = { .size = sizeof script,
					 .fields = lists,
					 .field_count = count };

	return auxflow_script_check(&script, error);
}

/* The second text chooses the kind of output. */
static bool read_fields(const struct text *texts, size_t count, struct auxflow_error *error)
{
	unsigned choice = count > 1 ? (uint8_t)*texts[1].bytes : 0;
	struct auxflow_output output = { .size = sizeof output,
					 .show = choice & 3,
					 .syntax = choice >> 2 & 3,
					 .fields = texts[0].bytes };

	return auxflow_output_check(&output, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool (*const readers[])(const struct text *, size_t, struct auxflow_error *) = {
		read_profiles, read_itrace, read_script_fields, read_fields
	};

	if (!size)
		return 0;

	const uint8_t *start = data + 1, *end = data + size, *cut = memchr(start, '\f', size - 1);
	const uint8_t *second = cut ? cut + 1 : end;
	struct text texts[] = { copy_of(start, (size_t)((cut ? cut : end) - start)),
				copy_of(second, (size_t)(end - second)) };
	struct auxflow_error error = { 0 };

	if (!readers[*data % ARRAY_COUNT(readers)](texts, cut ? 2 : 1, &error))
		require_explained(&error);
	free(texts[0].bytes);
	free(texts[1].bytes);
	return 0;
}
