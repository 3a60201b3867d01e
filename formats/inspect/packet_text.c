#include "formats/inspect/packet_text.h"

#include "formats/base/numbers.h"

ALWAYS_INLINE char *put_in_hex(char *out, const char *label, uint64_t value)
{
	return put_hex_over(stpcpy(stpcpy(out, label), "0x"), value);
}

ALWAYS_INLINE char *put_count(char *out, const char *label, uint64_t value)
{
	return put_unsigned(stpcpy(out, label), value);
}

static char *put_bits(char *out, uint64_t bits, unsigned count, const char letters[2])
{
	*out++ = ' ';
	for (unsigned i = 0; i < count; i++)
		*out++ = letters[bits >> i & 1];
	return out;
}

char *put_pt_packet(char *out, const struct intel_packet *packet)
{
	static const char *const modes[] = { " 16-bit", " 64-bit", " 32-bit", " invalid" };
	static const char *const transactions[] = { " outside", " inside", " abort", " invalid" };
	uint64_t value = packet->value;

	out = stpcpy(out, pt_packet_name(packet->type));
	switch (packet->type) {
	case PT_TNT:
		return put_bits(out, value, packet->count, "NT");
	case PT_TIP ... PT_FUP:
		return packet->has_ip ? put_in_hex(out, " ", value) : stpcpy(out, " no ip");
	case PT_MODE_EXEC:
	case PT_MODE_TSX:
		out = stpcpy(out, (packet->type == PT_MODE_EXEC ? modes : transactions)[value & 3]);
		break;
	case PT_TMA:
		out = put_in_hex(put_in_hex(out, " ctc ", value & 0xffff), " fast ",
				 value >> 24 & 0x1ff);
		break;
	case PT_PIP:
		out = stpcpy(put_in_hex(out, " cr3 ", value >> 1 << 5), value & 1 ? " guest" : "");
		break;
	case PT_CYC:
	case PT_CBR:
		out = put_count(out, " ", packet->type == PT_CBR ? value & 0xff : value);
		break;
	case PT_BIP:
	case PT_EVD:
		out = put_in_hex(put_count(out, " item ", packet->count), " ", value);
		break;
	default:
		if (packet->type > PT_PAD && packet->type != PT_PSB &&
		    (packet->size > 2 || packet->type == PT_MTC))
			out = put_in_hex(out, " ", value);
	}
	return packet->has_ip ? stpcpy(out, " with FUP") : out;
}

char *put_etm_packet(char *out, const struct etm_packet *packet)
{
	out = stpcpy(out, etm_packet_name(packet->type));
	if (packet->atom_count)
		out = put_bits(out, packet->atoms, packet->atom_count, "NE");
	if (packet->type == ETM_EXCEPTION)
		out = stpcpy(put_count(out, " type ", packet->value), " before");
	else if (packet->type == ETM_CYCLES || packet->type == ETM_Q)
		out = put_count(out, " ", packet->value);
	else if (packet->value || packet->type == ETM_TIMESTAMP)
		out = put_in_hex(out, " ", packet->value);
	if (packet->has_address)
		out = put_in_hex(out, " ", packet->address);
	if (packet->has_address && packet->is_thumb)
		out = stpcpy(out, " thumb");
	if (packet->has_context)
		out = stpcpy(put_count(out, " EL", packet->exception_level),
			     packet->is_aarch64 ? " AArch64" : " AArch32");
	if (packet->has_vmid)
		out = put_count(out, " vmid ", packet->vmid);
	if (packet->has_context_id)
		out = put_count(out, " context id ", packet->context_id);
	if (packet->commits)
		out = put_count(out, " commits ", packet->commits);
	if (packet->cancels)
		out = put_count(out, " cancels ", packet->cancels);
	return packet->mispredicts ? stpcpy(out, " mispredicts") : out;
}

char *put_bts_record(char *out, struct bts_record record)
{
	return put_in_hex(put_in_hex(out, "", record.from), " -> ", record.to);
}

char *put_spe_packet(char *out, const struct spe_packet *packet)
{
	out = stpcpy(out, spe_packet_name(packet->type));
	if (packet->type >= SPE_CONTEXT)
		out = put_count(out, " ", packet->index);
	return packet->type >= SPE_TIMESTAMP ? put_in_hex(out, " ", packet->value) : out;
}
