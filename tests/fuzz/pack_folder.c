/*
 * The input is the files of a pack, with four form feeds between them: a recording, and the code
 * of programs, JITs and the kernel. It is decoded, packed again, and must then decode the same.
 */
#include "formats/read/reader.h"
#include "tests/fuzz/decoding.h"
#include "tests/fuzz/folder.h"

/* make_seeds.py reads this list. */
static const char *const names[] = {
	"data",
	"data.0",
	"binary_cache/build_id_list",
	"binary_cache/fuzzed/code",
	"binary_cache/fuzzed/jit-10.dump",
	"binary_cache/tmp/perf-10.map",
	"binary_cache/vmlinux",
	"binary_cache/kallsyms",
	"kcore_dir/kcore",
	"kcore_dir/kallsyms",
	"[kernel.kcore]/abcd/0/kcore",
	"[kernel.kcore]/abcd/0/kallsyms",
	"[kernel.kcore]/abcd/0/modules",
	NULL,
};

/* With --symfs, only a build id lets the search go to a recorded path. */
static bool leads_outside(const char *folder)
{
	struct capture capture = { 0 };
	struct auxflow_error error;
	bool leads = false;

	if (read_input(&capture, folder, &(struct auxflow_input){ 0 }, &error))
		vec_foreach (file, &capture.code_files)
			leads |= file->build_id.size && !access(file->name, F_OK);
	capture_deinit(&capture);
	return leads;
}

static void check_copy(const char *copy, struct auxflow_code *code,
		       const struct auxflow_summary *expected)
{
	struct auxflow_options options = { .size = sizeof options, .jobs = 1 };
	struct auxflow_error error;
	struct auxflow_capture *capture = auxflow_open(copy, code, &error);
	struct auxflow_summary *counted = capture ? auxflow_count(capture, &options, &error) : NULL;

	require(counted && counted->instructions == expected->instructions &&
		gaps_of(counted) == gaps_of(expected));
	auxflow_summary_free(counted);
	auxflow_close(capture);
}

static bool exercise_pack(const char *folder, struct auxflow_code *code,
			  struct auxflow_error *error)
{
	struct auxflow_capture *capture = auxflow_open(folder, code, error);
	char copy[PATH_MAX];

	if (!capture)
		return false;
	require(auxflow_describe(capture, AUXFLOW_TEXT, nowhere(), error));
	require(join_path(copy, folder, "copy"));

	struct auxflow_summary *counted = decode_every_way(capture, false, error);
	bool packed = counted && auxflow_pack(capture, copy, error);

	if (packed)
		check_copy(copy, code, counted);
	auxflow_summary_free(counted);
	auxflow_close(capture);
	return packed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct auxflow_error error = { 0 };
	struct folder folder;
	char empty_symfs[PATH_MAX];

	fill_folder(&folder, names, "\f\f\f\f", data, size);
	require(join_path(empty_symfs, folder.path, "symfs"));

	struct auxflow_code *code = auxflow_code_create((const char *[]){ empty_symfs }, 1, &error);

	require(code);
	if (!leads_outside(folder.path) && !exercise_pack(folder.path, code, &error))
		require_explained(&error);
	auxflow_code_release(code);
	remove_folder(&folder);
	return 0;
}
