// Keeps one block at the end of each kind of stack. Build it with tests/stacks/chain.c and
// tests/stacks/odd_frames.c.
#include <stdlib.h>

#include "tests/stacks/chain.h"

enum { BLOCK_SIZE = 1000 };

#define KEEPER(name)                                                                               \
  FRAME static void name(void) {                                                                   \
    static void *volatile block;                                                                   \
    block = malloc(BLOCK_SIZE);                                                                    \
    (void)block;                                                                                   \
  }

KEEPER(keep_in_mixed_chain)
KEEPER(keep_behind_other_register)
KEEPER(keep_behind_generated_code)
KEEPER(keep_behind_garbage)
KEEPER(keep_in_recursion)
KEEPER(keep_beyond_search)

FRAME static void recurse(int depth, void (*keep)(void)) {
  if (depth > 1)
    recurse(depth - 1, keep);
  else
    keep();
  NO_TAIL_CALL();
}

int main(void) {
  mixed_chain(keep_in_mixed_chain);
  through_other_register(keep_behind_other_register);
  through_generated_code(keep_behind_generated_code, 3);
  without_table(keep_behind_garbage, 1);
  for (int depth = 100; depth <= 200; depth++)
    recurse(depth, keep_in_recursion);
  recurse(5000, keep_in_recursion);
  recurse(20000, keep_beyond_search);
  return 0;
}
