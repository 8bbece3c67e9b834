// The live samples of one process, by address. All zeros is empty.
// It is split into shards that grow separately, so that no one insertion holds up the events.
#ifndef HEAP_SAMPLE_MAP_H
#define HEAP_SAMPLE_MAP_H

#include "src/heap/weight.h"

struct sample {
  uint64_t address; // never 0
  uint64_t time;    // with the address, tells a block from all others in a family of processes
  uint64_t size : 48;
  uint64_t dither : DITHER_BITS;
  uint64_t flags : 4; // enum sample_flag
  struct live_row *row;
};

struct sample_map {
  struct sample_shard *shards;
  size_t count, memory;
};

struct sample_cursor {
  size_t shard, slot;
};

// Hides the cache misses of a look-up that is to come.
void sample_map_prefetch(const struct sample_map *map, uint64_t address);

// Pointers to samples last until the map next changes.
struct sample *sample_map_find(const struct sample_map *map, uint64_t address);

// The sample at `address`. If there was none, it is new, with a NULL row.
struct sample *sample_map_claim(struct sample_map *map, uint64_t address);

void sample_map_remove(struct sample_map *map, struct sample *sample);

// Removes the samples that `keep` rejects. It may change other maps, but not this one.
void sample_map_filter(struct sample_map *map, bool (*keep)(struct sample *, void *),
                       void *context);
void sample_map_clear(struct sample_map *map);
struct sample *sample_map_next(const struct sample_map *map, struct sample_cursor *cursor);

// Visits each sample through the declared pointer `sample`. None may be added or removed meanwhile.
#define SAMPLE_EACH(sample, map)                                                                   \
  for (struct sample_cursor cursor_ = {0, 0}; ((sample) = sample_map_next(map, &cursor_)) != NULL;)

#endif
