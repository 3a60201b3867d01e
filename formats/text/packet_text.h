/* One trace packet in words, without its offset or a line ending. */
#pragma once

#include "decoder/coresight/packet.h"
#include "decoder/pt/packet.h"

void print_pt_packet(const struct intel_packet *packet, FILE *out);
void print_etm_packet(const struct etm_packet *packet, FILE *out);
