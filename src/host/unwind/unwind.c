#include "src/host/unwind/unwind.h"

#include <dlfcn.h>
#include <link.h>

#include "src/host/unwind/code.h"
#include "src/host/unwind/rule_cache.h"
#include "src/host/unwind/step.h"

struct walk {
  struct cursor cursor; // the next frame to record
  uint64_t *next, *limit;
  uint64_t *unproven; // frames from here on may be stray words, until a later one is proven
  bool guessed;       // the cursor came from a frame pointer that no table vouches for
};

static enum unwind_mode mode;
static struct span own_code; // empty unless the walker is in a shared library

void unwind_configure(enum unwind_mode new_mode, bool confined) {
  (void)confined;
  mode = new_mode;
  stack_memory_configure();
  struct dl_find_object found;
  if (_dl_find_object((void *)unwind_walk, &found) == 0 && found.dlfo_link_map->l_name[0] != '\0')
    own_code = (struct span){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end};
}

void unwind_finish_setup(void) {
  code_find_context_end();
}

void unwind_forget_code(void) {
  rule_cache_clear();
}

// The fast loop: takes frames while their rules are cached and of the two usual shapes, and the
// stack is known to be readable.
static void replay_cached_rules(struct walk *walk) {
  const uint64_t by_record = rule_pack(
      (struct rule){RULE_FROM_FP, FRAME_RECORD_SIZE, sizeof(uintptr_t), FRAME_RECORD_SIZE});
  struct cursor *cursor = &walk->cursor;
  uintptr_t pc = cursor->pc, sp = cursor->sp, fp = cursor->fp;
  const uintptr_t top = cursor->stack.readable.end, last_record = top - FRAME_RECORD_SIZE;
  uint64_t *const limit = walk->limit;
  ptrdiff_t position = walk->next - limit; // counts up to zero
  if (cursor->interrupted || cursor->sp_is_lower_bound || position == 0 ||
      !span_holds(cursor->stack.readable, sp, 0))
    return;
  do {
    uint64_t packed = rule_cache_peek(0, pc);
    if (packed != by_record && UNLIKELY(packed & (PACKED_MISS | PACKED_KIND)))
      packed = rule_cache_peek(1, pc);
    if (packed == by_record) {
      if (UNLIKELY(fp < sp || fp > last_record))
        break;
      limit[position] = pc;
      sp = fp + FRAME_RECORD_SIZE;
      pc = machine_strip_signature(load_word(fp + sizeof(uintptr_t))) - 1;
      fp = load_word(fp);
    } else {
      uintptr_t size = packed_offset(packed);
      if (UNLIKELY((packed & (PACKED_MISS | PACKED_KIND)) || size == 0 || sp + size > top))
        break;
      limit[position] = pc;
      sp += size;
      pc = machine_strip_signature(load_word(sp - packed_return_slot(packed))) - 1;
      if (packed & PACKED_FP_SAVED)
        fp = load_word(sp - packed_fp_slot(packed));
    }
  } while (++position != 0);
  if (limit + position != walk->next) {
    cursor->pc = pc, cursor->sp = sp, cursor->fp = fp;
    walk->unproven = walk->next = limit + position;
    walk->guessed = false;
  }
}

// For UNWIND_FRAME_POINTER: believes the chain for as long as it climbs this stack.
static void follow_frame_pointers(struct walk *walk) {
  struct cursor *cursor = &walk->cursor;
  uintptr_t pc = cursor->pc, sp = cursor->sp, fp = cursor->fp;
  const uintptr_t last_record = cursor->stack.readable.end - FRAME_RECORD_SIZE;
  uint64_t *next = walk->next, *const limit = walk->limit;
  if (cursor->interrupted || !span_holds(cursor->stack.readable, sp, 0))
    return;
  for (; next != limit && fp >= sp && fp <= last_record; next++) {
    *next = pc;
    sp = fp + FRAME_RECORD_SIZE;
    pc = machine_strip_signature(load_word(fp + sizeof(uintptr_t))) - 1;
    fp = load_word(fp);
  }
  if (next != walk->next) {
    cursor->pc = pc, cursor->sp = sp, cursor->fp = fp;
    cursor->sp_is_lower_bound = MACHINE_RETURN_SLOT == 0;
    walk->next = next;
    walk->guessed = true;
  }
}

// Ends a walk that went wrong, keeping only the frames that are surely return addresses.
static enum wire_stack_end cut(struct walk *walk, enum wire_stack_end reason) {
  while (walk->unproven < walk->next && code_ends_call(*walk->unproven))
    walk->unproven++;
  walk->next = walk->unproven;
  return reason;
}

static enum wire_stack_end walk_frames(struct walk *walk) {
  struct cursor *cursor = &walk->cursor;
  for (;;) {
    if (mode != UNWIND_FRAME_POINTER)
      replay_cached_rules(walk);
    else if (!span_holds(own_code, cursor->pc, 1))
      follow_frame_pointers(walk);
    // Some runtimes end their stacks with a null return address.
    if (cursor->pc + 1 == 0 && !walk->guessed && walk->unproven == walk->next)
      return WIRE_STACK_WHOLE;
    if (walk->next == walk->limit)
      return WIRE_STACK_TOO_DEEP;

    struct rule rule;
    bool proven = code_find_rule(cursor->pc, cursor->interrupted, &rule);
    bool called = !cursor->interrupted;
    if (!proven && code_is_context_end(cursor->pc)) {
      rule.kind = RULE_OUTERMOST, proven = true, called = false;
    } else if (!proven && rule.kind == RULE_NONE &&
               machine_may_be_signal_frame(cursor->sp, cursor->fp) &&
               code_is_signal_trampoline(cursor->pc + 1)) {
      rule.kind = RULE_SIGNAL, proven = true;
    }
    if (!proven && walk->guessed && rule.kind != RULE_NONE)
      return cut(walk, WIRE_STACK_UNKNOWN_CODE);
    // No call precedes a trampoline, so the byte before it belongs to some other function.
    bool trampoline = !cursor->interrupted && (!called || rule.kind == RULE_SIGNAL);
    *walk->next++ = cursor->pc + trampoline;
    if (proven || cursor->interrupted)
      walk->unproven = walk->next;

    walk->guessed = rule.kind == RULE_NONE;
    if (rule.kind == RULE_OUTERMOST || (walk->guessed && stack_is_at_process_entry(cursor->sp)))
      return WIRE_STACK_WHOLE;
    if (walk->guessed ? !step_by_frame_pointer(cursor) : !step_by_rule(cursor, rule))
      return cut(walk, walk->guessed ? WIRE_STACK_UNKNOWN_CODE : WIRE_STACK_BAD_FRAME);
  }
}

__attribute__((noinline)) size_t unwind_walk(uint64_t *frames, size_t capacity,
                                             enum wire_stack_end *end) {
  struct walk walk = {.next = frames, .limit = frames + capacity, .unproven = frames};
  cursor_return(&walk.cursor, (uintptr_t)__builtin_return_address(0),
                (uintptr_t)__builtin_dwarf_cfa(), load_word((uintptr_t)__builtin_frame_address(0)));
  walk.cursor.stack = stack_window_at(walk.cursor.sp);
  *end = walk_frames(&walk);
  return (size_t)(walk.next - frames);
}
