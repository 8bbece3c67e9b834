#include "src/preload/unwind/full_step.h"

#include "src/preload/unwind/cfi.h"
#include "src/preload/unwind/code.h"
#include "src/preload/unwind/expression.h"

// `*value` arrives as the register's value in the callee.
static bool find_value(const struct code_module *module, const struct eh_entry *entry,
                       struct frame_state *frame, struct place place, uintptr_t cfa,
                       uintptr_t *value) {
  uintptr_t offset = (uintptr_t)place.offset;
  switch (place.kind) {
  case PLACE_UNCHANGED:
    return true;
  case PLACE_AT_CFA:
    return stack_read(&frame->stack, cfa + offset, value);
  case PLACE_AT_FP:
    return stack_read(&frame->stack, frame->registers[MACHINE_FP] + offset, value);
  case PLACE_FROM_CFA:
    *value = cfa + offset;
    return true;
  case PLACE_FROM_REGISTER:
    *value = frame->registers[place.base] + offset;
    return true;
  case PLACE_EXPRESSION:
  case PLACE_AT_EXPRESSION: {
    struct dwarf_reader rest = {entry->program.at + offset, module->entries.end, false};
    *value = cfa;
    return expression_evaluate(dwarf_block(&rest), frame, value) &&
           (place.kind == PLACE_EXPRESSION || stack_read(&frame->stack, *value, value));
  }
  default:
    return false;
  }
}

bool step_with_all_registers(struct cursor *cursor, uintptr_t registers[MACHINE_REGISTERS]) {
  struct code_module module;
  struct eh_entry entry;
  struct frame_state frame = {.stack = cursor->stack};
  struct place cfa_place, place;
  uintptr_t cfa = 0, caller[MACHINE_REGISTERS] = {0};
  if (cursor->sp_is_lower_bound || !code_find_module(cursor->pc, &module) ||
      module.entries.end == 0 ||
      !eh_entry_find(&module.index, module.entries, cursor->pc, &entry) ||
      entry.return_register >= MACHINE_REGISTERS ||
      !cursor_registers(cursor, registers, frame.registers) ||
      !cfi_place_at(&entry, cursor->pc, entry.return_register, &cfa_place, &place) ||
      cfa_place.kind == PLACE_UNCHANGED || !find_value(&module, &entry, &frame, cfa_place, 0, &cfa))
    return false;
  // Only an interrupted function can still have its return address in a register, or no frame.
  uintptr_t return_address = frame.registers[entry.return_register];
  if ((place.kind == PLACE_UNCHANGED && (MACHINE_RETURN_SLOT != 0 || !cursor->interrupted)) ||
      !find_value(&module, &entry, &frame, place, cfa, &return_address))
    return false;

  for (unsigned i = 0; i < MACHINE_REGISTERS; i++) {
    if (!(MACHINE_PRESERVED >> i & 1))
      continue;
    caller[i] = i == MACHINE_SP ? cfa : frame.registers[i];
    if (!cfi_place_at(&entry, cursor->pc, i, &cfa_place, &place) ||
        !find_value(&module, &entry, &frame, place, cfa, &caller[i]))
      caller[i] = 0;
  }
  uintptr_t sp = caller[MACHINE_SP];
  if (sp == 0 || (sp == cursor->sp && !cursor->interrupted))
    return false;
  memcpy(registers, caller, sizeof caller);
  cursor_return(cursor, return_address, sp, caller[MACHINE_FP]);
  if (span_holds(frame.stack.readable, sp, 0))
    cursor->stack = frame.stack;
  return true;
}
