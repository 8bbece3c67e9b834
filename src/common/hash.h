// Integer and byte hashes. Safe inside malloc.
#ifndef COMMON_HASH_H
#define COMMON_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// 2^64 divided by the golden ratio: multiples of it spread evenly.
#define HASH_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

// The SplitMix64 finalizer: every input bit affects every output bit.
static inline uint64_t hash_mix(uint64_t value) {
  value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
  return value ^ (value >> 31);
}

// Adds a word to a running hash. Finish with hash_mix.
static inline uint64_t hash_add(uint64_t hash, uint64_t word) {
  return ((hash << 23 | hash >> 41) ^ word) * HASH_GOLDEN;
}

static inline uint64_t hash_bytes(const void *data, size_t size) {
  const unsigned char *bytes = data;
  uint64_t hash = size, word;
  for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    hash = hash_add(hash, word);
  }
  for (word = 0; size > 0; size--)
    word = word << 8 | *bytes++;
  return hash_mix(hash_add(hash, word));
}

#endif
