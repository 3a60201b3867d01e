/* Address spaces against a table with an entry for each address. */
#include "decoder/code/space.h"

#include "tests/unit/unit.h"

enum {
	ADDRESSES = 200,
	SPACES = 6
};

struct model {
	struct space space;
	struct {
		const struct dso *dso;
		uint64_t offset;
	} bytes[ADDRESSES];
};

static void check(const struct model *model)
{
	for (uint64_t address = 0; address < ADDRESSES; address++) {
		const struct mapping *found = space_find(&model->space, address);

		assert_ptr_equal(found ? found->dso : NULL, model->bytes[address].dso);
		if (found)
			assert_int_equal(found->file_offset + address - found->start,
					 model->bytes[address].offset);
	}
}

static void map_at_random(struct space_pool *pool, struct model *model)
{
	static struct dso dsos[2];
	struct mapping mapping = { .start = next_random() % (ADDRESSES - 20),
				   .dso = &dsos[next_random() % 2] };
	bool conflicts = false;

	mapping.end = mapping.start + 1 + next_random() % 20;
	mapping.file_offset = mapping.start + next_random() % 2;
	for (uint64_t address = mapping.start; address < mapping.end; address++) {
		__typeof__(*model->bytes) *byte = &model->bytes[address];
		uint64_t offset = mapping.file_offset + address - mapping.start;

		conflicts |= byte->dso && (byte->dso != mapping.dso || byte->offset != offset);
		byte->dso = mapping.dso;
		byte->offset = offset;
	}
	assert_int_equal(space_conflicts(&model->space, &mapping), conflicts);
	space_map(pool, &model->space, &mapping);
}

static void copies_do_not_see_later_maps(void **state)
{
	static struct model models[SPACES];
	struct space_pool pool = { 0 };

	(void)state;
	for (unsigned i = 0; i < SPACES; i++)
		models[i].space = space_empty(&pool);
	for (unsigned step = 0; step < 2000; step++) {
		struct model *model = &models[next_random() % SPACES];
		struct model *parent = &models[next_random() % SPACES];

		if (step % 10 || parent == model) {
			map_at_random(&pool, model);
		} else {
			*model = *parent;
			model->space = space_copy(&pool, &parent->space);
		}
		for (unsigned i = 0; i < SPACES; i++)
			check(&models[i]);
	}
	assert_false(pool.failed);
	space_pool_free(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(copies_do_not_see_later_maps) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
