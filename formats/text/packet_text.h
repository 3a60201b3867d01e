/* One trace packet in words, without its offset or a line ending. */
#pragma once

#include "decoder/coresight/packet.h"
#include "decoder/pt/packet.h"

void print_pt_packet(const struct intel_packet *packet, FILE *out);
void print_etm_packet(const struct etm_packet *packet, FILE *out);

/* These read what they print, and return its size. */
size_t print_bts_record(const uint8_t *at, FILE *out);
size_t print_spe_packet(const uint8_t *at, const uint8_t *end, FILE *out);
