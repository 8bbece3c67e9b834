#include "src/preload/unwind/fast_walk.h"

#include "src/preload/unwind/rule_cache.h"

#define NOT_FROM_SP (PACKED_MISS | PACKED_KIND)
#define BY_RECORD                                                                                  \
  rule_pack((struct rule){RULE_FROM_FP, FRAME_RECORD_SIZE, sizeof(uintptr_t), FRAME_RECORD_SIZE})

// The part of a cursor that changes, for the compiler to keep in registers.
struct run {
  uintptr_t pc, sp, fp;
  uint64_t *limit;
  ptrdiff_t position; // from `limit`, so it counts up to zero
  uintptr_t *bottom;  // where the next frame's stack pointer goes, or NULL
};

static inline void record_frame(struct run *run) {
  run->limit[run->position] = run->pc;
  if (run->bottom != NULL)
    *run->bottom++ = run->sp;
}

static inline uintptr_t load_pc(uintptr_t return_slot) {
  return machine_strip_signature(load_word(return_slot)) - 1;
}

// Each `take` records the frame and moves to its caller, or returns false and changes nothing.
static inline bool take_by_record(struct run *run, uintptr_t last_record) {
  if (UNLIKELY(run->fp < run->sp || run->fp > last_record))
    return false;
  record_frame(run);
  run->sp = run->fp + FRAME_RECORD_SIZE;
  run->pc = load_pc(run->fp + sizeof(uintptr_t));
  run->fp = load_word(run->fp);
  return true;
}

static inline bool take_by_size(struct run *run, uint64_t packed, uintptr_t top) {
  uintptr_t size = packed_offset(packed);
  if (UNLIKELY(size == 0 || run->sp + size > top))
    return false;
  record_frame(run);
  run->sp += size;
  run->pc = load_pc(run->sp - packed_return_slot(packed));
  if (packed & PACKED_FP_SAVED)
    run->fp = load_word(run->sp - packed_fp_slot(packed));
  return true;
}

static inline bool has_more_room(struct run *run) {
  __asm__("" : "+r"(run->position)); // or the compiler keeps a pointer in step with it
  return ++run->position != 0;
}

// Inlined, so that a run without `bottom` never tests it.
__attribute__((always_inline)) static inline void replay_rules(struct run *run, uintptr_t top) {
  uint64_t packed = rule_cache_peek(0, run->pc);
  for (;;) {
    for (; packed == BY_RECORD; packed = rule_cache_peek(0, run->pc))
      if (!take_by_record(run, top - FRAME_RECORD_SIZE) || !has_more_room(run))
        return;
    for (; !(packed & NOT_FROM_SP); packed = rule_cache_peek(0, run->pc))
      if (!take_by_size(run, packed, top) || !has_more_room(run))
        return;
    if (packed == BY_RECORD)
      continue;
    if (!(packed & PACKED_MISS) || rule_cache_is_empty(packed, run->pc))
      return;
    packed = rule_cache_peek(1, run->pc);
    if (packed != BY_RECORD && (packed & NOT_FROM_SP))
      return;
  }
}

static bool start(struct run *run, const struct cursor *cursor, uint64_t *next, uint64_t *limit) {
  *run = (struct run){cursor->pc, cursor->sp, cursor->fp, limit, next - limit, NULL};
  return next != limit && !cursor->interrupted && span_holds(cursor->stack.readable, cursor->sp, 0);
}

static uint64_t *finish(const struct run *run, struct cursor *cursor) {
  cursor->pc = run->pc, cursor->sp = run->sp, cursor->fp = run->fp;
  return run->limit + run->position;
}

uint64_t *fast_walk_cached_rules(struct cursor *cursor, uint64_t *next, uint64_t *limit) {
  struct run run;
  if (!start(&run, cursor, next, limit) || cursor->sp_is_lower_bound)
    return next;
  replay_rules(&run, cursor->stack.readable.end);
  return finish(&run, cursor);
}

uint64_t *fast_walk_with_bottoms(struct cursor *cursor, uint64_t *next, uint64_t *limit,
                                 uintptr_t *bottoms) {
  struct run run;
  if (!start(&run, cursor, next, limit) || cursor->sp_is_lower_bound)
    return next;
  run.bottom = bottoms;
  replay_rules(&run, cursor->stack.readable.end);
  return finish(&run, cursor);
}

uint64_t *fast_walk_frame_pointers(struct cursor *cursor, uint64_t *next, uint64_t *limit) {
  struct run run;
  if (!start(&run, cursor, next, limit))
    return next;
  uintptr_t last_record = cursor->stack.readable.end - FRAME_RECORD_SIZE;
  while (take_by_record(&run, last_record) && has_more_room(&run))
    continue;
  cursor->sp_is_lower_bound |= MACHINE_RETURN_SLOT == 0 && run.sp != cursor->sp;
  return finish(&run, cursor);
}
