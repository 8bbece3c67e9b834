// Watches the floating-point exception flags, and runs with every exception trapping.
// build: -lm
// not-under: tcmalloc
// expect-live: keep_while_trapping 134217728

#include <fenv.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_while_trapping)

int main(void) {
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
  CHECK(fesetround(FE_UPWARD) == 0);
  churn(2000);
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
  feenableexcept(FE_ALL_EXCEPT); // most aarch64 processors cannot trap
  churn(2000);
  keep_while_trapping();
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0 && fegetround() == FE_UPWARD);
  puts("ok");
}
