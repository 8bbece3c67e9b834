#include "src/preload/tracker/tracker.h"

#include <sys/prctl.h>

#include "src/preload/os/fork_order.h"
#include "src/preload/os/libc.h"
#include "src/preload/python/interpreter.h"
#include "src/preload/tracker/call_stack.h"
#include "src/preload/tracker/fork_watch.h"
#include "src/preload/tracker/stack_cache.h"
#include "src/preload/tracker/turn.h"

#define THREAD_NAME_LIFETIME (10 * MILLISECOND)

// For a thread whose sampler `heapprof attach` cannot reset: it begins after this many bytes.
enum { IDLE_COUNTDOWN = 64 << 10 };

// Caching a stack costs more than walking it, so only those that keep coming back are cached.
enum { WALKS_BEFORE_CACHING = 8 };

enum phase { UNSTARTED, STARTING, PASSING_THROUGH, TRACKING };

THREAD_LOCAL struct sampler tracker_sampler;
struct bitset tracker_bits;

// The flags are volatile because a signal handler on the same thread reads them.
static THREAD_LOCAL struct {
  volatile bool starting; // in our constructor, whose allocations are not the host's
  volatile bool locked;   // holding or awaiting the lock
  bool blocked_signals;
  uint64_t hosts_signal_mask;
  uint64_t name_expiry;
  char name[WIRE_NAME_SIZE];
} thread;

static _Atomic enum phase phase;
static struct settings settings;
static _Atomic uint64_t seed, threads_begun, forks;
static _Atomic long pauses;
static _Atomic bool detached;           // the collector of `heapprof attach` has gone
static _Atomic bool handlers_interfere; // a signal handler has blocked or re-entered the lock
static struct fork_watch fork_watch;
static bool changing; // a child that finds this set was forked in the middle of a change
static struct recorder recorder;

// Pairs with the release in tracker_start, which publishes all that it set up.
static enum phase current_phase(void) {
  return atomic_load_explicit(&phase, memory_order_acquire);
}

__attribute__((noinline)) static void settle_in_child(void) {
  // Children of one parent must not draw the same random numbers, even with a fixed seed.
  uint64_t image = settings.confined ? hash_mix(sys_now() ^ seed ^ forks) : sys_random();
  seed = settings.has_seed ? hash_mix(hash_add(seed, forks + 1)) : hash_mix(image);
  tracker_sampler = (struct sampler){0};
  if (changing)
    mapping_table_repair(&recorder.mappings.table);
  if (changing && !ledger_repair(&recorder.ledger)) {
    recorder.ledger.table = NULL;
    recorder_count_lost(&recorder);
  }
  recorder_start_in_child(&recorder, image);
}

static void restore_signals(void) {
  if (UNLIKELY(thread.blocked_signals)) {
    thread.blocked_signals = false;
    sys_restore_signals(thread.hosts_signal_mask);
  }
}

// Makes later calls block signals while they hold the lock. That costs two system calls each time,
// so it begins only once a signal handler has got in the way.
static bool give_up(void) {
  atomic_store_explicit(&handlers_interfere, !settings.confined, memory_order_relaxed);
  return false;
}

// Takes the lock. Fails if it is stuck, or in a signal handler whose thread holds or awaits it.
static bool enter(void) {
  if (thread.locked)
    return give_up();
  if (UNLIKELY(atomic_load_explicit(&handlers_interfere, memory_order_relaxed)))
    thread.blocked_signals = sys_block_signals(&thread.hosts_signal_mask);
  thread.locked = true;
  struct process_page *page = fork_watch_page(&fork_watch);
  if (!lock_acquire(&page->lock)) {
    thread.locked = false;
    restore_signals();
    return give_up();
  }
  if (UNLIKELY(!page->settled)) {
    settle_in_child();
    page->settled = true;
  }
  changing = true;
  order_for_fork();
  return true;
}

static inline void leave(void) {
  if (UNLIKELY(recorder.channel.state == CHANNEL_CLOSED) && recorder_is_attached(&recorder)) {
    detached = true;
    recorder_stop(&recorder);
  }
  order_for_fork();
  changing = false;
  lock_release(&fork_watch.page->lock);
  thread.locked = false;
  restore_signals();
}

static bool enter_for_event(void) {
  bool entered = enter();
  if (!entered)
    recorder_count_lost(&recorder);
  return entered;
}

static void begin_recording(uint32_t hello_flags) {
  sys_find_clock();
  seed = settings.has_seed ? hash_mix(settings.seed) : sys_random();
  bitset_init(&tracker_bits, settings.bitset);
  unwind_configure(settings.unwind, settings.confined);
  recorder_start(&recorder, &settings, &tracker_bits, hello_flags);
}

void tracker_start(bool reads_settings, uint32_t hello_flags, bool sees_mappings) {
  enum phase expected = UNSTARTED;
  if (!atomic_compare_exchange_strong(&phase, &expected, STARTING))
    return;
  if (reads_settings)
    settings_read(&settings);
  settings.mappings &= sees_mappings;
  bool wanted = settings.socket.sun_path[0] != '\0' && fork_watch_start(&fork_watch);
  if (wanted)
    begin_recording(hello_flags);
  atomic_store_explicit(&phase, wanted ? TRACKING : PASSING_THROUGH, memory_order_release);
}

bool tracker_enter_afresh(const struct settings *chosen, uint32_t hello_flags) {
  if ((fork_watch.page == NULL && !fork_watch_start(&fork_watch)) || !enter())
    return false;
  recorder_stop(&recorder);
  settings = *chosen;
  begin_recording(hello_flags);
  detached = false;
  atomic_store_explicit(&phase, TRACKING, memory_order_release);
  return true;
}

static void count_fork(void) {
  forks++;
}

// A child connects at once: it may never sample again, or may soon be unable to.
static void announce_child(void) {
  if (enter())
    leave();
}

bool tracker_finish_start(void) {
  if (current_phase() != TRACKING)
    return false;
  thread.starting = true;
  // What these calls allocate must not change which of the host's blocks are sampled.
  struct sampler undisturbed = tracker_sampler;
  static bool watches_forks;
  if (!watches_forks && __register_atfork != NULL)
    __register_atfork(count_fork, NULL, announce_child, NULL);
  else if (!watches_forks)
    pthread_atfork(count_fork, NULL, announce_child);
  watches_forks = true;
  unwind_finish_setup();
  tracker_sampler = undisturbed;
  thread.starting = false;
  return true;
}

void tracker_note_exit(void) {
  if (current_phase() != TRACKING || !enter())
    return;
  recorder_note_exit(&recorder);
  leave();
}

const char *tracker_socket(void) {
  return settings.socket.sun_path;
}

void tracker_note_exec(enum wire_exec exec) {
  if (current_phase() != TRACKING || settings.confined || channel_is_borrowed(&recorder.channel) ||
      !enter())
    return;
  channel_note_exec(&recorder.channel, exec);
  leave();
}

struct recorder *tracker_recorder(void) {
  return current_phase() == TRACKING ? &recorder : NULL;
}

bool tracker_is_recording(void) {
  return !thread.starting && !atomic_load_explicit(&detached, memory_order_relaxed) &&
         !unwind_is_allocating() && atomic_load_explicit(&pauses, memory_order_relaxed) == 0;
}

bool tracker_enter(void) {
  bool entered = enter();
  if (entered)
    recorder_tend(&recorder);
  return entered;
}

void tracker_leave(void) {
  leave();
}

bool tracker_decide(size_t size) {
  struct sampler *sampler = &tracker_sampler;
  enum phase now = current_phase();
  if (UNLIKELY(now != TRACKING || atomic_load_explicit(&detached, memory_order_relaxed))) {
    *sampler = (struct sampler){.countdown = now >= PASSING_THROUGH ? IDLE_COUNTDOWN : 0};
    return false;
  }
  if (UNLIKELY(!sampler->begun)) {
    if (thread.starting)
      return false;
    sampler_begin(sampler, hash_add(seed, threads_begun++), settings.interval);
    if (!arch_count_down(&sampler->countdown, size))
      return false;
  }
  sampler_redraw(sampler, settings.interval);
  return tracker_is_recording();
}

// Returns true if the name has changed.
static bool refresh_thread_name(void) {
  if (settings.confined)
    return false;
  char before[WIRE_NAME_SIZE];
  memcpy(before, thread.name, sizeof before);
  SYS(prctl, PR_GET_NAME, thread.name);
  thread.name_expiry = sys_now() + THREAD_NAME_LIFETIME;
  return memcmp(before, thread.name, sizeof before) != 0;
}

// Inlined, so that the walk of a sample has one frame less to pass.
__attribute__((always_inline)) static inline bool enter_with_stack(struct call_stack *stack,
                                                                   const void *caller,
                                                                   enum wire_entry entry,
                                                                   uint32_t *id) {
  // What libunwind allocates must not advance the sampler, or one seed would give different samples
  // in different --unwind modes.
  struct sampler undisturbed = tracker_sampler;
  call_stack_capture(stack, caller);
  tracker_sampler = undisturbed;
  if (UNLIKELY(thread.name_expiry == 0))
    refresh_thread_name();
  struct stack_key *key = &stack->key;
  key->thread = thread.name;
  key->entry = entry;
  uint64_t hash = stack_key_hash(key);
  if (!tracker_enter())
    return false;
  // Asking for the name costs a system call, so a renaming is noticed only now and then.
  struct stack_entry *known = stack_table_find(&recorder.stacks, key, hash);
  if ((known == NULL || recorder.now > thread.name_expiry) && refresh_thread_name()) {
    hash = stack_key_hash(key);
    known = stack_table_find(&recorder.stacks, key, hash);
  }
  *id = recorder_intern(&recorder, key, hash, known);
  if (stack->is_nested)
    *id = 0;
  else if (*id == 0)
    recorder_count_lost(&recorder);
  return true;
}

bool tracker_enter_with_stack(const void *caller, uint32_t *id) {
  struct call_stack stack;
  return enter_with_stack(&stack, caller, WIRE_ENTRY_UNKNOWN, id);
}

// The cache knows only the hybrid walker's steps, and nothing of Python's frames.
static bool may_use_cache(void) {
  return settings.unwind == UNWIND_HYBRID && interpreter_get() == NULL;
}

__attribute__((noinline)) static void add_by_walking(const void *block, size_t size,
                                                     const struct hook_call *call) {
  struct call_stack stack;
  uint32_t id;
  if (!enter_with_stack(&stack, call->caller, call->entry, &id)) {
    recorder_count_lost(&recorder);
    return;
  }
  struct cached_stack cached = {id, recorder_epoch(&recorder)};
  bool is_frequent =
      id != 0 && ++stack_table_get(&recorder.stacks, id)->walks % WALKS_BEFORE_CACHING == 0;
  if (id != 0)
    recorder_add(&recorder, (uintptr_t)block, size, id);
  leave();
  if (is_frequent && may_use_cache())
    stack_cache_add(call, &stack.key, cached);
}

// With the lock taken.
static bool is_still_valid(struct cached_stack cached) {
  if (cached.epoch != recorder_epoch(&recorder))
    return false;
  if (recorder.now > thread.name_expiry)
    refresh_thread_name();
  const struct wire_stack *record = stack_record(stack_table_get(&recorder.stacks, cached.id));
  return memcmp(record->thread, thread.name, WIRE_NAME_SIZE) == 0;
}

// Returns false if the stack has to be walked.
static bool add_from_cache(const void *block, size_t size, const struct hook_call *call) {
  struct cached_stack cached = stack_cache_find(call);
  if (cached.id == 0)
    return false;
  if (!tracker_enter()) {
    recorder_count_lost(&recorder);
    return true;
  }
  bool is_valid = is_still_valid(cached);
  if (is_valid)
    recorder_add(&recorder, (uintptr_t)block, size, cached.id);
  leave();
  if (!is_valid)
    stack_cache_drop(call, cached);
  return is_valid;
}

void tracker_add(const void *block, size_t size, const void *caller, enum wire_entry entry) {
  if (block == NULL)
    return;
  ledger_prefetch(&recorder.ledger, (uintptr_t)block);
  struct hook_call call = {ORIGIN_IN_CALLER(), caller, entry};
  if (!may_use_cache() || !add_from_cache(block, size, &call))
    add_by_walking(block, size, &call);
}

__attribute__((always_inline)) static inline bool
remove_sample(const void *block, struct ledger_entry *sample, size_t pins) {
  if (block == NULL || !bitset_contains(&tracker_bits, (uintptr_t)block) ||
      current_phase() != TRACKING)
    return false;
  ledger_prefetch(&recorder.ledger, (uintptr_t)block);
  if (!enter_for_event())
    return false;
  recorder_tend(&recorder);
  bool removed = recorder_remove(&recorder, (uintptr_t)block, sample);
  recorder.stacks.pins += removed ? pins : 0;
  leave();
  return removed;
}

bool tracker_holds(const void *block) {
  if (!bitset_contains(&tracker_bits, (uintptr_t)block) || current_phase() != TRACKING || !enter())
    return false;
  bool held = ledger_find(&recorder.ledger, (uintptr_t)block) != NULL;
  leave();
  return held;
}

void tracker_remove(const void *block) {
  struct ledger_entry sample;
  remove_sample(block, &sample, 0);
}

bool tracker_begin_resize(const void *block, struct ledger_entry *sample) {
  return remove_sample(block, sample, 1);
}

void tracker_end_resize(const struct ledger_entry *sample, bool failed) {
  if (!(failed ? enter_for_event() : enter()))
    return;
  if (failed) {
    recorder_tend(&recorder);
    recorder_restore(&recorder, sample);
  }
  recorder.stacks.pins -= recorder.stacks.pins > 0;
  leave();
}

void tracker_pause(void) {
  pauses++;
}

void tracker_resume(void) {
  long depth = pauses;
  while (depth > 0 && !atomic_compare_exchange_weak(&pauses, &depth, depth - 1))
    continue;
}
