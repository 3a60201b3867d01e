#include "formats/text/packet_text.h"

#include "decoder/bts/record.h"
#include "decoder/spe/packet.h"

#include <inttypes.h>

static void print_bits(uint64_t bits, unsigned count, const char letters[2], FILE *out)
{
	fputc(' ', out);
	for (unsigned i = 0; i < count; i++)
		fputc(letters[bits >> i & 1], out);
}

void print_pt_packet(const struct intel_packet *packet, FILE *out)
{
	static const char *const modes[] = { "16-bit", "64-bit", "32-bit", "invalid" };
	static const char *const transactions[] = { "outside", "inside", "abort", "invalid" };
	uint64_t value = packet->value;

	fputs(pt_packet_name(packet->type), out);
	switch (packet->type) {
	case PT_TNT:
		print_bits(value, packet->count, "NT", out);
		return;
	case PT_TIP ... PT_FUP:
		fprintf(out, packet->has_ip ? " 0x%" PRIx64 : " no ip", value);
		return;
	case PT_MODE_EXEC:
	case PT_MODE_TSX:
		fprintf(out, " %s",
			(packet->type == PT_MODE_EXEC ? modes : transactions)[value & 3]);
		break;
	case PT_TMA:
		fprintf(out, " ctc 0x%" PRIx64 " fast 0x%" PRIx64, value & 0xffff,
			value >> 24 & 0x1ff);
		break;
	case PT_PIP:
		fprintf(out, " cr3 0x%" PRIx64 "%s", value >> 1 << 5, value & 1 ? " guest" : "");
		break;
	case PT_CYC:
	case PT_CBR:
		fprintf(out, " %" PRIu64, packet->type == PT_CBR ? value & 0xff : value);
		break;
	case PT_BIP:
	case PT_EVD:
		fprintf(out, " item %u 0x%" PRIx64, packet->count, value);
		break;
	default:
		if (packet->type > PT_PAD && packet->type != PT_PSB &&
		    (packet->size > 2 || packet->type == PT_MTC))
			fprintf(out, " 0x%" PRIx64, value);
	}
	if (packet->has_ip)
		fputs(" with FUP", out);
}

void print_etm_packet(const struct etm_packet *packet, FILE *out)
{
	fputs(etm_packet_name(packet->type), out);
	if (packet->atom_count)
		print_bits(packet->atoms, packet->atom_count, "NE", out);
	if (packet->type == ETM_EXCEPTION)
		fprintf(out, " type %" PRIu64 " before", packet->value);
	else if (packet->type == ETM_CYCLES || packet->type == ETM_Q)
		fprintf(out, " %" PRIu64, packet->value);
	else if (packet->value || packet->type == ETM_TIMESTAMP)
		fprintf(out, " 0x%" PRIx64, packet->value);
	if (packet->has_address)
		fprintf(out, " 0x%" PRIx64 "%s", packet->address, packet->is_thumb ? " thumb" : "");
	if (packet->has_context)
		fprintf(out, " EL%u %s", packet->exception_level,
			packet->is_aarch64 ? "AArch64" : "AArch32");
	if (packet->has_vmid)
		fprintf(out, " vmid %" PRIu32, packet->vmid);
	if (packet->has_context_id)
		fprintf(out, " context id %" PRIu32, packet->context_id);
	if (packet->commits)
		fprintf(out, " commits %" PRIu32, packet->commits);
	if (packet->cancels)
		fprintf(out, " cancels %" PRIu32, packet->cancels);
	if (packet->mispredicts)
		fputs(" mispredicts", out);
}

size_t print_bts_record(const uint8_t *at, FILE *out)
{
	struct bts_record record = bts_read_record(at);

	fprintf(out, "0x%" PRIx64 " -> 0x%" PRIx64, record.from, record.to);
	return BTS_RECORD_SIZE;
}

size_t print_spe_packet(const uint8_t *at, const uint8_t *end, FILE *out)
{
	struct spe_packet packet = spe_read_packet(at, end);

	fputs(spe_packet_name(packet.type), out);
	if (packet.type >= SPE_CONTEXT)
		fprintf(out, " %u", packet.index);
	if (packet.type >= SPE_TIMESTAMP)
		fprintf(out, " 0x%" PRIx64, packet.value);
	return packet.size;
}
