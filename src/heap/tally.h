// The sums of one process, by stack and block size. Each tally becomes one sample of a profile.
#ifndef HEAP_TALLY_H
#define HEAP_TALLY_H

#include "src/base/memory.h"
#include "src/heap/gauge.h"
#include "src/heap/stacks.h"

// A block inherited through fork is in the `held` of each process that has it, but in only one
// `charged` and one `kept`.
struct tally {
  struct site *site;
  uint64_t block_size; // exact for a site's first few sizes, and then a size class
  bool inherited;
  struct amount allocated; // since the process began
  struct gauge held;       // part of the process's own total
  struct gauge charged;    // part of the total of all running processes
  struct amount kept;      // held now, or when the process ended
  uint64_t freed_time;     // when the latest sample to be freed was allocated
  struct history *history; // of `charged`
  struct amount scratch;   // zero between passes over the samples
};

// A stack, as one process uses it.
struct site {
  struct stack *stack;
  struct tally *latest;
  size_t tally_count;
};

// All zeros is empty.
struct tally_set {
  struct map sites, by_key;
  ARRAY(struct tally *) all;
  size_t frame_count; // over all sites
};

// The site takes a reference of its own to the stack.
struct site *tally_set_site(struct tally_set *set, struct stack *stack);

struct tally *tally_set_get(struct tally_set *set, struct site *site, uint64_t size,
                            uint64_t interval, bool inherited);

// Drops the tallies that `keep` rejects, and the sites left with none. NULL keeps nothing.
void tally_set_filter(struct tally_set *set, struct stack_store *store,
                      bool (*keep)(struct tally *, void *), void *context);

#endif
