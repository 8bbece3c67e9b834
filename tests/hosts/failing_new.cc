// Makes operator new fail: it throws, returns null, or calls a handler that itself allocates.
// build: -std=c++17
// not-under: mimalloc
// expect-live: keep_in_handler 134217728
// expect-live: keep_after_throws 134217728

#include <new>

#include "tests/hosts/host.h"

extern "C" {
DEFINE_KEEP(keep_in_handler)
}

static volatile size_t too_large = PTRDIFF_MAX / 2;
static constexpr std::align_val_t kAlignment{256};
void *kept[BLOCKS];

static void on_failure() {
  std::set_new_handler(nullptr);
  keep_in_handler();
}

static bool throws(bool aligned) {
  try {
    kept[0] = aligned ? operator new[](too_large, kAlignment) : operator new(too_large);
  } catch (const std::bad_alloc &) {
    return true;
  }
  return false;
}

extern "C" NOINLINE void keep_after_throws() {
  for (int i = 0; i < BLOCKS; i += 4) {
    kept[i] = operator new(BLOCK_SIZE);
    kept[i + 1] = operator new[](BLOCK_SIZE, std::nothrow);
    kept[i + 2] = operator new(BLOCK_SIZE, kAlignment);
    kept[i + 3] = operator new[](BLOCK_SIZE, kAlignment, std::nothrow);
  }
}

int main() {
  std::set_new_handler(on_failure);
  for (int i = 0; i < 20; i++) {
    CHECK(throws(i % 2));
    kept[0] = operator new(too_large, std::nothrow);
    CHECK(kept[0] == nullptr);
  }
  keep_after_throws();
  puts("ok");
}
