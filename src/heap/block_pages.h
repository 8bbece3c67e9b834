// What one process's sampled blocks take in RSS, where that differs from their sizes: the
// allocator's overhead on small ones, and the untouched pages of large ones.
#ifndef HEAP_BLOCK_PAGES_H
#define HEAP_BLOCK_PAGES_H

#include "src/heap/resident.h"
#include "src/heap/sample_map.h"

// A smaller block shares most of its pages with others, and is taken to be resident.
enum { SMALLEST_LARGE_BLOCK = 16 << 10 };

struct large_block {
  uint64_t address; // as in its sample
  struct pages_seen pages;
};

// How full the slab of a sample was when jemalloc was last asked.
struct slab_fill {
  uint64_t address; // as in its sample
  uint32_t used, regions;
};

// All zeros is empty. Every entry has a live sample.
struct block_pages {
  struct map large, slabs; // by address
  int64_t overhead;
};

// Call for each sample that comes or goes.
void block_pages_add(struct process *process, const struct sample *sample, struct amount weight);
void block_pages_remove(struct process *process, const struct sample *sample, struct amount weight);

void block_pages_note_slabs(struct process *process, const struct wire_header *record);

// The free part of its slab, shared out among the blocks that keep the slab from being released.
double slab_pinned_bytes(const struct slab_fill *fill, const struct sample *sample);

size_t block_pages_memory(const struct block_pages *pages);
void block_pages_clear(struct block_pages *pages);

#endif
