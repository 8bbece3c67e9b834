#include "src/heap/block_pages.h"

#include "src/common/hash.h"
#include "src/heap/process.h"

// What the allocator sets aside for a small block. For tcmalloc and mimalloc it is only close.
static uint64_t size_with_overhead(enum allocator allocator, uint64_t size) {
  if (allocator == ALLOCATOR_GLIBC)
    return max_u64(round_up(size + 8, 16), 32);
  if (size <= 128 || allocator == ALLOCATOR_UNKNOWN)
    return size <= 8 ? 8 : round_up(size, 16);
  int classes_log2 = allocator == ALLOCATOR_TCMALLOC ? 3 : 2;
  return round_up(size, UINT64_C(1) << (63 - __builtin_clzll(size - 1) - classes_log2));
}

static int64_t overhead_of(const struct process *process, const struct sample *sample,
                           struct amount weight) {
  const struct row *row = &sample->row->row;
  // An odd address is that of one of Python's small objects, which lie in its own pools.
  bool is_pooled = row->kind == ROW_POOL || (sample->address & (WIRE_POOL_BIT | 1)) != 0;
  enum allocator allocator = is_pooled ? ALLOCATOR_UNKNOWN : process->recorded.allocator;
  return weight.objects * (int64_t)(size_with_overhead(allocator, sample->size) - sample->size);
}

void block_pages_add(struct process *process, const struct sample *sample, struct amount weight) {
  if (sample->size < SMALLEST_LARGE_BLOCK)
    process->blocks.overhead += overhead_of(process, sample, weight);
  else
    map_add(
        &process->blocks.large, hash_mix(sample->address),
        must_copy(&(struct large_block){.address = sample->address}, sizeof(struct large_block)));
}

static void forget(struct map *map, uint64_t address) {
  void *item = map->count == 0 ? NULL : map_find(map, hash_mix(address), NULL, NULL);
  if (item != NULL)
    map_remove(map, hash_mix(address), item);
  free(item);
}

void block_pages_remove(struct process *process, const struct sample *sample,
                        struct amount weight) {
  if (sample->size < SMALLEST_LARGE_BLOCK)
    process->blocks.overhead -= overhead_of(process, sample, weight);
  else
    forget(&process->blocks.large, sample->address);
  forget(&process->blocks.slabs, sample->address);
}

void block_pages_note_slabs(struct process *process, const struct wire_header *record) {
  const struct wire_slab *slab = (const struct wire_slab *)(record + 1);
  for (size_t left = (record->size - sizeof *record) / sizeof *slab; left > 0; left--, slab++) {
    forget(&process->blocks.slabs, slab->address);
    if (slab->address != 0 && slab->used > 0 && slab->used < slab->regions &&
        sample_map_find(&process->samples, slab->address) != NULL)
      map_add(&process->blocks.slabs, hash_mix(slab->address),
              must_copy(&(struct slab_fill){slab->address, slab->used, slab->regions},
                        sizeof(struct slab_fill)));
  }
}

double slab_pinned_bytes(const struct slab_fill *fill, const struct sample *sample) {
  return (double)size_with_overhead(ALLOCATOR_JEMALLOC, sample->size) *
         (fill->regions - fill->used) / fill->used;
}

// With the maps' slots, the allocator's headers and the copy that a survey makes.
size_t block_pages_memory(const struct block_pages *pages) {
  enum { PER_LARGE_BLOCK = 160, PER_SLAB = 64 };
  return pages->large.count * PER_LARGE_BLOCK + pages->slabs.count * PER_SLAB;
}

void block_pages_clear(struct block_pages *pages) {
  map_free_items(&pages->large);
  map_free_items(&pages->slabs);
  pages->overhead = 0;
}
