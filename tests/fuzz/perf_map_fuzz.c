#include "src/symbols/jit/perf_map.h"
#include "tests/fuzz/jit_fuzz.h"

static uint64_t parse(struct code_table *table, bool from_start, const char *bytes, size_t size) {
  (void)from_start;
  return perf_map_parse(table, bytes, size, (struct moment){SECOND, 2 * SECOND});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (check_jit_parser(parse, data, size) > 0)
    FUZZ_MUST_REACH(code);
  return 0;
}
