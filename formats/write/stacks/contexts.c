/*
 * llvm-profgen's context-sensitive profile: ranges and branches under headings such as
 * [main:3 @ handle:2.1 @ parse]. Each caller has the line of its call, counted from the line of its
 * name, and the discriminator. A context begins where the stack last entered the binary.
 */
#include "decoder/base/string_pool.h"
#include "formats/write/profile/choice.h"
#include "formats/write/profile/profile.h"
#include "formats/write/profile/writers.h"
#include "formats/write/stacks/call_graph.h"
#include "formats/write/stacks/writers.h"

enum {
	MOST_CALLERS = 32, /* the innermost real ones */
	MOST_INLINED = 256
};

/* The frames at one address, outermost first. The strings are pooled, and NULL without DWARF. */
struct spelling {
	const char *as_caller, *as_leaf;
};

struct context_profile {
	const char *callers, *leaf;
	struct profile profile;
};

struct contexts {
	struct call_graph graph;
	struct image *image;
	uint64_t base;
	struct string_pool texts;
	VEC(struct spelling) spellings;
	VEC(struct context_profile) profiles;
	VEC(const char *) callers; /* for each node; NULL until it is needed */
	struct index_map spelling_index;
	struct pair_index profile_index;
	byte_buffer text;
	bool out_of_memory;
};

static void append(struct contexts *all, const char *text, size_t size)
{
	if (vec_reserve(&all->text, size + 1) && all->text.items) {
		*(char *)mempcpy(all->text.items + all->text.count, text, size) = '\0';
		all->text.count += size;
	} else {
		all->out_of_memory = true;
	}
}

static const char *pooled_text(struct contexts *all)
{
	return pool_string(&all->texts,
			   all->text.count && !all->out_of_memory ? all->text.items : "");
}

/* LLVM packs more into a discriminator. This is its first part, of 5 or 12 bits. */
static unsigned base_discriminator(unsigned packed)
{
	return packed & 1 ? 0 : (packed >> 1 & 0x1f) | (packed & 0x40 ? packed >> 2 & 0xfe0 : 0);
}

static struct spelling spell(struct contexts *all, uint64_t address)
{
	const struct spelling *known = vec_find(&all->spellings, &all->spelling_index, address);
	struct source_call calls[MOST_INLINED];
	struct spelling spelling = { 0 };

	if (known)
		return *known;
	all->text.count = 0;
	for (size_t left = source_calls_at(all->graph.sink.stacks.finder.store, all->image, address,
					   calls, MOST_INLINED);
	     left--;) {
		const struct source_call *call = &calls[left];
		unsigned discriminator = base_discriminator(call->discriminator);
		char place[32];

		append(all, call->name, strlen(call->name));
		spelling.as_leaf = left ? NULL : pooled_text(all);
		append(all, place,
		       (size_t)snprintf(place, sizeof place, discriminator ? ":%u.%u @ " : ":%u @ ",
					(call->line - call->first_line) & 0xffff, discriminator));
		spelling.as_caller = left ? NULL : pooled_text(all);
	}
	all->out_of_memory |= !vec_add(&all->spellings, &all->spelling_index, address, spelling);
	return spelling;
}

static const char *callers_of(struct contexts *all, uint32_t number)
{
	const struct call_node *nodes = all->graph.nodes.items;
	const char *callers[MOST_CALLERS];
	size_t count = 0;

	if (all->callers.items[number])
		return all->callers.items[number];
	for (uint32_t at = number; count < MOST_CALLERS && nodes[nodes[at].parent].function;
	     at = nodes[at].parent) {
		const struct code_point *site = &all->graph.sites.items[nodes[at].site];

		if (site->image != all->image ||
		    !(callers[count] = spell(all, site->address).as_caller))
			break;
		count++;
	}
	for (all->text.count = 0; count--;)
		append(all, callers[count], strlen(callers[count]));
	return all->callers.items[number] = pooled_text(all);
}

/* NULL where DWARF names no function, which llvm-profgen would leave out too. */
static struct profile *profile_at(struct contexts *all, uint32_t node, uint64_t address)
{
	const char *leaf = spell(all, address).as_leaf,
		   *callers = leaf ? callers_of(all, node) : NULL;
	struct context_profile *found =
		leaf ? vec_of_pair(
			       &all->profiles, &all->profile_index, (uintptr_t)callers,
			       (uintptr_t)leaf,
			       (struct context_profile){
				       callers, leaf, { .format = AUXFLOW_FORMAT_LLVM_PROFGEN } })
		     : NULL;

	all->out_of_memory |= leaf && !found;
	return found ? &found->profile : NULL;
}

/* A range must lie in one inlined call. */
static void add_run(struct contexts *all, const struct counted_run *counted)
{
	const struct code_run *code = &all->graph.code.items[counted->code];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	if (code->start.image != all->image)
		return;
	code_run_offsets(&all->graph, code, offsets);
	for (unsigned i = code->first; i < code->end;) {
		uint64_t from = code->start.address + offsets[i];
		const char *leaf = spell(all, from).as_leaf;

		while (++i < code->end &&
		       spell(all, code->start.address + offsets[i]).as_leaf == leaf)
			;

		struct profile *profile = profile_at(all, counted->owner, from);
		uint64_t to = code->start.address + offsets[i - 1];

		all->out_of_memory |=
			profile && !vec_push(&profile->ranges,
					     (struct profile_entry){ .from = from - all->base,
								     .to = to - all->base,
								     .count = counted->count });
	}
}

static void add_branch(struct contexts *all, const struct pair_count *counted)
{
	uint64_t to;
	struct code_point from = counted_branch(&all->graph, counted, &to);
	struct profile *profile =
		from.image == all->image && image_segment_at_address(all->image, to)
			? profile_at(all, counted->first, from.address)
			: NULL;

	all->out_of_memory |=
		profile && !vec_push(&profile->branches,
				     (struct profile_entry){ .from = from.address - all->base,
							     .to = to - all->base,
							     .count = counted->count });
}

DEFINE_ORDER(compare_profiles, struct context_profile,
	     strcmp(a->callers, b->callers) ?: strcmp(a->leaf, b->leaf))

static bool print(struct contexts *all, struct text_out *text)
{
	const struct call_graph *graph = &all->graph;

	for (size_t i = 0; i < graph->nodes.count; i++)
		if (!vec_push(&all->callers, NULL))
			return false;
	vec_foreach (run, &graph->runs)
		add_run(all, run);
	for (size_t i = 0; i < graph->branches.capacity; i++)
		if (graph->branches.slots[i].first)
			add_branch(all, &graph->branches.slots[i]);
	vec_sort(&all->profiles, compare_profiles);
	vec_foreach (context, &all->profiles) {
		if (!profile_settle(&context->profile))
			return false;
		text_print(text, "[");
		text_name(text, context->callers, "");
		text_name(text, context->leaf, "");
		text_print(text, "]\n");
		profile_print(&context->profile, text);
	}
	return !(all->out_of_memory | all->texts.out_of_memory);
}

static bool write(const struct export *export, const struct counts *counts,
		  struct auxflow_error *error)
{
	const struct dso *dso = choose_binary(export, counts, error);
	struct auxflow_options options = *export->options;
	struct export real_frames = *export;

	if (!dso)
		return false;
	if (dso->file->kind == CODE_KERNEL_MODULE ||
	    !source_is_described(export->capture->history.store, dso->image))
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s is no linked file with debug information, which contexts are made "
			    "of; build it with -g, or leave out --contexts",
			    dso->file->name);
	options.no_inline = true;
	real_frames.options = &options;

	struct contexts all = { .image = dso->image,
				.base = profile_base(export->output, dso->image, 0) };
	struct auxflow_summary *summary =
		make_call_graph(&all.graph, &real_frames, RUNS_AND_BRANCHES, error);
	bool made = summary && (print(&all, export->text) || fail_memory(error));

	summary_if(summary, false);
	vec_foreach (context, &all.profiles)
		profile_deinit(&context->profile);
	call_graph_deinit(&all.graph);
	string_pool_deinit(&all.texts);
	vec_free(&all.spellings);
	vec_free(&all.profiles);
	vec_free(&all.callers);
	vec_free(&all.text);
	index_map_free(&all.spelling_index);
	pair_index_free(&all.profile_index);
	return made;
}

struct auxflow_summary *write_contexts(const struct export *export, struct auxflow_error *error)
{
	return export_counts(export, false, write, error);
}
