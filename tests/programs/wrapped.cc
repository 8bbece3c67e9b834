// Each hold_* function keeps memory through some allocator wrapper, and should be its call site.
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#define APART __attribute__((noinline))

static void *volatile kept;

APART static void pool_grow(size_t size) {
  kept = malloc(size);
}

APART static void *pool_take(size_t size) {
  pool_grow(size);
  return kept;
}

namespace store {

template <typename T> APART std::string *hold_string(T length) {
  return new std::string(length, 'x');
}

struct Index {
  std::vector<int> numbers;
  std::map<int, std::string> ordered;
  std::unordered_map<int, int> hashed;
  std::shared_ptr<std::vector<char>> shared;

  APART void hold_vector() {
    for (int i = 0; i < 10000; i++)
      numbers.push_back(i);
  }

  APART void hold_maps() {
    for (int i = 0; i < 1000; i++)
      ordered[hashed[i] = i] = std::string(100, 'y');
  }

  APART Index &operator<<(size_t size) {
    shared = std::make_shared<std::vector<char>>(size);
    return *this;
  }
};

} // namespace store

APART static void hold_duplicate(const char *text) {
  kept = strdup(text);
}

APART static void hold_pooled() {
  kept = pool_take(70000);
}

int main() {
  auto *index = new store::Index;
  std::string *text = store::hold_string(50000);
  index->hold_vector();
  index->hold_maps();
  *index << 60000;
  hold_duplicate(text->c_str());
  hold_pooled();
  kept = index;
  kept = text;
  return 0;
}
