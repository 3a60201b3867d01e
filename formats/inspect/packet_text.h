/* One trace packet in words, without its offset or a line ending. Each returns the end. */
#pragma once

#include "decoder/backends/bts/record.h"
#include "decoder/backends/coresight/packet.h"
#include "decoder/backends/pt/packet.h"
#include "decoder/backends/spe/packet.h"

enum {
	LONGEST_PACKET_TEXT = 512
};

char *put_pt_packet(char *out, const struct intel_packet *packet);
char *put_etm_packet(char *out, const struct etm_packet *packet);
char *put_bts_record(char *out, struct bts_record record);
char *put_spe_packet(char *out, const struct spe_packet *packet);
