#include "src/preload/unwind/libunwind_step.h"

#include <stdatomic.h>

#include "src/preload/unwind/cfi.h"
#include "src/preload/unwind/code.h"
#include "src/preload/unwind/libunwind_loader.h"

// Far above what the longest real entry needs. It ends an expression that loops.
enum { MAX_READS = 1 << 20 };
enum { MAX_PROGRAM = 32 << 10 };

struct frame {
  struct code_module module;
  struct stack_window stack;
  uintptr_t *registers;
  unsigned reads;
  struct span program;  // the call frame instructions that libunwind is about to read
  uint8_t *replacement; // what it is shown instead: room for MAX_PROGRAM
};

static struct libunwind libunwind; // guarded by the side stack's lock

// Relaxed, since the loader's lock orders an unload before the load of any code in its place.
static atomic_bool cache_is_stale;

// libunwind 1.6 gives up on a function that signs its return address, so it is not told. The
// signature is stripped afterwards.
static bool hide_signing(struct frame *frame, uintptr_t pc) {
  struct eh_entry entry;
  if (!eh_entry_find(&frame->module.index, frame->module.entries, pc, &entry))
    return false;
  if (entry.program.end - entry.program.at <= MAX_PROGRAM) {
    cfi_copy_without_signing(&entry, frame->replacement);
    frame->program = (struct span){entry.program.at, entry.program.end};
  }
  return true;
}

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *procedure,
                          int need_unwind_info, void *argument) {
  const struct code_module *module = &((struct frame *)argument)->module;
  if (!hide_signing(argument, pc))
    return -UNW_EINVAL;
  unw_dyn_info_t table = {
      .start_ip = pc,
      .end_ip = pc + 1,
      .format = UNW_INFO_FORMAT_REMOTE_TABLE,
      .u.rti = {.segbase = module->index.header,
                .table_data = module->index.rows,
                .table_len = module->index.count * sizeof(struct eh_index_row) / sizeof pc},
  };
  // If we reported that there is no entry, libunwind would guess.
  int status = libunwind.search_table(space, pc, &table, procedure, need_unwind_info, argument);
  return status < 0 ? -UNW_EINVAL : status;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *argument) {
  (void)space, (void)procedure, (void)argument;
}

static int find_no_dynamic_list(unw_addr_space_t space, unw_word_t *address, void *argument) {
  (void)space, (void)address, (void)argument;
  return -UNW_ENOINFO;
}

static void replace_program(const struct frame *frame, uintptr_t address, unw_word_t *word) {
  uintptr_t start = max_u64(address, frame->program.start);
  uintptr_t end = min_u64(address + sizeof *word, frame->program.end);
  for (uintptr_t at = start; at < end; at++)
    ((uint8_t *)word)[at - address] = frame->replacement[at - frame->program.start];
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument) {
  (void)space;
  struct frame *frame = argument;
  if (write || ++frame->reads > MAX_READS)
    return -UNW_EINVAL;
  if (span_holds(frame->module.header, address, sizeof *value) ||
      span_holds(frame->module.entries, address, sizeof *value) ||
      span_holds(frame->module.text, address, sizeof *value))
    *value = load_word(address);
  else if (!stack_read(&frame->stack, address, value))
    return -UNW_EINVAL;
  replace_program(frame, address, value);
  return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument) {
  (void)space;
  if (write || number < 0 || number >= MACHINE_REGISTERS)
    return -UNW_EBADREG;
  *value = ((struct frame *)argument)->registers[number];
  return 0;
}

static int access_no_float(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value,
                           int write, void *argument) {
  (void)space, (void)number, (void)value, (void)write, (void)argument;
  return -UNW_EBADREG;
}

static bool prepare(void) {
  static const unw_accessors_t accessors = {
      .find_proc_info = find_procedure,
      .put_unwind_info = release_procedure,
      .get_dyn_info_list_addr = find_no_dynamic_list,
      .access_mem = access_memory,
      .access_reg = access_register,
      .access_fpreg = access_no_float,
  };
  if (libunwind.space == NULL && !libunwind_start(&libunwind, &accessors))
    return false;
  if (atomic_exchange_explicit(&cache_is_stale, false, memory_order_relaxed))
    libunwind.flush_cache(libunwind.space, 0, 0);
  return true;
}

void libunwind_forget_code(void) {
  atomic_store_explicit(&cache_is_stale, true, memory_order_relaxed);
}

bool step_by_libunwind(struct cursor *cursor, uintptr_t registers[MACHINE_REGISTERS]) {
  uintptr_t callee[MACHINE_REGISTERS];
  uint8_t replacement[MAX_PROGRAM];
  struct frame frame = {.stack = cursor->stack, .registers = callee, .replacement = replacement};
  if (cursor->sp_is_lower_bound || !prepare() || !code_find_module(cursor->pc, &frame.module) ||
      frame.module.entries.end == 0 || !cursor_registers(cursor, registers, callee))
    return false;

  unw_cursor_t caller;
  unw_word_t return_address, sp, fp;
  if (libunwind.init_remote(&caller, libunwind.space, &frame) != 0 ||
      libunwind.step(&caller) <= 0 || libunwind.get_reg(&caller, UNW_REG_IP, &return_address) ||
      libunwind.get_reg(&caller, UNW_REG_SP, &sp) || libunwind.get_reg(&caller, MACHINE_FP, &fp))
    return false;
  // On aarch64 it reports some failures as a success that did not move.
  if (sp == cursor->sp && (!cursor->interrupted || return_address == cursor->pc))
    return false;
  for (int i = 0; i < MACHINE_REGISTERS; i++)
    if (libunwind.get_reg(&caller, i, &registers[i]) != 0)
      registers[i] = 0;
  cursor_return(cursor, return_address, sp, fp);
  if (span_holds(frame.stack.readable, sp, 0))
    cursor->stack = frame.stack;
  return true;
}
