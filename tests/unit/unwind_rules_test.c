// The reader of unwind tables against libdw's, and the cache of rules against a plain model.
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/preload/unwind/cfi.h"
#include "src/preload/unwind/code.h"
#include "src/preload/unwind/rule_cache.h"
#include "tests/unit/unit.h"

// How far below the CFA libdw says that a register is saved, or 0.
static uint32_t slot_by_libdw(Dwarf_Frame *frame, int number) {
  Dwarf_Op room[3], *ops;
  size_t count;
  assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
  return count == 2 && ops[0].atom == DW_OP_call_frame_cfa ? (uint32_t)-ops[1].number : 0;
}

// Returns whether the rule is of a plain kind.
static bool compare_row(Dwarf_Frame *frame, struct rule rule) {
  Dwarf_Op *cfa;
  size_t count;
  assert_int_not_equal(rule.kind, RULE_NONE);
  if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP)
    return false;
  assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
  assert_true(count == 1 && cfa->atom == DW_OP_bregx);
  assert_int_equal(cfa->number, rule.kind == RULE_FROM_SP ? MACHINE_SP : MACHINE_FP);
  assert_int_equal(cfa->number2, rule.offset);
  assert_int_equal(slot_by_libdw(frame, MACHINE_FP), rule.fp_slot);
  assert_int_equal(slot_by_libdw(frame, dwarf_frame_info(frame, NULL, NULL, NULL)),
                   rule.return_slot);
  return true;
}

static void compare_library(const char *name, const char *function) {
  struct link_map *library = dlopen(name, RTLD_NOW);
  struct code_module module;
  assert_non_null(library);
  assert_true(code_find_module((uintptr_t)dlsym(library, function), &module));
  int fd = open(library->l_name, O_RDONLY);
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
  Dwarf_CFI *table = dwarf_getcfi_elf(elf);
  assert_non_null(table);

  size_t rows = 0, plain = 0;
  for (uintptr_t pc = module.text.start; pc < module.text.end; pc += 23) {
    Dwarf_Frame *frame = NULL;
    struct eh_entry entry;
    bool covered = eh_entry_find(&module.index, module.entries, pc, &entry);
    assert_int_equal(covered, dwarf_cfi_addrframe(table, pc - library->l_addr, &frame) == 0);
    rows += covered;
    plain += covered && compare_row(frame, cfi_rule_at(&entry, pc));
    free(frame);
  }
  assert_true(rows > 10000 && plain > rows / 100 * 95);
  dwarf_cfi_end(table);
  elf_end(elf);
  close(fd);
}

TEST(rules_of_real_libraries_match_libdw) {
  compare_library("libc.so.6", "qsort");
  compare_library("libstdc++.so.6", "__cxa_throw");
}

// Odd ones among these cannot be packed.
static struct rule rule_for(uintptr_t pc) {
  uint64_t random = hash_mix(pc);
  struct rule rule = {.kind = random % (RULE_NONE + 1)};
  if (rule.kind > RULE_REALIGNED)
    return rule;
  rule.offset = 16 + (random >> 8) % (random & 0x80 ? 100 : 100000) * 8;
  rule.return_slot = MACHINE_RETURN_SLOT ? MACHINE_RETURN_SLOT : 8 + (random >> 32) % 3 * 8;
  rule.fp_slot = random & 0x40 ? rule.return_slot + 8 : 0;
  return rule;
}

static uintptr_t random_pc(uint64_t *seed) {
  uint64_t random = next_random(seed);
  return (random & 1 ? 0x400000 : UINT64_C(0x7f1200000000)) +
         (random >> 8) % 20000 * (5 << MACHINE_CODE_SHIFT) + 3;
}

TEST(cache_never_gives_the_rule_of_another_address) {
  uint64_t seed = 1;
  size_t hits = 0;
  for (int round = 0; round < 500000; round++) {
    uintptr_t pc = random_pc(&seed);
    struct rule found, expected = rule_for(pc);
    if (rule_cache_find(pc, &found)) {
      assert_memory_equal(&found, &expected, sizeof found);
      hits++;
    } else {
      rule_cache_add(pc, expected);
    }
  }
  assert_true(hits > 50000);
}

TEST(cleared_cache_holds_nothing_even_for_tiny_addresses) {
  uint64_t seed = 1;
  struct rule found;
  rule_cache_clear();
  for (uintptr_t tiny = 0; tiny < 8 * RULE_CACHE_SETS; tiny++)
    assert_false(rule_cache_find(tiny, &found) || rule_cache_find(random_pc(&seed), &found));
}

TEST(addresses_that_share_a_set_are_all_kept) {
  const struct rule rule = {RULE_FROM_SP, 48, 8, 16};
  const uintptr_t stride = (uintptr_t)RULE_CACHE_SETS << MACHINE_CODE_SHIFT;
  struct rule found;
  for (uintptr_t way = 1; way <= RULE_CACHE_WAYS; way++)
    rule_cache_add(way * stride + 3, rule);
  for (uintptr_t way = 1; way <= RULE_CACHE_WAYS; way++) {
    assert_true(rule_cache_find(way * stride + 3, &found));
    assert_false(rule_cache_find(way * stride + 2, &found));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(rules_of_real_libraries_match_libdw),
      cmocka_unit_test(cache_never_gives_the_rule_of_another_address),
      cmocka_unit_test(cleared_cache_holds_nothing_even_for_tiny_addresses),
      cmocka_unit_test(addresses_that_share_a_set_are_all_kept),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
