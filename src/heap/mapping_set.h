// The mappings and thread stacks of one process. src/heap/resident.h turns them into rows.
#ifndef HEAP_MAPPING_SET_H
#define HEAP_MAPPING_SET_H

#include "src/heap/resident.h"

struct live_mapping {
  uint64_t start, end, time;
  uint32_t weight;
  bool is_shared;
  struct live_row *row;
  struct pages_seen pages;
};

// All zeros is empty.
struct mapping_set {
  void *tree; // of live_mapping, for tsearch
  size_t count;
};

// These return false for a record that makes no sense.
bool mapping_set_add(struct process *process, const struct wire_map *record);
bool mapping_set_remove(struct process *process, const struct wire_unmap *record);

// NULL if none holds the address. Valid until the next change.
struct live_mapping *mapping_set_find(const struct mapping_set *set, uint64_t address);

void mapping_set_each(const struct mapping_set *set,
                      void (*visit)(struct live_mapping *mapping, void *context), void *context);

// Empties the set. The rows keep their figures until the next reading.
void mapping_set_clear(struct mapping_set *set);

size_t mapping_set_memory(const struct mapping_set *set);

#endif
