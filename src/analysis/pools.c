#include "src/analysis/pools.h"

// The first pool takes every process that ran too briefly to judge.
enum { BRIEF_POOL = 0 };

struct pool {
  const struct recorded_process *founder;
  uint64_t start, end; // the time that all its processes share
  struct course course;
  struct judgement judgement; // of the site in hand
  bool in_use;
};

struct pools {
  const struct recording *recording;
  ARRAY(struct pool) all;
  uint32_t *pool_of_process;
  ARRAY(struct pool *) in_use;
};

static uint64_t distance(uint64_t a, uint64_t b) {
  return max_u64(a, b) - min_u64(a, b);
}

static bool ran_together(const struct recorded_process *a, const struct recorded_process *b) {
  uint64_t slack = min_u64(a->duration, b->duration) / 20;
  return distance(a->since, b->since) <= slack &&
         distance(a->since + a->duration, b->since + b->duration) <= slack;
}

static uint32_t join_pool(struct pools *pools, const struct recorded_process *process) {
  if (process->duration < SHORTEST_JUDGED_RUN)
    return BRIEF_POOL;
  // Processes are in the order of their start, so any match is among the latest pools.
  enum { POOLS_TRIED = 256 };
  uint32_t index = pools->all.count;
  for (size_t i = index - 1; i != BRIEF_POOL && i + POOLS_TRIED >= pools->all.count; i--)
    if (ran_together(pools->all.items[i].founder, process))
      index = i;
  if (index == pools->all.count)
    ARRAY_ADD(pools->all, (struct pool){.founder = process, .end = UINT64_MAX});
  struct pool *pool = &pools->all.items[index];
  pool->start = max_u64(pool->start, process->since);
  pool->end = min_u64(pool->end, process->since + process->duration);
  pool->course.duration = pool->end - pool->start;
  pool->course.level = max_u64(pool->course.level, process->level);
  pool->course.ended |= process->ending != NULL;
  return index;
}

struct pools *pools_new(const struct recording *recording, int32_t pid) {
  struct pools *pools = NEW(struct pools);
  pools->recording = recording;
  pools->pool_of_process = must_alloc(recording->processes.count, sizeof *pools->pool_of_process);
  ARRAY_ADD(pools->all, (struct pool){0});
  for (size_t i = 0; i < recording->processes.count; i++)
    if (pid == 0 || recording->processes.items[i].pid == pid)
      pools->pool_of_process[i] = join_pool(pools, &recording->processes.items[i]);
  return pools;
}

void pools_free(struct pools *pools) {
  ARRAY_EACH(pool, pools->all)
    free(pool->course.cohorts.items);
  free(pools->all.items);
  free(pools->in_use.items);
  free(pools->pool_of_process);
  free(pools);
}

// Returns false for a sample that has no course to judge.
static bool add_to_pool(struct pools *pools, uint32_t index) {
  const struct sample_history *entry = &pools->recording->histories.items[index];
  if (entry->history == NULL || pools->pool_of_process[entry->process] == BRIEF_POOL)
    return false;
  const struct profile_sample *sample = &pools->recording->live->samples.items[index];
  const struct recorded_process *process = &pools->recording->processes.items[entry->process];
  struct pool *pool = &pools->all.items[pools->pool_of_process[entry->process]];
  if (!pool->in_use) {
    pool->in_use = true;
    pool->course.cohorts.count = 0;
    ARRAY_ADD(pools->in_use, pool);
  }
  size_t first = pool->course.cohorts.count;
  course_add(&pool->course, entry->history, (int64_t)(process->since - pool->start), INT64_MAX,
             variance_per_byte((double)sample->block_size, (double)process->interval));
  // An inherited block is recorded from when its parent let go of it, but was there all along.
  for (size_t i = first; sample->inherited && i < pool->course.cohorts.count; i++)
    pool->course.cohorts.items[i].born = 0;
  return true;
}

// One judgement from those of the pools. A pool that holds next to nothing does not decide it.
static struct judgement combine(const struct pools *pools, struct judgement brief) {
  const struct pool *grower = NULL;
  struct judgement largest = brief;
  double held = 0, held_growing = 0;
  ARRAY_EACH(each, pools->in_use) {
    const struct judgement *judgement = &(*each)->judgement;
    held += judgement->held;
    if (judgement->verdict != GROWING) {
      largest = judgement->held >= largest.held ? *judgement : largest;
    } else {
      held_growing += judgement->held;
      grower = grower == NULL || judgement->held > grower->judgement.held ? *each : grower;
    }
  }
  if (grower == NULL || held_growing < held / 20)
    return largest;

  struct judgement result = grower->judgement;
  uint64_t middle = grower->start + (grower->end - grower->start) / 2;
  ARRAY_EACH(each, pools->in_use) {
    const struct pool *pool = *each;
    if (pool != grower && pool->judgement.verdict == GROWING && pool->start <= middle &&
        middle <= pool->end) {
      result.held += pool->judgement.held;
      result.rate.bytes_per_second += pool->judgement.rate.bytes_per_second;
      result.rate.error = hypot(result.rate.error, pool->judgement.rate.error);
    }
  }
  return result;
}

struct judgement pools_judge(struct pools *pools, const struct call_site *site) {
  struct judgement brief = {.doubt = RUN_TOO_SHORT};
  pools->in_use.count = 0;
  double inherited = 0;
  ARRAY_EACH(index, site->samples) {
    const struct profile_sample *sample = &pools->recording->live->samples.items[*index];
    double bytes = add_to_pool(pools, *index) ? 0 : (double)sample->values[INUSE_SPACE];
    brief.held += bytes;
    inherited += sample->inherited ? bytes : 0;
  }
  brief.verdict = brief.held == 0 ? TRANSIENT : brief.held == inherited ? STARTUP : UNKNOWN;

  // The peak is that of all processes, so it only speaks for a pool that is alone.
  bool alone = pools->in_use.count == 1 && brief.held == 0;
  ARRAY_EACH(pool, pools->in_use) {
    (*pool)->judgement =
        verdict_judge(&(*pool)->course, alone ? (double)site->bytes[PEAK].bytes : 0);
    (*pool)->in_use = false;
  }
  return combine(pools, brief);
}
