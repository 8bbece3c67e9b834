// The code that a patched function jumps to. A stub makes the hooks' quick test, and then either
// jumps to a handler or runs the instructions that the patch displaced and goes back.
// Safe inside malloc. stub_x86_64.c and stub_aarch64.c implement this.
#ifndef PRELOAD_PATCH_STUB_H
#define PRELOAD_PATCH_STUB_H

#include "bitset/bitset.h"
#include "src/common/patch.h"

enum { STUB_SIZE = 160 };

// How far from a function its stub may lie, with a margin for what the function refers to.
extern const size_t STUB_REACH;

enum stub_test {
  STUB_ALWAYS,
  STUB_IF_DUE,    // as tracker_is_due, on the first argument
  STUB_IF_MARKED, // as bitset_may_contain, on the first argument
};

struct stub_request {
  uintptr_t function;
  size_t function_size;
  enum stub_test test;
  const uint64_t *countdown; // the calling thread's, in static thread-local storage
  const struct bitset *bits;
  void *handler;       // gets the function's arguments,
  const void *context; // with this as the sixth, unless it is NULL
};

struct stub {
  uintptr_t address; // given by the caller: where `code` is to run
  uint8_t code[STUB_SIZE];
  void *original; // calling this does what the function did before the patch
  struct patch patch;
};

// Changes no code. Returns false if the function's first instructions cannot be moved.
bool stub_make(const struct stub_request *request, struct stub *stub);

#endif
