#include "src/preload/unwind/expression.h"

#include <dwarf.h>

enum { MOST_VALUES = 32, MOST_OPERATIONS = 1000 };

struct evaluation {
  struct dwarf_reader code;
  uintptr_t code_start;
  struct frame_state *frame;
  uint64_t values[MOST_VALUES];
  size_t count;
};

static void push(struct evaluation *state, uint64_t value) {
  if (state->count == MOST_VALUES)
    dwarf_fail(&state->code);
  else
    state->values[state->count++] = value;
}

static uint64_t peek(struct evaluation *state, size_t depth) {
  if (depth < state->count)
    return state->values[state->count - 1 - depth];
  dwarf_fail(&state->code);
  return 0;
}

static uint64_t pop(struct evaluation *state) {
  uint64_t value = peek(state, 0);
  state->count -= state->count > 0;
  return value;
}

static void push_register(struct evaluation *state, uint64_t number) {
  if (number >= MACHINE_REGISTERS)
    dwarf_fail(&state->code);
  else
    push(state, state->frame->registers[number] + dwarf_signed(&state->code));
}

// The opcodes come in pairs, unsigned and then signed, for 1, 2, 4 and 8 bytes.
static void push_constant(struct evaluation *state, unsigned form) {
  unsigned size = 1U << form / 2, unused_bits = 64 - 8 * size;
  uint64_t value = dwarf_fixed(&state->code, size);
  push(state, form % 2 == 0 ? value : (uint64_t)((int64_t)(value << unused_bits) >> unused_bits));
}

static void load(struct evaluation *state, uint64_t size) {
  uintptr_t value;
  if (size == 0 || size > sizeof value || !stack_read(&state->frame->stack, pop(state), &value))
    dwarf_fail(&state->code);
  else
    push(state, value & UINT64_MAX >> (64 - 8 * size));
}

static void jump_if(struct evaluation *state, bool condition) {
  int16_t distance = (int16_t)dwarf_fixed(&state->code, 2);
  uintptr_t target = state->code.at + (uintptr_t)(condition ? distance : 0);
  if (target < state->code_start || target > state->code.end)
    dwarf_fail(&state->code);
  else
    state->code.at = target;
}

static void run_on_two(struct evaluation *state, uint8_t opcode) {
  uint64_t right = pop(state), left = pop(state);
  switch (opcode) {
  case DW_OP_swap:
    push(state, right);
    return push(state, left);
  case DW_OP_and:
    return push(state, left & right);
  case DW_OP_or:
    return push(state, left | right);
  case DW_OP_xor:
    return push(state, left ^ right);
  case DW_OP_plus:
    return push(state, left + right);
  case DW_OP_minus:
    return push(state, left - right);
  case DW_OP_mul:
    return push(state, left * right);
  case DW_OP_shl:
    return push(state, right < 64 ? left << right : 0);
  case DW_OP_shr:
    return push(state, right < 64 ? left >> right : 0);
  case DW_OP_shra:
    return push(state, (uint64_t)((int64_t)left >> min_u64(right, 63)));
  case DW_OP_eq:
    return push(state, left == right);
  case DW_OP_ne:
    return push(state, left != right);
  case DW_OP_lt:
    return push(state, (int64_t)left < (int64_t)right);
  case DW_OP_le:
    return push(state, (int64_t)left <= (int64_t)right);
  case DW_OP_gt:
    return push(state, (int64_t)left > (int64_t)right);
  case DW_OP_ge:
    return push(state, (int64_t)left >= (int64_t)right);
  default:
    return dwarf_fail(&state->code);
  }
}

static void run_operation(struct evaluation *state) {
  struct dwarf_reader *code = &state->code;
  uint8_t opcode = dwarf_fixed(code, 1);
  switch (opcode) {
  case DW_OP_lit0 ... DW_OP_lit31:
    return push(state, opcode - DW_OP_lit0);
  case DW_OP_const1u ... DW_OP_const8s:
    return push_constant(state, opcode - DW_OP_const1u);
  case DW_OP_constu:
    return push(state, dwarf_unsigned(code));
  case DW_OP_consts:
    return push(state, dwarf_signed(code));
  case DW_OP_breg0 ... DW_OP_breg31:
    return push_register(state, opcode - DW_OP_breg0);
  case DW_OP_bregx:
    return push_register(state, dwarf_unsigned(code));
  case DW_OP_deref:
    return load(state, sizeof(uintptr_t));
  case DW_OP_deref_size:
    return load(state, dwarf_fixed(code, 1));
  case DW_OP_dup:
    return push(state, peek(state, 0));
  case DW_OP_over:
    return push(state, peek(state, 1));
  case DW_OP_pick:
    return push(state, peek(state, dwarf_fixed(code, 1)));
  case DW_OP_drop:
    pop(state);
    return;
  case DW_OP_neg:
    return push(state, -pop(state));
  case DW_OP_not:
    return push(state, ~pop(state));
  case DW_OP_plus_uconst:
    push(state, dwarf_unsigned(code));
    return run_on_two(state, DW_OP_plus);
  case DW_OP_skip:
    return jump_if(state, true);
  case DW_OP_bra:
    return jump_if(state, pop(state) != 0);
  case DW_OP_nop:
    return;
  default:
    return run_on_two(state, opcode);
  }
}

bool expression_evaluate(struct dwarf_reader code, struct frame_state *frame, uintptr_t *value) {
  struct evaluation state = {code, code.at, frame, {*value}, 1};
  for (int left = MOST_OPERATIONS; left > 0 && state.code.at < code.end && !state.code.failed;
       left--)
    run_operation(&state);
  *value = pop(&state);
  return !state.code.failed && state.code.at == code.end;
}
