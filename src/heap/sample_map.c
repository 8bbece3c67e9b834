#include "src/heap/sample_map.h"

#include "src/base/memory.h"
#include "src/common/hash.h"

enum { SHARDS = 64, NEIGHBOURHOOD_BITS = 16, SMALLEST_CAPACITY = 4, SMALLEST_TO_SHRINK = 1024 };
enum { SMALLEST_TO_PREFETCH = 1024, LINES_PREFETCHED = 3, CACHE_LINE = 64 };

// Linear probing. Capacities are not powers of two, so that a sample costs at most 64 bytes.
struct sample_shard {
  struct sample *slots;
  uint32_t count, capacity;
};

// Neighbouring blocks share a shard, so that a run of them stays within a few pages of the map.
static struct sample_shard *shard_of(const struct sample_map *map, uint64_t address) {
  return &map->shards[hash_mix(address >> NEIGHBOURHOOD_BITS) % SHARDS];
}

static size_t home_of(const struct sample_shard *shard, uint64_t address) {
  return (hash_mix(address) >> 32) * shard->capacity >> 32;
}

static size_t after(const struct sample_shard *shard, size_t slot) {
  return slot + 1 == shard->capacity ? 0 : slot + 1;
}

static size_t distance(const struct sample_shard *shard, size_t from, size_t to) {
  return to >= from ? to - from : to + shard->capacity - from;
}

// The slot that holds `address`, or the empty one where it belongs.
static struct sample *slot_for(const struct sample_shard *shard, uint64_t address) {
  size_t i = home_of(shard, address);
  while (shard->slots[i].address != address && shard->slots[i].address != 0)
    i = after(shard, i);
  return &shard->slots[i];
}

static void resize(struct sample_map *map, struct sample_shard *shard, uint32_t capacity) {
  struct sample_shard old = *shard;
  shard->capacity = capacity;
  shard->slots = must_alloc(capacity, sizeof *shard->slots);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.slots[i].address != 0)
      *slot_for(shard, old.slots[i].address) = old.slots[i];
  map->memory += ((size_t)capacity - old.capacity) * sizeof *shard->slots;
  free(old.slots);
}

void sample_map_prefetch(const struct sample_map *map, uint64_t address) {
  if (map->count < SMALLEST_TO_PREFETCH)
    return;
  const struct sample_shard *shard = shard_of(map, address);
  uintptr_t home = (uintptr_t)shard->slots + home_of(shard, address) * sizeof *shard->slots;
  for (size_t line = 0; line < LINES_PREFETCHED; line++)
    __builtin_prefetch((const void *)(home + line * CACHE_LINE));
}

struct sample *sample_map_find(const struct sample_map *map, uint64_t address) {
  if (map->count == 0 || shard_of(map, address)->count == 0)
    return NULL;
  struct sample *sample = slot_for(shard_of(map, address), address);
  return sample->address == 0 ? NULL : sample;
}

struct sample *sample_map_claim(struct sample_map *map, uint64_t address) {
  if (map->shards == NULL)
    map->shards = must_alloc(SHARDS, sizeof *map->shards);
  struct sample_shard *shard = shard_of(map, address);
  if (shard->count >= shard->capacity / 4 * 3)
    resize(map, shard, max_u64(shard->capacity + shard->capacity / 2, SMALLEST_CAPACITY));
  struct sample *sample = slot_for(shard, address);
  if (sample->address == 0) {
    *sample = (struct sample){.address = address};
    shard->count++;
    map->count++;
  }
  return sample;
}

void sample_map_remove(struct sample_map *map, struct sample *sample) {
  struct sample_shard *shard = shard_of(map, sample->address);
  size_t hole = (size_t)(sample - shard->slots);
  for (size_t i = after(shard, hole); shard->slots[i].address != 0; i = after(shard, i)) {
    if (distance(shard, home_of(shard, shard->slots[i].address), i) >= distance(shard, hole, i)) {
      shard->slots[hole] = shard->slots[i];
      hole = i;
    }
  }
  shard->slots[hole].address = 0;
  shard->count--;
  map->count--;
  if (shard->capacity >= SMALLEST_TO_SHRINK && shard->count < shard->capacity / 16)
    resize(map, shard, shard->capacity / 4);
}

// Each shard is rebuilt at its final size. Filling a growing one in the order of another's slots
// would pile all samples into one run.
void sample_map_filter(struct sample_map *map, bool (*keep)(struct sample *, void *),
                       void *context) {
  for (size_t i = 0; map->shards != NULL && i < SHARDS; i++) {
    struct sample_shard *shard = &map->shards[i];
    uint32_t before = shard->count;
    for (size_t slot = 0; slot < shard->capacity; slot++) {
      struct sample *sample = &shard->slots[slot];
      if (sample->address != 0 && !keep(sample, context)) {
        sample->address = 0;
        shard->count--;
      }
    }
    map->count -= before - shard->count;
    if (shard->count < before)
      resize(map, shard, max_u64((size_t)shard->count * 2, SMALLEST_CAPACITY));
  }
  if (map->count == 0)
    sample_map_clear(map);
}

void sample_map_clear(struct sample_map *map) {
  for (size_t i = 0; map->shards != NULL && i < SHARDS; i++)
    free(map->shards[i].slots);
  free(map->shards);
  *map = (struct sample_map){0};
}

struct sample *sample_map_next(const struct sample_map *map, struct sample_cursor *cursor) {
  for (; map->count > 0 && cursor->shard < SHARDS; cursor->shard++, cursor->slot = 0) {
    const struct sample_shard *shard = &map->shards[cursor->shard];
    while (cursor->slot < shard->capacity)
      if (shard->slots[cursor->slot++].address != 0)
        return &shard->slots[cursor->slot - 1];
  }
  return NULL;
}
