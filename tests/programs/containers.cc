// Allocates through the C++ library: containers, streams, exceptions and a thread.
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

using Index = std::map<std::string, std::vector<int>>;

static void fill(Index &index) {
  for (int i = 0; i < 200; i++) {
    std::ostringstream key;
    key << "a key too long to be stored in place " << i % 37;
    try {
      if (i % 10 == 0)
        throw std::runtime_error(key.str());
      index[key.str()].push_back(i);
    } catch (const std::runtime_error &error) {
      index[error.what()].resize(100);
    }
  }
}

int main() { // NOLINT(bugprone-exception-escape)
  Index index;
  fill(index);
  std::thread(fill, std::ref(index)).join();
  return index.empty();
}
