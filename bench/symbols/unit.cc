// Ordinary template-heavy C++. The large binary is many copies of this unit.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

std::vector<std::string> commonest(const std::string &text, const std::string &pattern) {
  std::regex word(pattern);
  std::unordered_map<std::string, int> counts;
  for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
    counts[at->str()]++;
  std::multimap<int, std::shared_ptr<std::string>, std::greater<>> ranked;
  for (const auto &[name, count] : counts)
    ranked.emplace(count, std::make_shared<std::string>(name));
  std::vector<std::string> names;
  std::transform(ranked.begin(), ranked.end(), std::back_inserter(names),
                 [](const auto &entry) { return *entry.second; });
  return names;
}
