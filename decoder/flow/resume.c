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

/* The number of sigreturn or rt_sigreturn goes to r7 just before the SVC, in A32 or T32. */
static bool is_aarch32_signal_return(struct resume_code code, uint64_t address, uint8_t number)
{
	return follows(code, address - 4, (uint8_t[]){ number, 0x70, 0xa0, 0xe3 }, 4) ||
	       follows(code, address - 2, (uint8_t[]){ number, 0x27 }, 2) ||
	       follows(code, address - 2, (uint8_t[]){ 0x4f, 0xf0, number, 0x07 }, 4);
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
	       follows(code, exit->address, "\x68\x11\x80\x52\x01\0\0\xd4", 8) ||
	       is_aarch32_signal_return(code, exit->address, 119) ||
	       is_aarch32_signal_return(code, exit->address, 173);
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
	return !code.x86 && follows(code, address, "\xf3\xde\xf5\xe7", 4); /* A32 and T32 */
}

static bool is_one_instruction(struct resume_code code, uint64_t address, uint64_t size)
{
	uint8_t bytes[LONGEST_X86];
	size_t available = view_read(code.view, code.store, address, bytes, sizeof bytes);

	if (code.x86)
		return size == x86_decode(ISA_X86_64, bytes, available).size;
	return size == A64_SIZE || size == aarch32_decode(ISA_T32, bytes, available).size;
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
	    (exit->type == EDGE_TRAP && is_one_instruction(code, exit->address, ahead)))
		return RESUMES_BY_KERNEL;
	return RESUMES_IMPOSSIBLY;
}
