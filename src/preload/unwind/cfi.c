#include "src/preload/unwind/cfi.h"

#include <dwarf.h>

#include "src/preload/unwind/machine.h"

enum { OPERAND_BITS = 0x3f, MAX_REMEMBERED = 4 };

struct row {
  struct place cfa, fp, return_address, other;
};

struct interpreter {
  const struct eh_entry *entry;
  struct dwarf_reader program;
  uintptr_t location;
  struct row row, initial, remembered[MAX_REMEMBERED];
  unsigned remembered_count, other_number;
  bool unsupported;
};

static struct place place_of(enum place_kind kind, uint64_t offset) {
  bool fits = (uint64_t)(int32_t)offset == offset;
  return (struct place){fits ? kind : PLACE_UNKNOWN, 0, (int32_t)offset};
}

static struct place from_register(uint64_t number, uint64_t offset) {
  struct place place =
      place_of(number < MACHINE_REGISTERS ? PLACE_FROM_REGISTER : PLACE_UNKNOWN, offset);
  place.base = (uint8_t)number;
  return place;
}

// NULL for the registers that are not followed.
static struct place *column(const struct interpreter *state, struct row *row, uint64_t number) {
  if (number == state->entry->return_register)
    return &row->return_address;
  if (number == MACHINE_FP)
    return &row->fp;
  return number == state->other_number ? &row->other : NULL;
}

static void set_register(struct interpreter *state, uint64_t number, struct place place) {
  struct place *target = column(state, &state->row, number);
  if (target != NULL)
    *target = place;
}

static void save_register(struct interpreter *state, uint64_t number, uint64_t factored) {
  set_register(state, number, place_of(PLACE_AT_CFA, factored * state->entry->data_factor));
}

static void restore_register(struct interpreter *state, uint64_t number) {
  const struct place *initial = column(state, &state->initial, number);
  if (initial != NULL)
    set_register(state, number, *initial);
}

static void define_cfa(struct interpreter *state, uint64_t number, uint64_t offset) {
  state->row.cfa = from_register(number, offset);
}

static void define_cfa_offset(struct interpreter *state, uint64_t offset) {
  struct place cfa = state->row.cfa;
  define_cfa(state, cfa.kind == PLACE_FROM_REGISTER ? cfa.base : MACHINE_REGISTERS, offset);
}

// Recognises the two expressions with which GCC describes a realigned stack: FP + offset for a
// register's address, and the same followed by a load for the CFA's value.
static struct place read_expression(struct interpreter *state, enum place_kind kind) {
  uintptr_t position = state->program.at - state->entry->program.at;
  struct dwarf_reader expression = dwarf_block(&state->program);
  bool matches = dwarf_fixed(&expression, 1) == DW_OP_breg0 + MACHINE_FP;
  uint64_t offset = dwarf_signed(&expression);
  matches = matches && (kind == PLACE_AT_EXPRESSION || dwarf_fixed(&expression, 1) == DW_OP_deref);
  matches = matches && !expression.failed && expression.at == expression.end;
  return matches ? place_of(PLACE_AT_FP, offset) : place_of(kind, position);
}

// Runs an instruction whose first operand is the register `number`.
static void run_on_register(struct interpreter *state, uint8_t opcode, uint64_t number) {
  struct dwarf_reader *program = &state->program;
  uint64_t factor = state->entry->data_factor;
  switch (opcode) {
  case DW_CFA_offset_extended:
    return save_register(state, number, dwarf_unsigned(program));
  case DW_CFA_offset_extended_sf:
    return save_register(state, number, dwarf_signed(program));
  case DW_CFA_GNU_negative_offset_extended:
    return save_register(state, number, -dwarf_unsigned(program));
  case DW_CFA_restore_extended:
    return restore_register(state, number);
  case DW_CFA_undefined:
    return set_register(state, number, place_of(PLACE_UNDEFINED, 0));
  case DW_CFA_same_value:
    return set_register(state, number, place_of(PLACE_UNCHANGED, 0));
  case DW_CFA_register:
    return set_register(state, number, from_register(dwarf_unsigned(program), 0));
  case DW_CFA_val_offset:
    return set_register(state, number, place_of(PLACE_FROM_CFA, dwarf_unsigned(program) * factor));
  case DW_CFA_val_offset_sf:
    return set_register(state, number, place_of(PLACE_FROM_CFA, dwarf_signed(program) * factor));
  case DW_CFA_expression:
    return set_register(state, number, read_expression(state, PLACE_AT_EXPRESSION));
  case DW_CFA_val_expression:
    return set_register(state, number, read_expression(state, PLACE_EXPRESSION));
  case DW_CFA_def_cfa:
    return define_cfa(state, number, dwarf_unsigned(program));
  case DW_CFA_def_cfa_sf:
    return define_cfa(state, number, dwarf_signed(program) * factor);
  case DW_CFA_def_cfa_register:
    return define_cfa(state, number, (uint64_t)state->row.cfa.offset);
  default:
    return dwarf_fail(program);
  }
}

static void advance(struct interpreter *state, uint64_t factored) {
  state->location += factored * state->entry->code_factor;
}

static void run_instruction(struct interpreter *state) {
  struct dwarf_reader *program = &state->program;
  uint8_t opcode = dwarf_fixed(program, 1);
  switch (opcode > OPERAND_BITS ? opcode & ~OPERAND_BITS : opcode) {
  case DW_CFA_advance_loc:
    return advance(state, opcode & OPERAND_BITS);
  case DW_CFA_advance_loc1:
    return advance(state, dwarf_fixed(program, 1));
  case DW_CFA_advance_loc2:
    return advance(state, dwarf_fixed(program, 2));
  case DW_CFA_advance_loc4:
    return advance(state, dwarf_fixed(program, 4));
  case DW_CFA_set_loc:
    state->location = eh_pointer(program, state->entry->pointer_encoding);
    return;
  case DW_CFA_offset:
    return save_register(state, opcode & OPERAND_BITS, dwarf_unsigned(program));
  case DW_CFA_restore:
    return restore_register(state, opcode & OPERAND_BITS);
  case DW_CFA_def_cfa_offset:
    return define_cfa_offset(state, dwarf_unsigned(program));
  case DW_CFA_def_cfa_offset_sf:
    return define_cfa_offset(state, dwarf_signed(program) * state->entry->data_factor);
  case DW_CFA_def_cfa_expression:
    state->row.cfa = read_expression(state, PLACE_EXPRESSION);
    return;
  case DW_CFA_remember_state:
    if (state->remembered_count == MAX_REMEMBERED)
      state->unsupported = true;
    else
      state->remembered[state->remembered_count++] = state->row;
    return;
  case DW_CFA_restore_state:
    if (state->remembered_count == 0)
      return dwarf_fail(program);
    state->row = state->remembered[--state->remembered_count];
    return;
  case DW_CFA_GNU_args_size:
    dwarf_unsigned(program);
    return;
  case DW_CFA_nop:
  case DW_CFA_AARCH64_negate_ra_state: // every return address is stripped, signed or not
    return;
  default:
    return run_on_register(state, opcode, dwarf_unsigned(program));
  }
}

static bool run_until(struct interpreter *state, struct dwarf_reader program, uintptr_t pc) {
  state->program = program;
  while (state->program.at < state->program.end && state->location <= pc && !state->unsupported)
    run_instruction(state);
  return !state->program.failed;
}

static bool slot_of(struct place place, uint32_t *slot) {
  bool saved = place.kind == PLACE_AT_CFA && place.offset <= -(int32_t)sizeof(uintptr_t);
  *slot = saved ? -(uint32_t)place.offset : 0;
  return saved || place.kind == PLACE_UNCHANGED;
}

// The row's other register is the stack pointer.
static struct rule rule_of(const struct row *row) {
  struct rule rule = {.kind = RULE_COMPLEX};
  if (row->return_address.kind == PLACE_UNDEFINED)
    return (struct rule){.kind = RULE_OUTERMOST};
  if (row->other.kind != PLACE_UNCHANGED || !slot_of(row->return_address, &rule.return_slot))
    return (struct rule){.kind = RULE_COMPLEX};

  if (row->cfa.kind == PLACE_AT_FP && row->cfa.offset <= 0 && row->fp.kind == PLACE_AT_FP &&
      row->fp.offset == 0)
    return (struct rule){RULE_REALIGNED, -(uint32_t)row->cfa.offset, rule.return_slot, 0};
  if (row->cfa.kind != PLACE_FROM_REGISTER ||
      (row->cfa.base != MACHINE_SP && row->cfa.base != MACHINE_FP) || row->cfa.offset < 0 ||
      !slot_of(row->fp, &rule.fp_slot))
    return (struct rule){.kind = RULE_COMPLEX};
  rule.kind = row->cfa.base == MACHINE_SP ? RULE_FROM_SP : RULE_FROM_FP;
  rule.offset = (uint32_t)row->cfa.offset;
  return rule;
}

static bool run_entry(struct interpreter *state, uintptr_t pc) {
  state->location = state->entry->function;
  bool sound = run_until(state, state->entry->common_program, pc);
  state->initial = state->row;
  return sound && run_until(state, state->entry->program, pc);
}

bool cfi_place_at(const struct eh_entry *entry, uintptr_t pc, unsigned number, struct place *cfa,
                  struct place *place) {
  struct interpreter state = {.entry = entry, .other_number = number};
  bool sound = run_entry(&state, pc) && !state.unsupported;
  *cfa = state.row.cfa;
  *place = *column(&state, &state.row, number);
  return sound;
}

struct rule cfi_rule_at(const struct eh_entry *entry, uintptr_t pc) {
  struct interpreter state = {.entry = entry, .other_number = MACHINE_SP};
  if (!run_entry(&state, pc))
    return (struct rule){.kind = RULE_NONE};
  return state.unsupported ? (struct rule){.kind = RULE_COMPLEX} : rule_of(&state.row);
}

void cfi_copy_without_signing(const struct eh_entry *entry, uint8_t *copy) {
  struct interpreter state = {.entry = entry, .program = entry->program};
  memcpy(copy, (const void *)state.program.at, state.program.end - state.program.at);
  for (; state.program.at < state.program.end; run_instruction(&state))
    if (copy[state.program.at - entry->program.at] == DW_CFA_AARCH64_negate_ra_state)
      copy[state.program.at - entry->program.at] = DW_CFA_nop;
}
