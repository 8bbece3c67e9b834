#include "src/preload/unwind/unwind.h"

#include "src/preload/os/loaded_elf.h"
#include "src/preload/os/sys.h"
#include "src/preload/unwind/code.h"
#include "src/preload/unwind/fast_walk.h"
#include "src/preload/unwind/full_step.h"
#include "src/preload/unwind/goroutine.h"
#include "src/preload/unwind/libunwind_loader.h"
#include "src/preload/unwind/libunwind_step.h"
#include "src/preload/unwind/rule_cache.h"
#include "src/preload/unwind/side_stack.h"

struct walk {
  struct cursor cursor; // the next frame to record
  uint64_t *next, *limit;
  uint64_t *unproven;   // frames from here on may be stray words, until a later one is proven
  uintptr_t *registers; // all of them, in a full walk; otherwise NULL
  uint64_t *hole;       // where frames may be left out, or NULL
  size_t left_out;
  uintptr_t *bottom; // where the next frame's stack pointer goes, or NULL
  bool in_goroutine;
  bool guessed; // the cursor came from a frame pointer that no table vouches for
  bool needs_full_walk;
};

// Written by unwind_configure, before any walk.
static enum unwind_mode mode;
static bool may_walk_fully;
static struct span own_code; // empty unless the walker is in a shared library

static THREAD_LOCAL bool allocation_is_forbidden;

void unwind_configure(enum unwind_mode new_mode, bool confined) {
  mode = new_mode;
  may_walk_fully = !confined && mode != UNWIND_FRAME_POINTER;
  stack_memory_configure();
  struct loaded_elf self;
  if (loaded_elf_find((void *)unwind_walk, &self) && self.module != loaded_elf_first())
    own_code = (struct span){self.start, self.end};
}

void unwind_finish_setup(void) {
  code_find_context_end();
  if (may_walk_fully && mode == UNWIND_LIBUNWIND)
    libunwind_load();
}

bool unwind_is_allocating(void) {
  return side_stack_is_current();
}

bool unwind_forbid_allocation(bool forbidden) {
  bool before = allocation_is_forbidden;
  allocation_is_forbidden = forbidden;
  return before;
}

void unwind_forget_code(void) {
  rule_cache_clear();
  libunwind_forget_code();
}

static void take_easy_frames(struct walk *walk) {
  uint64_t *before = walk->next;
  if (walk->bottom != NULL) {
    walk->next = fast_walk_with_bottoms(&walk->cursor, before, walk->limit, walk->bottom);
    walk->bottom += walk->next - before;
  } else if (mode != UNWIND_FRAME_POINTER) {
    walk->next = fast_walk_cached_rules(&walk->cursor, before, walk->limit);
  } else {
    if (!span_holds(own_code, walk->cursor.pc, 1)) // the hooks keep no frame pointer
      walk->next = fast_walk_frame_pointers(&walk->cursor, before, walk->limit);
    walk->guessed |= walk->next != before;
    return;
  }
  if (walk->next != before) // only return addresses have cached rules
    walk->unproven = walk->next, walk->guessed = false;
}

// Ends a walk that went wrong, keeping only the frames that are surely return addresses.
static enum wire_stack_end cut(struct walk *walk, enum wire_stack_end reason) {
  while (walk->unproven < walk->next && code_ends_call(*walk->unproven))
    walk->unproven++;
  walk->next = walk->unproven;
  return reason;
}

// With no room left, goes on along the frame pointers only to prove the frames already recorded.
static enum wire_stack_end stop_at_limit(struct walk *walk) {
  if (walk->unproven == walk->next || mode == UNWIND_FRAME_POINTER)
    return WIRE_STACK_TOO_DEEP;
  for (struct rule rule; !code_peek_rule(walk->cursor.pc, &rule);)
    if (!step_by_frame_pointer(&walk->cursor)) {
      cut(walk, WIRE_STACK_UNKNOWN_CODE);
      return walk->next == walk->limit ? WIRE_STACK_TOO_DEEP : WIRE_STACK_UNKNOWN_CODE;
    }
  return WIRE_STACK_TOO_DEEP;
}

// Makes room by leaving out the frames that follow the hole.
static bool widen_hole(struct walk *walk) {
  if (walk->hole == NULL)
    return false;
  if (walk->left_out == UNWIND_MOST_LEFT_OUT) {
    walk->next = walk->limit = walk->hole;
    walk->unproven = walk->unproven < walk->hole ? walk->unproven : walk->hole;
    return false;
  }
  uint64_t *kept = walk->hole + UNWIND_HOLE_STEP;
  memmove(walk->hole, kept, (size_t)(walk->next - kept) * sizeof *kept);
  walk->next -= UNWIND_HOLE_STEP;
  if (walk->unproven > walk->hole)
    walk->unproven = walk->unproven > kept ? walk->unproven - UNWIND_HOLE_STEP : walk->hole;
  walk->left_out += UNWIND_HOLE_STEP;
  return true;
}

struct frame {
  uintptr_t address;
  struct rule rule;
  bool proven;
};

static struct frame identify(const struct cursor *cursor) {
  struct frame frame = {.address = cursor->pc};
  frame.proven = code_find_rule(cursor->pc, cursor->interrupted, &frame.rule);
  // No call precedes a trampoline, so the byte before it belongs to some other function.
  uintptr_t trampoline = cursor->interrupted ? cursor->pc : cursor->pc + 1;
  if (!frame.proven && code_is_context_end(cursor->pc))
    return (struct frame){trampoline, {.kind = RULE_OUTERMOST}, true};
  if (frame.rule.kind == RULE_SIGNAL ||
      (!frame.proven && machine_may_be_signal_frame(cursor->sp, cursor->fp) &&
       code_is_signal_trampoline(trampoline)))
    return (struct frame){trampoline, {.kind = RULE_SIGNAL}, true};
  if (frame.proven && frame.rule.kind == RULE_NONE && stack_is_at_process_entry(cursor->sp))
    frame.rule.kind = RULE_OUTERMOST; // the loader's entry point, which runs constructors
  frame.proven |= cursor->interrupted;
  return frame;
}

// Quick steps do not restore them, and a stale one could lead to a frame that is not there.
static void forget_registers(struct walk *walk) {
  if (walk->registers != NULL)
    memset(walk->registers, 0, MACHINE_REGISTERS * sizeof *walk->registers);
}

static bool uses_libunwind(void) {
  return mode == UNWIND_LIBUNWIND && !allocation_is_forbidden && libunwind_is_loaded();
}

static bool step_by_table(struct walk *walk, struct rule rule) {
  if (walk->registers != NULL && rule.kind != RULE_SIGNAL &&
      (uses_libunwind() ? step_by_libunwind : step_with_all_registers)(&walk->cursor,
                                                                       walk->registers))
    return true;
  forget_registers(walk);
  walk->needs_full_walk = rule.kind == RULE_COMPLEX;
  return step_by_rule(&walk->cursor, rule);
}

// A signal can land in a stub that has neither a table nor a frame, such as one of the PLT. Its
// return address is then where the call left it, and the frame pointer would skip its caller.
__attribute__((noinline)) static bool step_out_of_stub(struct cursor *cursor) {
  struct cursor caller = *cursor, by_record = *cursor;
  struct rule rule;
  const struct rule frameless = {RULE_FROM_SP, MACHINE_RETURN_SLOT, MACHINE_RETURN_SLOT, 0};
  if (loaded_elf_containing((void *)cursor->pc) == NULL || !step_by_rule(&caller, frameless) ||
      !code_peek_rule(caller.pc, &rule) || rule.kind == RULE_NONE ||
      (step_by_frame_pointer(&by_record) && by_record.pc == caller.pc))
    return false;
  *cursor = caller;
  return true;
}

// CPython runs each function through a generated stub that makes no frame record. The stub's code
// is read last, since that takes a system call.
__attribute__((noinline)) static bool step_out_of_bare_frame(struct cursor *cursor) {
  struct cursor caller = *cursor;
  struct rule rule;
  const struct rule bare = {RULE_FROM_SP, 2 * sizeof(uintptr_t), sizeof(uintptr_t), 0};
  if (!step_by_rule(&caller, bare) || !code_peek_rule(caller.pc, &rule) ||
      !code_is_bare_return(cursor->pc + 1))
    return false;
  *cursor = caller;
  return true;
}

// `called_c`: the frame is in a module, and its callee had an unwind table.
static bool step_by_guess(struct walk *walk, bool called_c) {
  struct cursor *cursor = &walk->cursor;
  forget_registers(walk);
  if (called_c && !cursor->interrupted && step_to_goroutine(cursor))
    return walk->in_goroutine = true;
  return (cursor->interrupted ? step_out_of_stub(cursor) : step_out_of_bare_frame(cursor)) ||
         step_by_frame_pointer(cursor);
}

static enum wire_stack_end walk_frames(struct walk *walk) {
  for (;;) {
    if (walk->registers == NULL)
      take_easy_frames(walk);
    // Some runtimes end their stacks with a null return address.
    if (walk->cursor.pc + 1 == 0 && !walk->guessed && walk->unproven == walk->next)
      return WIRE_STACK_WHOLE;
    if (walk->next == walk->limit) {
      if (!widen_hole(walk))
        return stop_at_limit(walk);
      continue;
    }

    struct frame frame = identify(&walk->cursor);
    if (!frame.proven && walk->guessed && frame.rule.kind != RULE_NONE)
      return cut(walk, WIRE_STACK_UNKNOWN_CODE);
    // A goroutine begins with a return address that no call left, and no frame pointer.
    if (walk->in_goroutine && !frame.proven && walk->cursor.fp == 0 && walk->unproven == walk->next)
      return WIRE_STACK_WHOLE;
    *walk->next++ = frame.address;
    if (walk->bottom != NULL)
      *walk->bottom++ = walk->cursor.sp;
    if (frame.proven)
      walk->unproven = walk->next;
    if (frame.rule.kind == RULE_OUTERMOST)
      return WIRE_STACK_WHOLE;

    bool called_c = frame.proven && !walk->guessed;
    walk->guessed = frame.rule.kind == RULE_NONE;
    if (walk->guessed && !step_by_guess(walk, called_c))
      return cut(walk, WIRE_STACK_UNKNOWN_CODE);
    if (!walk->guessed && !step_by_table(walk, frame.rule))
      return cut(walk, WIRE_STACK_BAD_FRAME);
  }
}

// What a walk is asked for, and what it found.
struct request {
  uintptr_t first_sp; // of the first frame to record
  uint64_t *frames;
  size_t capacity;
  uintptr_t *bottoms;
  bool keeps_both_ends;
  size_t depth, hole_at;
  enum wire_stack_end end;
};

static void fill_request(struct request *request, struct walk *walk) {
  walk->next = walk->unproven = request->frames;
  walk->limit = request->frames + request->capacity;
  walk->bottom = request->bottoms;
  walk->hole = request->keeps_both_ends ? request->frames + request->capacity / 2 : NULL;
  request->end = walk_frames(walk);
  request->depth = (size_t)(walk->next - request->frames);
  request->hole_at = walk->left_out > 0 && walk->next > walk->hole ? request->capacity / 2 : 0;
}

struct full_walk_job {
  uintptr_t registers[MACHINE_REGISTERS];
  struct request *request;
  bool done;
};

static void run_full_walk_job(void *argument) {
  struct full_walk_job *job = argument;
  uintptr_t *registers = job->registers;
  struct walk walk = {.cursor = {registers[MACHINE_PC], registers[MACHINE_SP],
                                 registers[MACHINE_FP], .interrupted = true,
                                 .stack = stack_window_at(registers[MACHINE_SP])},
                      .registers = registers};
  while (walk.cursor.sp < job->request->first_sp)
    if (!step_by_table(&walk, identify(&walk.cursor).rule))
      return;
  fill_request(job->request, &walk);
  job->done = true;
}

// Starts from the top, since a frame may need a register that any of its callees has saved.
// Changes nothing if the side stack cannot be used.
__attribute__((noinline)) static bool walk_fully(struct request *request) {
  struct full_walk_job job = {.request = request};
  machine_capture(job.registers);
  return may_walk_fully && side_stack_run(run_full_walk_job, &job) && job.done;
}

// Inlined, so that the walk starts in the caller of the function that it is part of.
__attribute__((always_inline)) static inline void serve(struct request *request) {
  uintptr_t sp = request->first_sp = (uintptr_t)__builtin_dwarf_cfa();
  if (mode != UNWIND_LIBUNWIND || !walk_fully(request)) {
    struct walk walk = {.cursor.stack = stack_window_at(sp)};
    cursor_return(&walk.cursor, (uintptr_t)__builtin_return_address(0), sp,
                  load_word((uintptr_t)__builtin_frame_address(0)));
    fill_request(request, &walk);
    if (walk.needs_full_walk)
      walk_fully(request);
  }
}

__attribute__((noinline)) size_t unwind_walk(uint64_t *frames, size_t capacity,
                                             enum wire_stack_end *end, size_t *hole_at) {
  struct request request = {0, frames, capacity, .keeps_both_ends = hole_at != NULL};
  serve(&request);
  *end = request.end;
  if (hole_at != NULL)
    *hole_at = request.hole_at;
  return request.depth;
}

__attribute__((noinline)) size_t unwind_walk_with_bottoms(uint64_t *frames, uintptr_t *bottoms,
                                                          size_t capacity,
                                                          enum wire_stack_end *end) {
  struct request request = {0, frames, capacity, .bottoms = bottoms};
  serve(&request);
  *end = request.end;
  return request.depth;
}
