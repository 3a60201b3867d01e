#include "rows.h"

#include <inttypes.h>
#include <string.h>

#include "json.h"

#define AT(field) offsetof(struct auxflow_samples, field)

const struct measure measures[MEASURE_COUNT] = {
	{ "samples", "samples", AT(count) },
	{ "latency", "latency", AT(latency) },
	{ "l1_misses", "L1 miss", AT(l1_misses) },
	{ "llc_misses", "LLC miss", AT(llc_misses) },
	{ "tlb_misses", "TLB miss", AT(tlb_misses) },
	{ "mispredictions", "mispred", AT(mispredictions) },
};

struct row_list list_rows(const struct auxflow_tally *tally)
{
	struct row_list rows = { 0 };

	for (const struct auxflow_row *row; (row = auxflow_tally_row(tally, rows.count));)
		append(rows.items, rows.count, row);
	return rows;
}

void add_measures(struct auxflow_samples *sum, const struct auxflow_samples *more)
{
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		*(uint64_t *)((char *)sum + measures[i].offset) += measure_of(more, &measures[i]);
}

static int width_of(const struct measure *measure)
{
	return measure->offset == AT(latency) ? 11 : 8;
}

void print_measure_titles(FILE *out)
{
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		fprintf(out, " %*s", width_of(&measures[i]), measures[i].title);
}

void print_measures(const struct auxflow_samples *samples, FILE *out)
{
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		fprintf(out, " %*s", width_of(&measures[i]),
			samples->count ? with_commas(measure_of(samples, &measures[i])).text : "");
}

/* A function without a symbol is named after its binary and its address there. */
static bool has_own_name(const struct auxflow_target *place)
{
	const char *binary = base_name(place->binary ?: "");
	size_t length = strlen(binary);

	return place->function && (strncmp(place->function, binary, length) != 0 ||
				   strncmp(place->function + length, "+0x", 3) != 0);
}

void print_place(const struct auxflow_target *place, FILE *out)
{
	bool is_named = has_own_name(place);

	if (is_named || place->binary)
		auxflow_escape(is_named ? place->function : base_name(place->binary), AUXFLOW_TEXT,
			       out);
	if (!is_named)
		fprintf(out, "%s0x%" PRIx64, place->binary ? "+" : "", place->address);
	else if (place->offset)
		fprintf(out, "+0x%" PRIx64, place->offset);
}

void print_json_measures(const struct auxflow_samples *samples, FILE *out)
{
	for (size_t i = 0; i < MEASURE_COUNT; i++) {
		fputs(", \"", out);
		fputs(measures[i].key, out);
		print_json_number("\": ", measure_of(samples, &measures[i]), out);
	}
}

void print_json_source(const char *file, uint32_t line, FILE *out)
{
	print_json_name(", \"file\": ", file, out);
	if (file)
		print_json_number(", \"line\": ", line, out);
	else
		fputs(", \"line\": null", out);
}

void print_json_place(const struct auxflow_target *place, FILE *out)
{
	print_json_address("\"address\": ", place->address, out);
	print_json_name(", \"binary\": ", place->binary, out);
	print_json_name(", \"function\": ", place->function, out);
	if (place->function)
		print_json_number(", \"offset\": ", place->offset, out);
	else
		fputs(", \"offset\": null", out);
}
