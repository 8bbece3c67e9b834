// Replaces only the plain operator new and delete, and relies on the standard
// array, nothrow and sized forms forwarding to that pair.
// build: -std=c++17 -Wno-sized-deallocation
// not-under: jemalloc tcmalloc mimalloc
// expect-live: keep_arrays 134217728
// expect-live: use_every_form 0

#include <new>

#include "tests/hosts/host.h"

// Every block starts with a header, so it cannot be passed straight to free.
constexpr size_t kHeader = 16;
constexpr long kMagic = 0x600db10c;

static volatile long news, deletes;
char *kept[BLOCKS];

NOINLINE void *operator new(size_t size) {
  char *start = static_cast<char *>(malloc(kHeader + size));
  if (start == nullptr)
    throw std::bad_alloc();
  *reinterpret_cast<long *>(start) = kMagic;
  news = news + 1;
  return start + kHeader;
}

NOINLINE void operator delete(void *block) noexcept {
  if (block == nullptr)
    return;
  char *start = static_cast<char *>(block) - kHeader;
  CHECK(*reinterpret_cast<long *>(start) == kMagic);
  deletes = deletes + 1;
  free(start);
}

extern "C" NOINLINE void use_every_form(size_t size) {
  long news_before = news, deletes_before = deletes;
  void *volatile array = operator new[](size);
  void *volatile nothrow = operator new(size, std::nothrow);
  void *volatile plain = operator new(size);
  CHECK(news == news_before + 3);
  operator delete[](array);
  // NOLINTBEGIN(clang-analyzer-unix.MismatchedDeallocator): it is our own pair
  operator delete(nothrow, std::nothrow);
#ifdef __cpp_sized_deallocation
  operator delete(plain, size);
#else
  operator delete(plain);
#endif
  // NOLINTEND(clang-analyzer-unix.MismatchedDeallocator)
  CHECK(deletes == deletes_before + 3);
}

extern "C" NOINLINE void keep_arrays() {
  for (char *&block : kept)
    block = new char[(2 << 20) - kHeader];
}

int main() {
  for (size_t i = 0; i < 1000; i++)
    use_every_form(16 + i * 7919 % 65536);
  keep_arrays();
  puts("ok");
}
