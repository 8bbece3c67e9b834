// Allocates through calls that are inlined. Tests find the expected lines by their markers.
#include <stdlib.h>

void *volatile kept;

static inline __attribute__((always_inline)) void innermost(size_t size) {
  kept = malloc(size); // line: innermost
}

static inline __attribute__((always_inline)) void middle(size_t size) {
  innermost(size); // line: middle
}

// Larger than the address at which a position-independent program's code begins.
#define TEN_TIMES(statement)                                                                       \
  statement, statement, statement, statement, statement, statement, statement, statement,          \
      statement, statement
void never_called(void);
void never_called(void) {
  TEN_TIMES(TEN_TIMES(TEN_TIMES(kept = NULL)));
}

static __attribute__((noinline)) void outer(size_t count) {
  middle(count * 123456); // line: outer
}

int main(int argc, __attribute__((unused)) char **argv) {
  outer(argc); // line: main
  return kept == NULL;
}
