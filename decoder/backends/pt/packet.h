/* Intel PT packets, one at a time. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/compiler.h"

#include <stdbool.h>

/* X(identifier, name) */
/* clang-format off */
#define PT_PACKETS(X) \
	X(BAD, "bad") X(CUT, "cut") X(PAD, "PAD") X(TNT, "TNT") \
	X(TIP, "TIP") X(PGE, "TIP.PGE") X(PGD, "TIP.PGD") X(FUP, "FUP") \
	X(MODE_EXEC, "MODE.Exec") X(MODE_TSX, "MODE.TSX") X(TSC, "TSC") X(MTC, "MTC") \
	X(CYC, "CYC") X(TMA, "TMA") X(CBR, "CBR") X(PSB, "PSB") \
	X(PSBEND, "PSBEND") X(OVF, "OVF") X(STOP, "TraceStop") X(PIP, "PIP") \
	X(VMCS, "VMCS") X(MNT, "MNT") X(PTW, "PTW") X(EXSTOP, "EXSTOP") \
	X(MWAIT, "MWAIT") X(PWRE, "PWRE") X(PWRX, "PWRX") X(BBP, "BBP") \
	X(BIP, "BIP") X(BEP, "BEP") X(CFE, "CFE") X(EVD, "EVD") \
	X(TRIG, "TRIG")
/* clang-format on */

enum pt_type {
#define X(identifier, name) PT_##identifier,
	PT_PACKETS(X)
#undef X
};

enum {
	PSB_SIZE = 16,
	LONGEST_PT_PACKET = 16
};

/* In the value of MODE.Exec. It stays 0 without Event Trace. */
enum {
	MODE_INTERRUPT_FLAG = 4
};

/* In the value of MODE.TSX. */
enum {
	TSX_INSIDE = 1,
	TSX_ABORT = 2
};

struct intel_packet {
	enum pt_type type;
	uint8_t size;
	uint8_t count; /* TNT: bits in `value`, oldest lowest. BIP, EVD: the item's id */
	bool has_ip;   /* IP packets: `value` is the whole address. Others: a FUP for it follows */
	uint64_t value;
};

/* What earlier packets leave for later ones. A PSB needs none of it. */
struct pt_reader {
	uint64_t last_ip;
	uint8_t block_item_size;   /* inside a block of PEBS items, else 0 */
	bool overflow_can_cut_cyc; /* an erratum of the CPU */
};

/* Read the packet at @at, which is below @end. 16 bytes from @at must be readable. */
struct intel_packet pt_read_packet(struct pt_reader *reader, const uint8_t *at, const uint8_t *end);

const char *pt_packet_name(enum pt_type type);

/* The first PSB that lies whole between @at and @end, or NULL. */
const uint8_t *pt_find_psb(const uint8_t *at, const uint8_t *end);

/* ---- For the inner loop ---- */

/* By header byte: the count of bits in the high byte, or 0 if it is no short TNT. */
extern const uint16_t pt_short_tnt[256];

/* By the top three bits of an IP packet's header. Size 0 is invalid. */
struct pt_ip_form {
	uint64_t replaced; /* the bits of the last IP that the payload replaces */
	uint8_t size;
	uint8_t extension; /* how many top bits copy the sign */
};
extern const struct pt_ip_form pt_ip_forms[8];

ALWAYS_INLINE uint64_t pt_expand_ip(const struct pt_ip_form *form, const uint8_t *payload,
				    uint64_t last_ip)
{
	uint64_t bits =
		(uint64_t)((int64_t)(load64(payload) << form->extension) >> form->extension);

	return last_ip ^ ((last_ip ^ bits) & form->replaced);
}
