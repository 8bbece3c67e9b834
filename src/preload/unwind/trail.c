#include "src/preload/unwind/trail.h"

#include "src/preload/unwind/rule_cache.h"

enum { WORD = sizeof(uintptr_t), MOST_SKIPPED_FRAMES = 4 };

struct tracing {
  struct trail *trail;
  uintptr_t top; // of the stack
  uintptr_t pc, sp;
  uintptr_t fp_at; // where the frame pointer was last saved; 0 while it is the origin's
};

// Reads a word, and adds it to the trail.
static bool rely_on(struct tracing *tracing, uintptr_t address, uintptr_t *value) {
  struct trail *trail = tracing->trail;
  uintptr_t offset = address - trail->origin.sp;
  if (!span_holds((struct span){trail->origin.sp, tracing->top}, address, WORD) ||
      offset % WORD != 0 || offset / WORD > UINT16_MAX || trail->count == TRAIL_MOST_WORDS)
    return false;
  trail->offsets[trail->count] = (uint16_t)(offset / WORD);
  trail->values[trail->count++] = *value = load_word(address);
  trail->end = max_u64(trail->end, address + WORD);
  return true;
}

// A saved frame pointer joins the trail only once a rule uses it.
static bool rely_on_fp(struct tracing *tracing, uintptr_t *fp) {
  if (tracing->fp_at != 0)
    return rely_on(tracing, tracing->fp_at, fp);
  *fp = tracing->trail->origin.fp;
  tracing->trail->needs_fp = true;
  return true;
}

static bool step(struct tracing *tracing, struct rule rule) {
  uintptr_t base = tracing->sp, return_address;
  if (rule.kind > RULE_FROM_FP || rule.return_slot == 0 ||
      (rule.kind == RULE_FROM_FP && !rely_on_fp(tracing, &base)))
    return false;
  uintptr_t cfa = base + rule.offset;
  if (cfa <= tracing->sp || !rely_on(tracing, cfa - rule.return_slot, &return_address))
    return false;
  if (rule.fp_slot != 0)
    tracing->fp_at = cfa - rule.fp_slot;
  tracing->pc = machine_strip_signature(return_address) - 1;
  tracing->sp = cfa;
  return true;
}

bool trail_record(struct trail *trail, const struct origin *origin, const uint64_t *frames,
                  size_t depth) {
  uintptr_t top = stack_top_above(origin->sp);
  if (top == 0 || depth == 0 || depth > TRAIL_MOST_WORDS)
    return false;
  trail->origin = *origin;
  trail->needs_fp = false;
  trail->count = 0;
  trail->end = origin->sp;
  struct tracing tracing = {trail, top, machine_strip_signature(origin->return_address) - 1,
                            origin->sp, 0};
  struct rule rule;
  for (size_t skipped = 0; tracing.pc != frames[0]; skipped++)
    if (skipped == MOST_SKIPPED_FRAMES || !rule_cache_find(tracing.pc, &rule) ||
        !step(&tracing, rule))
      return false;
  for (size_t i = 0; tracing.pc == frames[i] && rule_cache_find(tracing.pc, &rule); i++) {
    if (i + 1 == depth)
      return rule.kind == RULE_OUTERMOST;
    if (!step(&tracing, rule))
      return false;
  }
  return false;
}

bool trail_holds(const struct trail *trail, const struct origin *origin) {
  // The trail may be that of a thread which has ended, and whose stack lay here but was larger.
  if (trail->origin.sp != origin->sp || trail->origin.return_address != origin->return_address ||
      (trail->needs_fp && trail->origin.fp != origin->fp) ||
      trail->end > stack_top_above(origin->sp))
    return false;
  uintptr_t sp = origin->sp;
  size_t count = trail->count;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++)
    if (load_word(sp + (size_t)trail->offsets[i] * WORD) != trail->values[i])
      return false;
  return true;
}
