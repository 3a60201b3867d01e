#include "decoder/flow/resume.h"

enum {
	LONGEST_X86 = 15,
	X86_SYSCALL_SIZE = 2,
	A64_SIZE = 4,
};

static bool follows(struct resume_code code, uint64_t address, const void *bytes, size_t size)
{
	uint8_t found[8];

	assert(size <= sizeof found);
	return view_read(code.view, code.store, address - size, found, size) == size &&
	       !memcmp(found, bytes, size);
}

/* Unwinders look for the same instructions, so every C library and runtime keeps to them. */
bool is_signal_return(struct resume_code code, const struct edge *exit)
{
	if (exit->type != EDGE_SYSCALL)
		return false;
	if (code.x86)
		return follows(code, exit->address, "\xb8\x0f\0\0\0\x0f\x05", 7) ||
		       follows(code, exit->address, "\xc7\xc0\x0f\0\0\0\x0f\x05", 8);
	return follows(code, exit->address, "\x68\x11\x80\xd2\x01\0\0\xd4", 8) ||
	       follows(code, exit->address, "\x68\x11\x80\x52\x01\0\0\xd4", 8);
}

/*
 * The kernel goes to the abort handler of an rseq section only if it follows this signature. Flow
 * that was recorded by single steps shows the thread only after the handler's first instruction.
 */
static bool is_rseq_abort(struct resume_code code, uint64_t address)
{
	for (unsigned back = 0; back <= (code.x86 ? LONGEST_X86 : A64_SIZE); back++)
		if (follows(code, address - back,
			    code.x86 ? "\x53\x30\x05\x53" : "\x00\xbc\x28\xd4", 4))
			return true;
	return false;
}

static unsigned instruction_size(struct resume_code code, uint64_t address)
{
	uint8_t bytes[LONGEST_X86];

	return code.x86 ? x86_decode(ISA_X86_64, bytes,
				     view_read(code.view, code.store, address, bytes, sizeof bytes))
				  .size
			: A64_SIZE;
}

enum resumption judge_resume(struct resume_code code, const struct edge *exit, uint64_t address)
{
	uint64_t ahead = address - exit->address;

	assert(exit->type != EDGE_RESUME);
	if (exit->type == EDGE_UNKNOWN)
		return RESUMES_BY_KERNEL;
	if (!ahead)
		return RESUMES_EXACTLY;
	if (exit->type == EDGE_SYSCALL && -ahead <= (code.x86 ? X86_SYSCALL_SIZE : A64_SIZE))
		return RESUMES_BY_RESTART;

	struct location location = view_locate(code.view, code.store, address);

	if (location.symbol && location.symbol->address == location.link_address)
		return RESUMES_IN_HANDLER;
	/* Nothing runs at the top of memory but what the kernel emulates, such as a vsyscall. */
	if (!location.symbol || (int64_t)exit->address < 0 || is_signal_return(code, exit) ||
	    is_rseq_abort(code, address) ||
	    (exit->type == EDGE_TRAP && ahead == instruction_size(code, exit->address)))
		return RESUMES_BY_KERNEL;
	return RESUMES_IMPOSSIBLY;
}
