#include "src/preload/unwind/cfi.h"

#include <dwarf.h>

#include "src/preload/unwind/machine.h"

enum { OPERAND_BITS = 0x3f, MAX_REMEMBERED = 4 };

enum place_kind {
  PLACE_UNCHANGED,
  PLACE_UNDEFINED,
  PLACE_AT_CFA,  // stored at CFA + offset
  PLACE_AT_FP,   // stored at FP + offset
  PLACE_FROM_SP, // equal to SP + offset
  PLACE_FROM_FP, // equal to FP + offset
  PLACE_OTHER,
};

// Where a value of the caller's is to be found.
struct place {
  enum place_kind kind;
  int32_t offset;
};

struct row {
  struct place cfa, fp, sp, return_address;
};

struct interpreter {
  const struct eh_entry *entry;
  struct dwarf_reader program;
  uintptr_t location;
  struct row row, initial, remembered[MAX_REMEMBERED];
  unsigned remembered_count;
  bool unsupported;
};

static struct place place_of(enum place_kind kind, uint64_t offset) {
  bool fits = (uint64_t)(int32_t)offset == offset;
  return (struct place){fits ? kind : PLACE_OTHER, (int32_t)offset};
}

// NULL for the registers that the walker does not follow.
static struct place *column(const struct eh_entry *entry, struct row *row, uint64_t number) {
  if (number == entry->return_register)
    return &row->return_address;
  if (number == MACHINE_FP)
    return &row->fp;
  return number == MACHINE_SP ? &row->sp : NULL;
}

static void set_register(struct interpreter *state, uint64_t number, struct place place) {
  struct place *target = column(state->entry, &state->row, number);
  if (target != NULL)
    *target = place;
}

static void save_register(struct interpreter *state, uint64_t number, uint64_t factored) {
  set_register(state, number, place_of(PLACE_AT_CFA, factored * state->entry->data_factor));
}

static void restore_register(struct interpreter *state, uint64_t number) {
  const struct place *initial = column(state->entry, &state->initial, number);
  if (initial != NULL)
    set_register(state, number, *initial);
}

static void define_cfa(struct interpreter *state, uint64_t number, uint64_t offset) {
  enum place_kind kind = number == MACHINE_FP ? PLACE_FROM_FP : PLACE_OTHER;
  state->row.cfa = place_of(number == MACHINE_SP ? PLACE_FROM_SP : kind, offset);
}

static void define_cfa_offset(struct interpreter *state, uint64_t offset) {
  enum place_kind kind = state->row.cfa.kind;
  state->row.cfa = place_of(kind == PLACE_AT_FP ? PLACE_OTHER : kind, offset);
}

// Recognises the two expressions with which GCC describes a realigned stack: FP + offset for a
// register's address, and the same followed by a load for the CFA's value.
static struct place read_expression(struct dwarf_reader *program, bool loads) {
  struct dwarf_reader expression = dwarf_block(program);
  bool matches = dwarf_fixed(&expression, 1) == DW_OP_breg0 + MACHINE_FP;
  uint64_t offset = dwarf_signed(&expression);
  matches = matches && (!loads || dwarf_fixed(&expression, 1) == DW_OP_deref);
  matches = matches && !expression.failed && expression.at == expression.end;
  return place_of(matches ? PLACE_AT_FP : PLACE_OTHER, offset);
}

// Runs an instruction whose first operand is the register `number`.
static void run_on_register(struct interpreter *state, uint8_t opcode, uint64_t number) {
  struct dwarf_reader *program = &state->program;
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
  case DW_CFA_val_offset:
  case DW_CFA_val_offset_sf:
    return set_register(state, number, place_of(PLACE_OTHER, dwarf_unsigned(program)));
  case DW_CFA_expression:
    return set_register(state, number, read_expression(program, false));
  case DW_CFA_val_expression:
    dwarf_block(program);
    return set_register(state, number, place_of(PLACE_OTHER, 0));
  case DW_CFA_def_cfa:
    return define_cfa(state, number, dwarf_unsigned(program));
  case DW_CFA_def_cfa_sf:
    return define_cfa(state, number, dwarf_signed(program) * state->entry->data_factor);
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
    state->row.cfa = read_expression(program, true);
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

static struct rule rule_of(const struct row *row) {
  struct rule rule = {.kind = RULE_COMPLEX};
  if (row->return_address.kind == PLACE_UNDEFINED)
    return (struct rule){.kind = RULE_OUTERMOST};
  if (row->sp.kind != PLACE_UNCHANGED || !slot_of(row->return_address, &rule.return_slot))
    return (struct rule){.kind = RULE_COMPLEX};

  if (row->cfa.kind == PLACE_AT_FP && row->cfa.offset <= 0 && row->fp.kind == PLACE_AT_FP &&
      row->fp.offset == 0)
    return (struct rule){RULE_REALIGNED, -(uint32_t)row->cfa.offset, rule.return_slot, 0};
  if ((row->cfa.kind != PLACE_FROM_SP && row->cfa.kind != PLACE_FROM_FP) || row->cfa.offset < 0 ||
      !slot_of(row->fp, &rule.fp_slot))
    return (struct rule){.kind = RULE_COMPLEX};
  rule.kind = row->cfa.kind == PLACE_FROM_SP ? RULE_FROM_SP : RULE_FROM_FP;
  rule.offset = (uint32_t)row->cfa.offset;
  return rule;
}

struct rule cfi_rule_at(const struct eh_entry *entry, uintptr_t pc) {
  struct interpreter state = {.entry = entry, .location = entry->function};
  bool sound = run_until(&state, entry->common_program, pc);
  state.initial = state.row;
  if (!sound || !run_until(&state, entry->program, pc))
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
