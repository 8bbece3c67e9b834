// The test that every free makes, on random addresses. The argument is the number of live samples
// in a heap of 4 GiB: the default interval gives about 8,000, and one of 4 KiB a million.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/parts/parts.h"
#include "bench/random.h"
#include "bitset/bitset.h"
#include "src/base/map.h"
#include "src/base/memory.h"
#include "src/preload/os/sys.h"

#define HEAP_START UINT64_C(0x550000000000)
enum { BATCH = 1024, PROBES = 1 << 16, BLOCK_SIZE = 16, BLOCKS = 1 << 28 };

enum kind { HASHED, EXACT, LOCKED_MAP, KIND_COUNT };
enum probe { HIT, MISS, CONTENDED };

struct set {
  size_t samples;
  struct bitset *bits;
  struct map map;
  pthread_mutex_t lock;
  uintptr_t hits[PROBES], misses[PROBES];
  size_t memory;
};

static inline bool may_contain(struct set *set, enum kind kind, uintptr_t address) {
  if (kind != LOCKED_MAP)
    return bitset_may_contain(set->bits, address);
  pthread_mutex_lock(&set->lock);
  bool found = map_find(&set->map, hash_mix(address), NULL, NULL) != NULL;
  pthread_mutex_unlock(&set->lock);
  return found;
}

static void change(struct set *set, enum kind kind, uintptr_t address, bool add) {
  if (kind == LOCKED_MAP) {
    pthread_mutex_lock(&set->lock);
    if (add)
      map_add(&set->map, hash_mix(address), (void *)address);
    else
      map_remove(&set->map, hash_mix(address), (void *)address);
    pthread_mutex_unlock(&set->lock);
  } else if (!add) {
    bitset_remove(set->bits, address);
  } else if (!bitset_add(set->bits, address)) {
    bench_fail("out of memory");
  }
}

// Scatters the heap's blocks, one to one. Those with the lowest numbers are the samples.
static uintptr_t address_of(uint64_t block) {
  for (int round = 0; round < 3; round++)
    block = (block ^ block >> 13) * HASH_GOLDEN % BLOCKS;
  return HEAP_START + block * BLOCK_SIZE;
}

static size_t resident_bytes(void) {
  size_t pages = 0;
  FILE *file = fopen("/proc/self/statm", "re");
  if (file == NULL || fscanf(file, "%*s %zu", &pages) != 1)
    bench_fail("cannot read /proc/self/statm");
  fclose(file);
  return pages * (size_t)getpagesize();
}

// An exact bitset cannot be freed, so each kind's set only grows: sizes must come in rising order.
static struct set *set_of(enum kind kind, size_t samples) {
  static struct set sets[KIND_COUNT];
  static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
  struct set *set = &sets[kind];
  pthread_mutex_lock(&building);
  if (set->samples > samples)
    bench_fail("a bitset benchmark cannot be repeated in one process");
  if (set->bits == NULL) {
    pthread_mutex_init(&set->lock, NULL);
    set->bits = sys_map(sizeof *set->bits);
    if (set->bits == NULL)
      bench_fail("out of memory");
    bitset_init(set->bits, kind == EXACT ? BITSET_EXACT : BITSET_HASHED);
  }
  if (set->samples < samples) {
    uint64_t random = 0;
    for (size_t i = 0; i < PROBES; i++) {
      set->hits[i] = address_of(random_below(&random, samples));
      set->misses[i] = address_of(samples + i);
    }
    size_t before = resident_bytes();
    for (; set->samples < samples; set->samples++)
      change(set, kind, address_of(set->samples), true);
    set->memory += resident_bytes() - before;
  }
  pthread_mutex_unlock(&building);
  return set;
}

// When CONTENDED, two threads each add and remove one sample for every 64 misses.
static inline void run_probes(struct bench_state *state, enum kind kind, enum probe probe) {
  struct set *set = set_of(kind, (size_t)bench_argument(state));
  size_t span = probe == CONTENDED ? PROBES / 2 : PROBES, found = 0, done = 0;
  const uintptr_t *addresses =
      (probe == HIT ? set->hits : set->misses) + (size_t)bench_thread(state) * span;
  for (; bench_next(state, BATCH); done += BATCH)
    for (size_t i = 0; i < BATCH; i++) {
      uintptr_t address = addresses[done % span + i];
      bool is_marked = may_contain(set, kind, address);
      found += is_marked;
      if (probe == CONTENDED && i % 64 == 0 && !is_marked) {
        change(set, kind, address, true);
        change(set, kind, address, false);
      }
    }
  if (probe == HIT && found != done)
    bench_fail("a live sample was not found");
  if (probe == MISS) {
    bench_count(state, "false_hit_percent", 100.0 * (double)found / (double)done);
    bench_count(state, "resident_kib", (double)set->memory / 1024);
  }
}

#define EACH_PROBE(X, kind) X(kind, HIT) X(kind, MISS) X(kind, CONTENDED)
#define EACH_BENCHMARK(X) EACH_PROBE(X, HASHED) EACH_PROBE(X, EXACT) EACH_PROBE(X, LOCKED_MAP)

#define DEFINE(kind, probe)                                                                        \
  __attribute__((flatten)) static void run_##kind##_##probe(struct bench_state *state) {           \
    run_probes(state, kind, probe);                                                                \
  }
EACH_BENCHMARK(DEFINE)

#define REGISTER(kind, probe)                                                                      \
  bench_register(&(struct bench){"BM_Bitset/" #kind "/" #probe,                                    \
                                 run_##kind##_##probe,                                             \
                                 {samples},                                                        \
                                 .threads = (probe) == CONTENDED ? 2 : 1});

void register_bitsets(void) {
  for (int64_t samples = 1000; samples <= 1000000; samples *= 10) {
    EACH_BENCHMARK(REGISTER)
  }
}
