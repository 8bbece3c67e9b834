#include "src/preload/unwind/step.h"

// Frames without a table are believed up to this size, where the stack's top is not known.
enum { LARGEST_GUESSED_FRAME = 1 << 20 };

static bool step_through_signal(struct cursor *cursor) {
  uintptr_t frame = cursor->sp, pc, sp, fp;
  if (cursor->sp_is_lower_bound ||
      !stack_read(&cursor->stack, frame + machine_signal_slot(MACHINE_FP), &fp) ||
      !stack_read(&cursor->stack, frame + machine_signal_slot(MACHINE_SP), &sp) ||
      !stack_read(&cursor->stack, frame + machine_signal_slot(MACHINE_PC), &pc))
    return false;
  *cursor = (struct cursor){pc, sp, fp, frame, .interrupted = true, .stack = cursor->stack};
  return true;
}

static bool find_cfa(struct cursor *cursor, struct rule rule, uintptr_t *cfa) {
  if (rule.kind == RULE_REALIGNED)
    return stack_read(&cursor->stack, cursor->fp - rule.offset, cfa);
  if (rule.kind == RULE_FROM_FP) {
    *cfa = cursor->fp + rule.offset;
    return true;
  }
  if (!cursor->sp_is_lower_bound) {
    *cfa = cursor->sp + rule.offset;
    return true;
  }
  // The frame pointer will do instead, if this function makes a frame record for it to point to.
  *cfa = cursor->fp + rule.fp_slot;
  return rule.fp_slot == rule.return_slot + sizeof(uintptr_t) && *cfa >= cursor->sp + rule.offset;
}

static bool find_return_address(struct cursor *cursor, struct rule rule, uintptr_t cfa,
                                uintptr_t *address) {
  if (rule.return_slot != 0)
    return stack_read(&cursor->stack, cfa - rule.return_slot, address);
  return MACHINE_RETURN_SLOT == 0 && cursor->interrupted &&
         stack_read(&cursor->stack, cursor->signal_frame + machine_signal_slot(MACHINE_LINK),
                    address);
}

bool step_by_rule(struct cursor *cursor, struct rule rule) {
  if (rule.kind == RULE_SIGNAL)
    return step_through_signal(cursor);
  uintptr_t cfa, return_address, fp = cursor->fp;
  if (rule.kind > RULE_REALIGNED || !find_cfa(cursor, rule, &cfa))
    return false;
  // A caller on another stack may lie lower, but only an interrupted function can have no frame.
  if (cfa == cursor->sp && !cursor->interrupted)
    return false;
  uintptr_t saved_fp = rule.kind == RULE_REALIGNED ? cursor->fp : cfa - rule.fp_slot;
  if ((rule.kind == RULE_REALIGNED || rule.fp_slot != 0) &&
      !stack_read(&cursor->stack, saved_fp, &fp))
    return false;
  if (!find_return_address(cursor, rule, cfa, &return_address))
    return false;
  cursor_return(cursor, return_address, cfa, fp);
  return true;
}

bool step_by_frame_pointer(struct cursor *cursor) {
  uintptr_t record = cursor->fp, fp, return_address;
  bool near = cursor->stack.reaches_top && span_holds(cursor->stack.readable, cursor->sp, 0)
                  ? span_holds(cursor->stack.readable, record, FRAME_RECORD_SIZE)
                  : record - cursor->sp <= LARGEST_GUESSED_FRAME;
  if (!near || record < cursor->sp || record % sizeof(uintptr_t) != 0 ||
      !stack_read(&cursor->stack, record, &fp) ||
      !stack_read(&cursor->stack, record + sizeof(uintptr_t), &return_address) ||
      return_address == 0)
    return false;
  cursor_return(cursor, return_address, record + FRAME_RECORD_SIZE, fp);
  // Unless the call itself pushed the return address, a record may lie anywhere in its frame.
  cursor->sp_is_lower_bound = MACHINE_RETURN_SLOT == 0;
  return true;
}

bool cursor_registers(struct cursor *cursor, const uintptr_t *others, uintptr_t *registers) {
  memcpy(registers, others, MACHINE_REGISTERS * sizeof *registers);
  for (unsigned i = 0; cursor->interrupted && cursor->signal_frame && i < MACHINE_REGISTERS; i++)
    if (!stack_read(&cursor->stack, cursor->signal_frame + machine_signal_slot(i), &registers[i]))
      return false;
  registers[MACHINE_PC] = cursor->pc;
  registers[MACHINE_SP] = cursor->sp;
  registers[MACHINE_FP] = cursor->fp;
  return true;
}
