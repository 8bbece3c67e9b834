// Feeds arbitrary bytes to the reader of unwind tables, and what it makes of them to the cache.
#include <dwarf.h>

#include "src/preload/unwind/cfi.h"
#include "src/preload/unwind/expression.h"
#include "src/preload/unwind/rule_cache.h"
#include "tests/fuzz/fuzz.h"

enum { FUNCTION = 0x400000 };

static void check_rule(struct rule rule, uintptr_t pc) {
  FUZZ_CHECK(rule.kind <= RULE_NONE);
  struct rule cached;
  static uintptr_t fresh = 1 << 30; // never asked for before, so a hit is what was just added
  fresh += 4 + pc % 64 * 4;
  rule_cache_add(fresh, rule);
  if (!rule_cache_find(fresh, &cached))
    return;
  FUZZ_CHECK(memcmp(&cached, &rule, sizeof rule) == 0);
  if (rule.kind == RULE_FROM_SP)
    FUZZ_CHECK(rule.return_slot <= rule.offset && rule.fp_slot <= rule.offset);
}

// As .eh_frame_hdr followed by .eh_frame.
static void read_as_tables(struct span bytes, uintptr_t pc) {
  struct eh_index index;
  struct eh_entry entry;
  if (!eh_index_read(bytes, &index) || !eh_entry_find(&index, bytes, pc, &entry))
    return;
  FUZZ_MUST_REACH(entry);
  FUZZ_CHECK(entry.function <= pc);
  FUZZ_CHECK(span_holds(bytes, entry.program.at, entry.program.end - entry.program.at));
  check_rule(cfi_rule_at(&entry, pc), pc);
}

// As the instructions of a sound entry, which random tables would seldom reach.
static void read_as_instructions(struct span bytes, uintptr_t pc) {
  uintptr_t split = bytes.start + (bytes.end - bytes.start) / 4;
  struct eh_entry entry = {.function = FUNCTION,
                           .code_factor = 1,
                           .data_factor = (uint64_t)-8,
                           .return_register = MACHINE_LINK,
                           .common_program = {bytes.start, split, false},
                           .program = {split, bytes.end, false}};
  uint8_t *copy = malloc(bytes.end - split);
  cfi_copy_without_signing(&entry, copy);
  free(copy);
  struct place cfa, place;
  if (cfi_place_at(&entry, pc, pc % MACHINE_REGISTERS, &cfa, &place))
    FUZZ_CHECK(place.kind != PLACE_FROM_REGISTER || place.base < MACHINE_REGISTERS);
  check_rule(cfi_rule_at(&entry, pc), pc);
}

// Without loads, which may read any mapped memory: the sanitizer would object.
static void read_as_expression(struct span bytes) {
  const void *code = (const void *)bytes.start;
  size_t size = bytes.end - bytes.start;
  struct frame_state frame = {0};
  uintptr_t value = 0;
  if (memchr(code, DW_OP_deref, size) == NULL && memchr(code, DW_OP_deref_size, size) == NULL)
    expression_evaluate((struct dwarf_reader){bytes.start, bytes.end, false}, &frame, &value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0)
    return 0;
  struct span bytes = {(uintptr_t)data + 1, (uintptr_t)data + size};
  read_as_tables(bytes, bytes.start + 0x100 + data[0]);
  read_as_instructions(bytes, FUNCTION + data[0]);
  read_as_expression(bytes);
  return 0;
}
