#include "src/symbols/jit/jitdump.h"
#include "tests/fuzz/jit_fuzz.h"

static struct tick_clock readings;

static uint64_t parse(struct code_table *table, bool from_start, const char *bytes, size_t size) {
  static struct jitdump dump;
  if (from_start)
    dump = (struct jitdump){0};
  dump.clock = readings;
  return jitdump_parse(&dump, table, bytes, size, (struct moment){SECOND, 2 * SECOND});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // Readings from the future are never renewed, so both passes convert ticks alike.
  readings = (struct tick_clock){{1, 1}, {1 << 20, SECOND}, {UINT64_C(1) << 60, UINT64_C(1) << 62}};
  if (check_jit_parser(parse, data, size) > 0)
    FUZZ_MUST_REACH(code);
  return 0;
}
