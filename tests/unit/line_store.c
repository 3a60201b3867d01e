/* The store that the line caches of all threads share. */
#include "formats/write/lines/line_store.h"
#include "tests/unit/unit.h"

static struct step step_of(uint32_t number)
{
	return (struct step){ .ip = 0x1000, .to = number * UINT64_C(16), .node = number };
}

static void add(struct line_access *access, uint32_t number)
{
	uint32_t offset = line_access_take(access, &access->texts, sizeof(struct step_text));

	assert_int_not_equal(offset, 0);
	*(struct step_text *)arena_at(access->arena, offset) =
		(struct step_text){ .step = step_of(number), .view_key = 1, .size = number };
	line_access_publish(access, offset);
}

static const struct step_text *find(struct line_access *access, uint32_t number, uint64_t view_key)
{
	struct step step = step_of(number);

	assert_true(line_access_refresh(access));
	return line_access_find(access, &step, view_key);
}

static void one_hand_finds_what_another_added(void **state)
{
	enum {
		COUNT = 100000
	};
	struct line_store store = LINE_STORE_INITIALIZER;
	struct line_access writer = { .store = &store }, reader = writer;
	unsigned found = 0;

	(void)state;
	assert_true(line_access_renew(&writer) && line_access_renew(&reader));
	for (uint32_t i = 0; i < COUNT; i++)
		add(&writer, i);
	for (uint32_t i = 0; i < COUNT; i++) {
		const struct step_text *text = find(&reader, i, 1);

		assert_true(!text || text->size == i);
		assert_null(find(&reader, i, 2));
		found += text != NULL;
	}
	assert_in_range(found, COUNT - COUNT / 100, COUNT);
	line_access_deinit(&writer);
	line_access_deinit(&reader);
	assert_null(store.newest);
}

static void a_full_arena_lasts_until_its_last_hand_moves_on(void **state)
{
	struct line_store store = LINE_STORE_INITIALIZER;
	struct line_access busy = { .store = &store }, idle = busy;

	(void)state;
	assert_true(line_access_renew(&busy) && line_access_renew(&idle));
	add(&busy, 7);

	const struct step_text *kept = find(&idle, 7, 1);

	while (line_access_take(&busy, &busy.parts, 1 << 20))
		continue;
	assert_null(find(&busy, 7, 1));
	assert_true(kept && kept->size == 7);
	add(&busy, 8);
	assert_non_null(find(&idle, 8, 1));
	line_access_deinit(&idle);
	line_access_deinit(&busy);
	assert_null(store.newest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_hand_finds_what_another_added),
		cmocka_unit_test(a_full_arena_lasts_until_its_last_hand_moves_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
