#include "input_options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"
#include "values.h"

#define LAST_TRACE_ID 0x6f

/* Decimal, or hex after 0x. @text is NULL if that part of the value is missing. */
static bool parse_part(const char *what, const char *text, uint64_t most, uint64_t *number)
{
	char *end = NULL;

	errno = 0;
	if (text && isdigit((unsigned char)*text))
		*number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (end && !*end && !errno && *number <= most)
		return true;
	message("%s must be a number up to 0x%" PRIx64 ", in decimal or after 0x, not '%s'", what,
		most, text ? text : "");
	return false;
}

const char *raw_names(size_t index)
{
	static const char *const names[] = { "pt",      "etr",          "trbe",     "spe",
					     "etm3",    "ptm",          "cortex-m", "etr-etm3",
					     "etr-ptm", "etr-cortex-m", NULL };

	return names[index];
}

bool set_raw(struct arguments *arguments, char *value)
{
	int choice = parse_choice("--raw", value, raw_names);

	arguments->input.raw = (enum auxflow_raw)(AUXFLOW_RAW_PT + choice);
	return choice >= 0;
}

bool add_image(struct arguments *arguments, char *value)
{
	struct auxflow_image image = { .path = value };
	struct auxflow_image *images = (struct auxflow_image *)arguments->input.images;
	char *place = strrchr(value, '@');

	if (!place || place == value) {
		message("--image takes FILE@ADDRESS[:OFFSET:SIZE], such as code.bin@0x401000");
		return false;
	}
	*place++ = '\0';
	if (!parse_part("the ADDRESS of --image", strsep(&place, ":"), UINT64_MAX, &image.address))
		return false;
	if (place) {
		if (!parse_part("the OFFSET of --image", strsep(&place, ":"), UINT64_MAX,
				&image.offset) ||
		    !parse_part("the SIZE of --image", place, UINT64_MAX, &image.size))
			return false;
		if (!image.size) {
			message("the SIZE of --image must not be 0");
			return false;
		}
	}
	append(images, arguments->input.image_count, image);
	arguments->input.images = images;
	return true;
}

bool set_cpu_model(struct arguments *arguments, char *value)
{
	uint64_t family, model, stepping = 0;

	if (!parse_part("the FAMILY of --cpu-model", strsep(&value, "/"), UINT16_MAX, &family) ||
	    !parse_part("the MODEL of --cpu-model", strsep(&value, "/"), UINT8_MAX, &model) ||
	    (value && !parse_part("the STEPPING of --cpu-model", value, UINT8_MAX, &stepping)))
		return false;
	arguments->input.cpu.family = (uint16_t)family;
	arguments->input.cpu.model = (uint8_t)model;
	arguments->input.cpu.stepping = (uint8_t)stepping;
	return true;
}

bool add_trace_ids(struct arguments *arguments, char *value)
{
	struct auxflow_ids *list = &arguments->input.trace_ids;

	for (const char *item; (item = strsep(&value, ","));) {
		int32_t *ids = (int32_t *)list->ids;
		uint64_t id;

		if (!parse_part("--trace-id", item, LAST_TRACE_ID, &id))
			return false;
		append(ids, list->count, (int32_t)id);
		list->ids = ids;
	}
	return true;
}

static const char *register_names(size_t index)
{
	static const char *const names[] = { "configr", "idr0",  "idr1",    "idr2",   "idr8",
					     "devarch", "etmcr", "etmccer", "etmidr", NULL };

	return names[index];
}

bool set_etm_registers(struct arguments *arguments, char *value)
{
	const __auto_type etm = &arguments->input.etm;
	uint32_t *const registers[] = { &etm->configr, &etm->idr0,    &etm->idr1,
					&etm->idr2,    &etm->idr8,    &etm->devarch,
					&etm->etmcr,   &etm->etmccer, &etm->etmidr };

	for (char *item; (item = strsep(&value, ","));) {
		int choice = parse_choice("--etm", strsep(&item, "="), register_names);
		uint64_t number;

		if (choice < 0 || !parse_part("a register of --etm", item, UINT32_MAX, &number))
			return false;
		if (*registers[choice] && *registers[choice] != number) {
			message("--etm has two values for %s; give one",
				register_names((size_t)choice));
			return false;
		}
		*registers[choice] = (uint32_t)number;
	}
	return true;
}
