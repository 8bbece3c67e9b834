#include "src/analysis/rss.h"

const struct rss_part_name rss_part_names[RSS_PART_COUNT] = {
    {"heap_bytes", "live heap", "blocks not yet freed", true},
    {"other_anonymous_bytes", "other anonymous", "allocator slack and direct mmap", true},
    {"stack_bytes", "stacks", "of all threads", true},
    {"file_bytes", "files", "code and mapped files, which the kernel can drop", false},
    {"shared_bytes", "shared memory", "tmpfs and shared anonymous mappings", false},
};

// That of the blocks which the process held at the end, or else the worst case.
static double variance_per_live_byte(const struct profile *profile,
                                     const struct recorded_process *process) {
  struct estimate held = {0};
  ARRAY_EACH(sample, profile->samples)
    if (sample->pid == process->pid)
      estimate_add(&held, estimate_of(profile, sample, INUSE_SPACE));
  return held.bytes > process->footprint.live / 2 ? estimate_sample_bytes(held)
                                                  : variance_per_byte(0, (double)process->interval);
}

struct rss_split rss_split_of(const struct analysis *analysis,
                              const struct recorded_process *process) {
  const struct rss *last = &process->footprint.last;
  struct rss_split split = {.total = rss_total(last), .live = process->footprint.live};
  double variance = (double)split.live * variance_per_live_byte(analysis->recording->live, process);
  split.live_error = estimate_error((struct estimate){split.live, variance});

  int64_t stacks = (int64_t)min_u64(last->main_stack + last->thread_stacks, last->anonymous);
  int64_t heap = (int64_t)min_u64(split.live, last->anonymous - stacks);
  split.parts[RSS_HEAP] = heap;
  split.parts[RSS_OTHER_ANONYMOUS] = last->anonymous - stacks - heap;
  split.parts[RSS_STACKS] = stacks;
  split.parts[RSS_FILES] = last->files;
  split.parts[RSS_SHARED] = last->shared;
  split.not_resident = split.live - heap > split.live_error ? split.live - heap : 0;
  return split;
}

static int64_t rss_of(const struct recorded_process *process) {
  return rss_total(&process->footprint.last);
}

size_t rss_largest_processes(const struct analysis *analysis,
                             const struct recorded_process **largest, size_t most) {
  size_t count = 0;
  ARRAY_EACH(process, analysis->recording->processes) {
    if (!analysis_has_pid(analysis, process->pid) || rss_of(process) == 0)
      continue;
    size_t place = count;
    for (; place > 0 && rss_of(largest[place - 1]) < rss_of(process); place--)
      if (place < most)
        largest[place] = largest[place - 1];
    if (place < most)
      largest[place] = process;
    count += count < most;
  }
  return count;
}
