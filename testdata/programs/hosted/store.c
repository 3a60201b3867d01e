/*
 * The program of the guides in docs/: a store that takes 2,000 requests. With an argument, the
 * last is for a key that it lacks. -DSHORT_HASH makes a slower build.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry {
	struct entry *next;
	long value;
	char key[16];
};

static struct entry **buckets;
static size_t size = 64, count;

#ifdef SHORT_HASH
static volatile int hashed_bytes = 7;
#else
static volatile int hashed_bytes = 15;
#endif

static struct entry **bucket_of(const char *key)
{
	size_t hash = 0;

	for (int i = 0; i < hashed_bytes && key[i]; i++)
		hash = hash * 31 + (unsigned char)key[i];
	return &buckets[hash % size];
}

static struct entry *find(const char *key)
{
	struct entry *entry = *bucket_of(key);

	while (entry && strcmp(entry->key, key) != 0)
		entry = entry->next;
	return entry;
}

static void insert(struct entry *entry)
{
	struct entry **bucket = bucket_of(entry->key);

	entry->next = *bucket;
	*bucket = entry;
}

static void grow(void)
{
	struct entry **old = buckets;

	buckets = calloc(size *= 4, sizeof *buckets);
	for (size_t i = 0; i < size / 4; i++)
		for (struct entry *entry = old[i], *next; entry; entry = next) {
			next = entry->next;
			insert(entry);
		}
	free(old);
}

static void put(const char *key, long value)
{
	struct entry *entry = calloc(1, sizeof *entry);

	strcpy(entry->key, key);
	entry->value = value;
	insert(entry);
	if (++count > size)
		grow();
}

static long get(const char *key)
{
	return find(key)->value;
}

__attribute__((noinline)) long handle(char verb, const char *key, long value)
{
	if (verb == 'G')
		return get(key);
	put(key, value);
	return 0;
}

int main(int argc, char **argv)
{
	char key[16];
	long sum = 0;

	buckets = calloc(size, sizeof *buckets);
	for (int i = 0; i < 2000; i++) {
		snprintf(key, sizeof key, "user:%d", 1000 + i % 1000);
		sum += handle(i < 1000 ? 'P' : 'G', i == 1999 && argc > 1 ? argv[1] : key, i);
	}
	return sum != 499500;
}
