#include "tests/stacks/chain.h"

#include <alloca.h>
#include <signal.h>
#include <stdlib.h>

static leaf_function *chain_leaf;

static void use(void *memory) {
  __asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME static void in_signal_handler(int number) {
  (void)number;
  chain_leaf();
  NO_TAIL_CALL();
}

FRAME static int in_qsort_callback(const void *a, const void *b) {
  (void)a, (void)b;
  raise(SIGUSR1);
  return 0;
}

FRAME static void with_huge_frame(void) {
  int numbers[150000];
  numbers[0] = numbers[1] = 0;
  qsort(numbers, 2, sizeof numbers[0], in_qsort_callback);
  use(numbers);
}

FRAME static void with_realigned_stack(size_t size) {
  _Alignas(128) char aligned[128];
  use(aligned);
  use(alloca(size));
  with_huge_frame();
  NO_TAIL_CALL();
}

FRAME static void with_alloca(size_t size) {
  use(alloca(size));
  with_realigned_stack(size);
  NO_TAIL_CALL();
}

FRAME __attribute__((optimize("omit-frame-pointer"))) static void without_frame_pointer(void) {
  char buffer[200];
  use(buffer);
  with_alloca(1000);
  NO_TAIL_CALL();
}

FRAME __attribute__((optimize("no-omit-frame-pointer"))) static void with_frame_pointer(void) {
  without_frame_pointer();
  NO_TAIL_CALL();
}

FRAME void mixed_chain(leaf_function *leaf) {
  struct sigaction action = {.sa_handler = in_signal_handler, .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  chain_leaf = leaf;
  with_frame_pointer();
  NO_TAIL_CALL();
}
