// Only compiled, never run: ordinary use of a standard container.
#include <map>

int count_repeated(const long *words, int count) {
  std::map<long, int> seen;
  int repeated = 0;
  for (int i = 0; i < count; i++)
    repeated += ++seen[words[i]] == 2;
  return repeated;
}
