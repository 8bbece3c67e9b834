// Calls every hooked function. Each keep_* function is left with one block of 1,024 bytes, and each
// gone_* function with none.
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

constexpr size_t kSize = 1024;
constexpr std::align_val_t kAlign{256};
static void *volatile block;

template <typename Function> static Function *find(const char *name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

#define CASE(name, ...)                                                                            \
  extern "C" __attribute__((noinline)) void name() {                                               \
    __VA_ARGS__;                                                                                   \
    __asm__ volatile("");                                                                          \
  }                                                                                                \
  static const int ran_##name = (name(), 0);

#define KEEP(name, allocation) CASE(keep_##name, block = (allocation))
#define GONE(name, allocation, release) CASE(gone_##name, block = (allocation); release)

static inline __attribute__((always_inline)) void *aligned_by_posix() {
  void *result = nullptr;
  return posix_memalign(&result, 256, kSize) == 0 ? result : nullptr;
}

// NOLINTBEGIN(clang-analyzer-*): leaking is the point
KEEP(malloc, malloc(kSize))
KEEP(calloc, calloc(4, kSize / 4))
KEEP(realloc, realloc(block = malloc(1), kSize))
KEEP(reallocarray, reallocarray(block = malloc(1), 4, kSize / 4))
KEEP(posix_memalign, aligned_by_posix())
KEEP(aligned_alloc, aligned_alloc(256, kSize))
KEEP(memalign, memalign(256, kSize))
KEEP(valloc, valloc(kSize))
CASE(whole_page, block = pvalloc(kSize))
KEEP(new, operator new(kSize))
KEEP(new_array, operator new[](kSize))
KEEP(new_nothrow, operator new(kSize, std::nothrow))
KEEP(new_array_nothrow, operator new[](kSize, std::nothrow))
KEEP(new_aligned, operator new(kSize, kAlign))
KEEP(new_array_aligned, operator new[](kSize, kAlign))
KEEP(new_aligned_nothrow, operator new(kSize, kAlign, std::nothrow))
KEEP(new_array_aligned_nothrow, operator new[](kSize, kAlign, std::nothrow))

static auto *const sized = find<void(void *, size_t)>("free_sized");
static auto *const aligned_sized = find<void(void *, size_t, size_t)>("free_aligned_sized");

// Each has a size of its own, so that no later block takes its address and hides a missed free.
#define OWN (kSize * __LINE__)
GONE(free, malloc(OWN), free(block))
GONE(free_sized, malloc(OWN), sized(block, OWN))
GONE(free_aligned_sized, aligned_alloc(256, OWN), aligned_sized(block, 256, OWN))
GONE(plain, operator new(OWN), operator delete(block))
GONE(array, operator new[](OWN), operator delete[](block))
GONE(sized, operator new(OWN), operator delete(block, OWN))
GONE(array_sized, operator new[](OWN), operator delete[](block, OWN))
GONE(nothrow, operator new(OWN), operator delete(block, std::nothrow))
GONE(array_nothrow, operator new[](OWN), operator delete[](block, std::nothrow))
GONE(aligned, operator new(OWN, kAlign), operator delete(block, kAlign))
GONE(array_aligned, operator new[](OWN, kAlign), operator delete[](block, kAlign))
GONE(sized_aligned, operator new(OWN, kAlign), operator delete(block, OWN, kAlign))
GONE(array_both, operator new[](OWN, kAlign), operator delete[](block, OWN, kAlign))
GONE(nothrow_aligned, operator new(OWN, kAlign), operator delete(block, kAlign, std::nothrow))
GONE(array_all, operator new[](OWN, kAlign), operator delete[](block, kAlign, std::nothrow))

#ifdef WITH_JEMALLOC
#include <jemalloc/jemalloc.h>
KEEP(mallocx, mallocx(kSize, 0))
KEEP(rallocx, rallocx(mallocx(1, 0), kSize, 0))
CASE(keep_xallocx, block = mallocx(kSize - 1, 0); xallocx(block, kSize, 0, 0))
GONE(dallocx, mallocx(OWN, 0), dallocx(block, 0))
GONE(sdallocx, mallocx(OWN, 0), sdallocx(block, OWN, 0))
#endif

// A block that passed two hooks would be sampled twice as often, which only an estimate can show.
#define MANY(name, allocation)                                                                     \
  CASE(many_##name, for (int i = 0; i < 4000; i++) block = (allocation))
MANY(new, operator new(kSize))
MANY(new_nothrow, operator new[](kSize, std::nothrow))
MANY(new_aligned, operator new(kSize, kAlign))
MANY(new_aligned_nothrow, operator new[](kSize, kAlign, std::nothrow))
MANY(reallocarray, reallocarray(nullptr, 1, kSize))
MANY(calloc, calloc(1, kSize))
// NOLINTEND(clang-analyzer-*)

int main() {
  return 0;
}
