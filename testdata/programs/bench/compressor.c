/* An LZ77 compressor with hash chains and lazy matching, and its decompressor, on made-up text. */
#include <string.h>

#include "bench.h"

enum {
	TEXT_SIZE = 1 << 15,
	MILLIONS_PER_TEXT = 5,
	WORD_COUNT = 2000,
	MAX_WORD = 12,
	HASH_BITS = 12,
	MIN_MATCH = 3,
	MAX_MATCH = 127,
	MAX_PROBES = 24,
	MATCH_TAG = 0x80, /* the text is ASCII, so other bytes are literals */
};

struct match {
	unsigned length, distance;
};

static char words[WORD_COUNT][MAX_WORD + 1];
static uint8_t text[TEXT_SIZE + MAX_MATCH], packed[TEXT_SIZE], unpacked[TEXT_SIZE];
static uint16_t newest[1 << HASH_BITS], older[TEXT_SIZE];

static void invent_words(void)
{
	for (unsigned i = 0; i < WORD_COUNT; i++)
		for (unsigned length = 2 + random_below(MAX_WORD - 1); length; length--)
			words[i][length - 1] = "etaoinshrdlcumwfgypbvkjxqz"[random_skewed(26)];
}

static void invent_text(void)
{
	for (size_t size = 0; size < TEXT_SIZE;) {
		for (const char *c = words[random_skewed(WORD_COUNT)]; *c; c++)
			text[size++] = (uint8_t)*c;
		text[size++] = random_below(12) ? ' ' : '\n';
	}
}

static unsigned hash_at(unsigned at)
{
	uint32_t prefix = (uint32_t)(text[at] << 16 | text[at + 1] << 8 | text[at + 2]);
	return prefix * 2654435761U >> (32 - HASH_BITS);
}

static void remember(unsigned at)
{
	older[at] = newest[hash_at(at)];
	newest[hash_at(at)] = (uint16_t)at;
}

static struct match longest_match(unsigned at)
{
	struct match best = { 0, 0 };
	unsigned limit = TEXT_SIZE - at < MAX_MATCH ? TEXT_SIZE - at : MAX_MATCH;
	unsigned from = newest[hash_at(at)];
	for (unsigned probes = 0; from && probes < MAX_PROBES; probes++, from = older[from]) {
		if (text[from + best.length] != text[at + best.length])
			continue;
		unsigned length = 0;
		while (length < limit && text[from + length] == text[at + length])
			length++;
		if (length > best.length)
			best = (struct match){ length, at - from };
	}
	return best;
}

static size_t compress(void)
{
	size_t size = 0;
	memset(newest, 0, sizeof(newest));
	for (unsigned at = 0; at < TEXT_SIZE;) {
		struct match match = longest_match(at);
		remember(at);
		if (match.length < MIN_MATCH || longest_match(at + 1).length > match.length) {
			packed[size++] = text[at++];
			continue;
		}
		packed[size++] = (uint8_t)(MATCH_TAG | match.length);
		packed[size++] = (uint8_t)match.distance;
		packed[size++] = (uint8_t)(match.distance >> 8);
		for (unsigned end = at++ + match.length; at < end; at++)
			remember(at);
	}
	return size;
}

static void decompress(size_t size)
{
	for (size_t in = 0, out = 0; in < size;) {
		unsigned tag = packed[in++];
		if (tag < MATCH_TAG) {
			unpacked[out++] = (uint8_t)tag;
			continue;
		}
		size_t distance = packed[in] | (size_t)packed[in + 1] << 8;
		in += 2;
		for (unsigned left = tag - MATCH_TAG; left; left--, out++)
			unpacked[out] = unpacked[out - distance];
	}
}

int main(int argc, char **argv)
{
	uint64_t millions = size_argument(argc, argv), checksum = 0;
	invent_words();
	for (uint64_t done = 0; done < millions; done += MILLIONS_PER_TEXT) {
		invent_text();
		size_t size = compress();
		decompress(size);
		if (memcmp(text, unpacked, TEXT_SIZE) != 0)
			return 1;
		checksum = checksum * 31 + size;
	}
	return print_checksum(checksum);
}
