#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "src/symbols/demangle.h"

static void check(const char *symbol, const char *expected) {
  char *name = demangle(symbol);
  assert_string_equal(name, expected);
  free(name);
}

TEST(each_scheme_is_understood) {
  check("_ZN5cache5Table4growEm", "cache::Table::grow(unsigned long)");
  check("_ZN5cache4grow17h0123456789abcdefE", "cache::grow");
  check("_RNvCs15kBYyAo9fc_5cache4grow", "cache::grow");
  check("_Zebra", "_Zebra");
}

TEST(copies_and_versions_count_as_the_function) {
  check("_Z4growm.isra.0.cold", "grow(unsigned long)");
  check("_ZN5cache4grow17h0123456789abcdefE.llvm.123", "cache::grow");
  check("grow.part.0", "grow");
  check("grow.cold", "grow");
  check("fopen@@GLIBC_2.2.5", "fopen");
  check("mime.part.Read", "mime.part.Read");
}

TEST(a_long_name_is_demangled) {
  char symbol[2100], expected[2100];
  snprintf(symbol, sizeof symbol, "_Z2000f%01999dv", 0);
  snprintf(expected, sizeof expected, "f%01999d()", 0);
  check(symbol, expected);
}

// Each parameter is a pair of the one before, so that the last would take 2^34 bytes to print.
TEST(a_name_that_explodes_is_left_alone) {
  char symbol[512] = "_Z1f1pIiiE";
  for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWX"; *digit != '\0'; digit++)
    sprintf(symbol + strlen(symbol), "S_IS%c_S%c_E", *digit, *digit);
  check(symbol, symbol);
  symbol[strlen("_Z1f1pIiiES_IS0_S0_E")] = '\0';
  check(symbol, "f(p<int, int>, p<p<int, int>, p<int, int> >)");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_scheme_is_understood),
      cmocka_unit_test(copies_and_versions_count_as_the_function),
      cmocka_unit_test(a_long_name_is_demangled),
      cmocka_unit_test(a_name_that_explodes_is_left_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
