/* A hash that is the same on every machine and in every version: shards and manifests need that. */
#pragma once

#include <stdint.h>

/* The finishing step of SplitMix64, so that every bit of the result depends on every bit put in. */
static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
	hash = (hash ^ number) + UINT64_C(0x9e3779b97f4a7c15);
	hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
	return hash ^ hash >> 31;
}

/* NULL counts as "". */
static inline uint64_t hash_string(uint64_t hash, const char *string)
{
	for (; string && *string; string++)
		hash = hash_number(hash, (unsigned char)*string);
	return hash_number(hash, 0);
}
