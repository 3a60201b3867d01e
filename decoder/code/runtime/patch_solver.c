#include "decoder/code/runtime/patch_solver.h"

enum {
	MOST_CHOICES = 32,
	MOST_STEPS = 20000, /* instructions, for all walks of one stretch */
	MOST_KEPT = 1 << 20,
	MOST_ROUNDS = 16,
	/* An alternative never changes, so a few votes against are from unknown code. */
	CLEAR_MAJORITY = 8,
};

struct choices {
	unsigned count;
	struct {
		uint32_t condition;
		enum condition_state state;
	} items[MOST_CHOICES];
};

struct search {
	const struct boot_patches *patches;
	const struct stretch *stretch;
	struct choices made, common;
	unsigned fits, steps;
	bool checks_returns, saw_false_return;
};

static enum condition_state state_among(const struct choices *choices, uint32_t condition)
{
	for (unsigned i = 0; i < choices->count; i++)
		if (choices->items[i].condition == condition)
			return choices->items[i].state;
	return CONDITION_UNKNOWN;
}

/* Also for a walk that cannot be followed to its end, as nothing speaks against it. */
static void may_fit(struct search *search)
{
	struct choices *common = &search->common;
	unsigned kept = 0;

	if (!search->fits++)
		*common = search->made;
	for (unsigned i = 0; i < common->count; i++)
		if (state_among(&search->made, common->items[i].condition) ==
		    common->items[i].state)
			common->items[kept++] = common->items[i];
	common->count = kept;
}

/* @used counts atoms. @caller is the return address of the walk's last call, or 0. */
static void walk(struct search *search, uint64_t address, unsigned used, uint64_t caller);

static void try_both(struct search *search, uint32_t condition, uint64_t address, unsigned used,
		     uint64_t caller)
{
	struct choices *made = &search->made;

	if (condition == NO_INDEX || made->count == MOST_CHOICES) {
		may_fit(search);
		return;
	}
	made->items[made->count++].condition = condition;
	for (enum condition_state state = 0; state < CONDITION_UNKNOWN; state++) {
		made->items[made->count - 1].state = state;
		walk(search, address, used, caller);
	}
	made->count--;
}

static bool fits_indirect_branch(const struct stretch *stretch, unsigned used)
{
	return stretch->has_return_stack ||
	       (used == stretch->count && stretch->ending != STRETCH_AT_EXCEPTION);
}

static bool fits_return(struct search *search, unsigned used, uint64_t caller)
{
	const struct stretch *stretch = search->stretch;

	if (!search->checks_returns || !caller || used != stretch->count ||
	    stretch->ending != STRETCH_AT_TARGET || stretch->has_return_stack)
		return true;
	search->saw_false_return |= caller != stretch->end;
	return caller == stretch->end;
}

static void walk(struct search *search, uint64_t address, unsigned used, uint64_t caller)
{
	const struct boot_patches *patches = search->patches;
	const struct stretch *stretch = search->stretch;
	const struct patch_site *site = site_from(patches, address);

	for (;;) {
		bool is_over = used == stretch->count;

		if (++search->steps > MOST_STEPS ||
		    (is_over && (stretch->ending == STRETCH_OPEN || address == stretch->end)))
			break;
		if (is_over && stretch->ending == STRETCH_AT_TARGET)
			return;

		const uint8_t *code = linked_bytes(patches, address, 4);

		if (!code)
			break;
		if (site_begins_before(patches, site, address + 1)) {
			enum condition_state state = site_state(patches, site);

			if (state == CONDITION_UNKNOWN)
				state = state_among(&search->made, site->condition);
			if (state == CONDITION_UNKNOWN) {
				try_both(search, site->condition, address, used, caller);
				return;
			}
			if (state == CONDITION_PATCHED)
				code = (const uint8_t *)&patches->words
					       .items[site->patched +
						      (address - site->address) / 4];
			site += address + 4 - site->address >= site->size;
		}

		struct instruction instruction = a64_decode(stretch->isa, code, 4);

		address += 4;
		if (instruction.control == CONTROL_NEXT)
			continue;
		if (is_over || instruction.control >= CONTROL_INVALID)
			return;

		bool is_taken = stretch->atoms[used / 64] >> used % 64 & 1;

		used++;
		if (!is_taken && instruction.control != CONTROL_CONDITIONAL &&
		    instruction.control != CONTROL_WAYPOINT)
			return;
		if (instruction.control >= CONTROL_RETURN) {
			if (fits_indirect_branch(stretch, used) &&
			    (instruction.control != CONTROL_RETURN ||
			     fits_return(search, used, caller)))
				break;
			return;
		}
		if (instruction.control == CONTROL_CALL)
			caller = address;
		if (is_taken && instruction.displacement) {
			address += (uint64_t)(int64_t)instruction.displacement;
			site = site_from(patches, address);
		}
	}
	may_fit(search);
}

static void explore(struct search *search, const struct boot_patches *patches,
		    const struct stretch *stretch)
{
	*search = (struct search){ .patches = patches, .stretch = stretch, .checks_returns = true };
	walk(search, stretch->start, 0, 0);
	/* Some code returns elsewhere, as a new thread does, so that only decides between walks. */
	if (search->saw_false_return && !search->fits) {
		*search = (struct search){ .patches = patches, .stretch = stretch };
		walk(search, stretch->start, 0, 0);
	}
}

/* No state is known yet, so each stretch votes alone, and a key that changed gets both. */
bool patch_solver_add(struct patch_solver *solver, const struct stretch *stretch)
{
	uint64_t key = hash_bytes(stretch, sizeof *stretch);
	struct search search;

	if (index_map_get(&solver->seen, key) != NO_INDEX)
		return true;
	explore(&search, solver->patches, stretch);
	for (unsigned i = 0; i < search.common.count; i++) {
		uint32_t *votes =
			&solver->patches->conditions.items[search.common.items[i].condition]
				 .votes[search.common.items[i].state];

		*votes += *votes < UINT32_MAX;
	}
	if (solver->seen.count == MOST_KEPT)
		return true;
	return index_map_put(&solver->seen, key, 0) &&
	       (search.fits < 2 || vec_push(&solver->undecided, *stretch));
}

static void count_votes(struct condition *condition)
{
	for (enum condition_state state = 0; state < CONDITION_UNKNOWN; state++) {
		uint64_t against = condition->votes[!state];

		if (condition->votes[state] > against * CLEAR_MAJORITY &&
		    !(against && condition->can_change))
			condition->state = state;
	}
}

/* What is known rules out walks, and so more becomes known. */
static bool learn_more(struct patch_solver *solver)
{
	bool learned = false;
	struct search search;

	vec_foreach (stretch, &solver->undecided) {
		explore(&search, solver->patches, stretch);
		for (unsigned i = 0; i < search.common.count; i++) {
			struct condition *condition =
				&solver->patches->conditions
					 .items[search.common.items[i].condition];

			if (!condition->votes[0] && !condition->votes[1]) {
				condition->state = search.common.items[i].state;
				learned = true;
			}
		}
	}
	return learned;
}

void patch_solver_finish(struct patch_solver *solver)
{
	vec_foreach (condition, &solver->patches->conditions)
		count_votes(condition);
	for (unsigned round = 0; round < MOST_ROUNDS && learn_more(solver); round++)
		continue;
	index_map_free(&solver->seen);
	vec_free(&solver->undecided);
}
