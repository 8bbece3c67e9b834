// Allocates through C++ functions, several of which have no linkage name in gcc's DWARF.
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

void *volatile kept;

namespace {
struct Hidden {
  __attribute__((always_inline)) void take(size_t size) {
    kept = malloc(size); // line: take
  }
};
} // namespace

namespace store {
template <typename Item> struct Shelf {
  __attribute__((noinline)) void fill(int count) {
    Hidden().take(count * sizeof(Item) * 123456); // line: fill
  }
};

static __attribute__((noinline)) void stock(int count) {
  Shelf<char>().fill(count); // line: stock
  kept = kept;
}
} // namespace store

int main(int argc, char **) {
  auto *index = new std::map<std::string, std::vector<int>>;
  for (int i = 0; i < 100; i++)
    (*index)[std::string(40 + i, 'x')].resize(i);
  kept = index;
  auto open = [argc]() __attribute__((noinline)) {
    store::stock(argc); // line: lambda
    kept = kept;
  };
  open(); // line: main
  return kept == nullptr;
}
