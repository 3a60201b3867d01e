/*
 * Moves money in TSX transactions, of which some abort, and logs each move with PTWRITE. QEMU has
 * neither, so with STAND_IN each such instruction is a jump of the same length that goes where the
 * CPU would go.
 */
#include "runtime.h"

#ifdef STAND_IN
#define XBEGIN(fallback) ".byte 0x3e, 0xe9; .long 0"
#define XEND ".byte 0x3e, 0xeb, 0"
#define XABORT(fallback) ".byte 0x3e, 0xeb, " fallback " - . - 1"
#define PTWRITE_EAX ".byte 0x3e, 0x3e, 0xeb, 0"
#define PTWRITE_RAX ".byte 0xe9; .long 0"
#else
#define XBEGIN(fallback) "xbegin " fallback
#define XEND "xend"
#define XABORT(fallback) "xabort $1"
#define PTWRITE_EAX "ptwrite %%eax"
#define PTWRITE_RAX "ptwrite %%rax"
#endif

enum {
	ACCOUNTS = 16,
	MOVES = 1000,
};

static int32_t balances[ACCOUNTS];

/* Negative if the move must not happen. */
static OUTLINED __attribute__((used)) int try_move(uint32_t from, uint32_t to)
{
	int32_t amount = (int32_t)random_below(50), richest = 0;
	for (size_t i = 0; i < to; i++)
		richest = balances[i] > richest ? balances[i] : richest;
	if (from == to || balances[from] + 40 < amount)
		return -1;
	balances[from] -= amount;
	balances[to] += amount;
	return richest;
}

int move_atomically(uint32_t from, uint32_t to);
/* clang-format off */
__asm__(".pushsection .text; .type move_atomically, @function\n"
	"move_atomically: push %rax\n"
	XBEGIN("2f") "\n"
	"call try_move; test %eax, %eax; jns 1f\n"
	"or $-1, %eax\n"
	XABORT("2f") "\n"
	"1: " XEND "\n"
	"2: pop %rdx; ret\n"
	".size move_atomically, . - move_atomically; .popsection");
/* clang-format on */

int main(void)
{
	for (unsigned move = 1; move <= MOVES; move++) {
		int richest = move_atomically(random_below(ACCOUNTS), random_below(ACCOUNTS));
		__asm__ volatile(PTWRITE_EAX : : "a"(richest));
		if (richest >= 0)
			__asm__ volatile(PTWRITE_RAX : : "a"(move));
		if (move % 200 == 0)
			print_number(move);
	}
	return 0;
}
