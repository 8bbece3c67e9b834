// Each call of the interpreter's loop runs a group of Python frames, which take the place of the
// loop's native frame. From 3.11 a group has an anchor on the C stack, inside that native frame.
// Before that a group is one frame, and the loop's native frames are counted.
#include "src/preload/python/python_stack.h"

#include <sys/mman.h>

#include "src/common/hash.h"
#include "src/preload/os/sys.h"
#include "src/preload/python/frame.h"
#include "src/preload/unwind/unwind.h"

enum { MOST_NATIVE = 1024, MOST_MERGED = 8192, WORKSPACES = 64, LOOP_CALLERS = 128 };

// The host's stack may have no room for this. Only the pages that a walk needs are touched.
struct workspace {
  struct python_texts texts;
  uint64_t native[MOST_NATIVE];
  uintptr_t bottoms[MOST_NATIVE]; // the stack pointer in each native frame
  uint64_t merged[MOST_MERGED];   // a Python frame is its address with WIRE_SCRIPT_BIT
};

static _Atomic(void *) workspaces[WORKSPACES];
// Points to a word with a bit for each workspace in use. The kernel zeroes it in a child of fork,
// which lacks the threads that set them.
static _Atomic(void *) busy_page;
static _Atomic uint64_t loop_callers[LOOP_CALLERS];
static void (*_Atomic visitor)(const struct interpreter *python);

void python_stack_on_sample(void (*visit)(const struct interpreter *python)) {
  visitor = visit;
}

static _Atomic uint64_t *busy_bits(void) {
  void *page = busy_page;
  if (page == NULL && (page = sys_map_once(&busy_page, sizeof(uint64_t))) != NULL)
    SYS(madvise, page, sizeof(uint64_t), MADV_WIPEONFORK);
  return page;
}

// Returns WORKSPACES if none is free.
static unsigned claim_workspace(_Atomic uint64_t *busy) {
  for (uint64_t seen = *busy; seen != UINT64_MAX;) {
    unsigned index = (unsigned)__builtin_ctzll(~seen);
    if (atomic_compare_exchange_weak(busy, &seen, seen | UINT64_C(1) << index))
      return index;
  }
  return WORKSPACES;
}

void python_stack_await_walks(void) {
  enum { PATIENCE_MS = 2000 };
  static _Atomic uint32_t waited_ms; // a signal handler may never return to a walk
  _Atomic uint64_t *busy = busy_page;
  if (LIKELY(busy == NULL || *busy == 0))
    return;
  const struct interpreter *python = interpreter_get();
  while (python != NULL && python->is_finalizing() && *busy != 0 && waited_ms < PATIENCE_MS) {
    uint32_t now = ++waited_ms;
    sys_wait(&waited_ms, now, MILLISECOND);
  }
}

struct merge {
  const struct interpreter *python;
  struct workspace *space;
  size_t native_depth, depth;
  uintptr_t frame, cframe; // the next to take
};

static void put(struct merge *merge, uint64_t word) {
  if (merge->depth < MOST_MERGED)
    merge->space->merged[merge->depth++] = word;
}

// Takes the frames of one call of the loop. Returns their anchor, or 0 if they have none.
static uintptr_t take_group(struct merge *merge) {
  const struct python_layout *layout = merge->python->layout;
  for (size_t steps = 0; merge->frame != 0 && steps < MOST_MERGED; steps++) {
    uintptr_t frame = merge->frame;
    merge->frame = python_word(frame, layout->frame.previous);
    if (python_frame_is_marker(layout, frame))
      return frame;
    if (python_frame_is_shown(merge->python, frame))
      put(merge, WIRE_SCRIPT_BIT | frame);
    if (layout->minor < 11)
      return 0;
    if (layout->minor == 11 && python_byte(frame, layout->frame.is_entry) && merge->cframe != 0) {
      uintptr_t anchor = merge->cframe;
      merge->cframe = python_word(anchor, layout->cframe.previous);
      return anchor;
    }
  }
  merge->frame = 0;
  return 0;
}

// The compiler moves the loop's rare paths outside its symbol. A frame in those is known by its
// caller, since the places that call the loop call nothing else.
static bool is_loop(const struct merge *merge, size_t index) {
  const uint64_t *native = merge->space->native;
  uint64_t caller = index + 1 < merge->native_depth ? native[index + 1] : 0;
  _Atomic uint64_t *known = &loop_callers[hash_mix(caller) % LOOP_CALLERS];
  if (span_holds(merge->python->loop, native[index], 1)) {
    atomic_store_explicit(known, caller, memory_order_relaxed);
    return true;
  }
  return caller != 0 && atomic_load_explicit(known, memory_order_relaxed) == caller &&
         span_holds(merge->python->code, native[index], 1);
}

// The index of the native frame that runs a group, or else the native depth.
static size_t find_runner(const struct merge *merge, size_t from, uintptr_t anchor) {
  const uintptr_t *bottoms = merge->space->bottoms;
  for (size_t i = from; i < merge->native_depth; i++)
    if (anchor == 0
            ? is_loop(merge, i)
            : i + 1 < merge->native_depth && anchor >= bottoms[i] && anchor < bottoms[i + 1])
      return i;
  return merge->native_depth;
}

static void merge_groups(struct merge *merge) {
  struct workspace *space = merge->space;
  size_t next = 0;
  for (size_t groups = 0; merge->frame != 0 && groups < MOST_MERGED; groups++) {
    size_t start = merge->depth, runner = find_runner(merge, next, take_group(merge));
    // The native frames that the group called go before it.
    size_t callees = min_u64(runner - next, MOST_MERGED - merge->depth);
    memmove(&space->merged[start + callees], &space->merged[start],
            (merge->depth - start) * sizeof *space->merged);
    memcpy(&space->merged[start], &space->native[next], callees * sizeof *space->merged);
    merge->depth += callees;
    next = runner;
    if (next < merge->native_depth && span_holds(merge->python->code, space->native[next], 1))
      next++;
  }
  while (next < merge->native_depth)
    put(merge, space->native[next++]);
}

// Leaves out our own frames, and if asked the interpreter's that lie outside the innermost script.
static void leave_out(struct merge *merge, struct span own_code, bool interpreters) {
  uint64_t *merged = merge->space->merged;
  size_t kept = 0;
  bool outside = false;
  for (size_t i = 0; i < merge->depth; i++) {
    outside |= interpreters && (merged[i] & WIRE_SCRIPT_BIT);
    if (!span_holds(own_code, merged[i], 1) &&
        !(outside && span_holds(merge->python->code, merged[i], 1)))
      merged[kept++] = merged[i];
  }
  merge->depth = kept;
}

static void write_key(const struct merge *merge, struct stack_key *key, uint64_t *buffer,
                      size_t capacity) {
  size_t left_out = merge->depth - min_u64(merge->depth, capacity);
  key->frames = buffer;
  key->depth = merge->depth - left_out;
  key->hole_at = left_out > 0 ? capacity / 2 : 0;
  if (left_out > 0 && key->end == WIRE_STACK_WHOLE)
    key->end = WIRE_STACK_TOO_DEEP;
  for (size_t i = 0; i < key->depth; i++) {
    uint64_t word = merge->space->merged[i < key->hole_at ? i : i + left_out];
    buffer[i] = word & WIRE_SCRIPT_BIT
                    ? python_frame_word(merge->python, word ^ WIRE_SCRIPT_BIT, &merge->space->texts)
                    : word;
  }
}

static bool has_frame_in(const struct stack_key *key, struct span code) {
  for (size_t i = 0; i < key->depth; i++)
    if (span_holds(code, key->frames[i], 1))
      return true;
  return false;
}

// Returns false if the thread has no Python frames.
static bool find_innermost(struct merge *merge, bool is_running) {
  const struct python_layout *layout = merge->python->layout;
  uintptr_t state = interpreter_thread_state(merge->python, is_running);
  if (state == 0)
    return false;
  merge->cframe = layout->thread.cframe == 0 ? 0 : python_word(state, layout->thread.cframe);
  if (!is_running && merge->cframe != 0 && !sys_can_read(merge->cframe, 3 * sizeof state))
    return false;
  merge->frame = python_frame_innermost(layout, state);
  return merge->frame != 0 && (is_running || python_frame_is_sound(merge->python, merge->frame));
}

static void merge_in(struct merge *merge, struct stack_key *key, uint64_t *buffer, size_t capacity,
                     struct span own_code) {
  struct workspace *space = merge->space;
  if (!find_innermost(merge, has_frame_in(key, merge->python->loop)))
    return;
  enum wire_stack_end end;
  merge->native_depth = unwind_walk_with_bottoms(space->native, space->bottoms, MOST_NATIVE, &end);
  merge_groups(merge);
  leave_out(merge, own_code, false);
  if (merge->depth > capacity)
    leave_out(merge, own_code, true);
  key->end = end;
  write_key(merge, key, buffer, capacity);
}

void python_stack_merge(struct stack_key *key, uint64_t *buffer, size_t capacity,
                        struct span own_code) {
  const struct interpreter *python = interpreter_get();
  // Generated code may cut a stack before it reaches the interpreter.
  if (python == NULL ||
      !(has_frame_in(key, python->code) || (python->is_permanent && key->end != WIRE_STACK_WHOLE)))
    return;
  _Atomic uint64_t *busy = busy_bits();
  unsigned index = busy == NULL ? WORKSPACES : claim_workspace(busy);
  if (index == WORKSPACES)
    return;
  // The workspace is claimed before this test, and a finalizing interpreter sets its flag before
  // python_stack_await_walks reads the claims. So at least one side sees the other.
  if (!python->is_finalizing()) {
    void (*visit)(const struct interpreter *) = visitor;
    if (visit != NULL)
      visit(python);
    struct merge merge = {python, .space = sys_map_once(&workspaces[index], sizeof *merge.space)};
    if (merge.space != NULL)
      merge_in(&merge, key, buffer, capacity, own_code);
  }
  *busy &= ~(UINT64_C(1) << index);
}
