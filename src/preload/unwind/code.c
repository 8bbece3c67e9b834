#include "src/preload/unwind/code.h"

#include "src/preload/os/libc.h"
#include "src/preload/os/loaded_elf.h"
#include "src/preload/unwind/cfi.h"
#include "src/preload/unwind/rule_cache.h"
#include "src/preload/unwind/stack_memory.h"

enum { SIGRETURN_SIZE = sizeof MACHINE_SIGRETURN - 1 };

static _Atomic uintptr_t context_end; // stands alone, so it needs no ordering

// The loaded segment around `address` that has all of `flags`, or an empty span.
static struct span segment_around(const struct loaded_elf *elf, uintptr_t address, unsigned flags) {
  for (size_t i = 0; i < elf->segment_count; i++) {
    const Elf64_Phdr *segment = &elf->segments[i];
    uintptr_t start = elf->module->l_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
        address - start < segment->p_memsz)
      return (struct span){start, start + segment->p_memsz};
  }
  return (struct span){0, 0};
}

bool code_find_module(uintptr_t pc, struct code_module *module) {
  struct loaded_elf elf;
  if (!loaded_elf_find((void *)pc, &elf) || segment_around(&elf, pc, PF_X).end == 0)
    return false;
  *module = (struct code_module){.text = segment_around(&elf, pc, PF_X | PF_R)};
  uintptr_t header = elf.eh_frame_header;
  uintptr_t end = segment_around(&elf, header, PF_R).end;
  if (header != 0 && end != 0) {
    module->header = (struct span){header, end};
    if (eh_index_read(module->header, &module->index))
      module->entries = segment_around(&elf, module->index.entries, PF_R);
  }
  return true;
}

static bool is_sigreturn(uintptr_t address) {
  return memcmp((const void *)address, MACHINE_SIGRETURN, SIGRETURN_SIZE) == 0;
}

static struct rule rule_from_table(const struct code_module *module, uintptr_t pc) {
  struct eh_entry entry;
  if (module->entries.end == 0 || !eh_entry_find(&module->index, module->entries, pc, &entry))
    return (struct rule){.kind = RULE_NONE};
  return cfi_rule_at(&entry, pc);
}

// Apart from its caller, so that a hit in the cache needs little stack.
__attribute__((noinline)) static bool learn_rule(uintptr_t pc, bool interrupted,
                                                 struct rule *rule) {
  struct code_module module;
  *rule = (struct rule){.kind = RULE_NONE};
  if (!code_find_module(pc, &module))
    return false;
  uintptr_t next = interrupted ? pc : pc + 1;
  if (span_holds(module.text, next, SIGRETURN_SIZE) && is_sigreturn(next)) {
    rule->kind = RULE_SIGNAL;
    return true;
  }
  *rule = rule_from_table(&module, pc);
  if (interrupted)
    return true;
  if (module.text.end == 0) // execute-only, so the table has to vouch for it
    return rule->kind != RULE_NONE;
  return machine_ends_with_call((const uint8_t *)next, next - module.text.start);
}

bool code_find_rule(uintptr_t pc, bool interrupted, struct rule *rule) {
  if (!interrupted && rule_cache_find(pc, rule))
    return true;
  bool proven = learn_rule(pc, interrupted, rule);
  if (proven && !interrupted)
    rule_cache_add(pc, *rule);
  return proven;
}

bool code_peek_rule(uintptr_t pc, struct rule *rule) {
  return rule_cache_find(pc, rule) || learn_rule(pc, false, rule);
}

bool code_ends_call(uintptr_t pc) {
  return sys_can_read(pc + 1 - MACHINE_LONGEST_CALL, MACHINE_LONGEST_CALL) &&
         machine_ends_with_call((const uint8_t *)(pc + 1), MACHINE_LONGEST_CALL);
}

bool code_is_signal_trampoline(uintptr_t address) {
  return sys_can_read(address, SIGRETURN_SIZE) && is_sigreturn(address);
}

bool code_is_bare_return(uintptr_t address) {
  size_t size = sizeof MACHINE_BARE_RETURN - 1;
  return size > 0 && sys_can_read(address, size) &&
         memcmp((const void *)address, MACHINE_BARE_RETURN, size) == 0;
}

void code_find_context_end(void) {
  if (makecontext == NULL)
    return;
  uintptr_t stack[32];
  ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
  makecontext(&context, code_find_context_end, 0); // never run
  atomic_store_explicit(&context_end, machine_context_return(&context), memory_order_relaxed);
}

bool code_is_context_end(uintptr_t pc) {
  return pc + 1 == atomic_load_explicit(&context_end, memory_order_relaxed);
}
