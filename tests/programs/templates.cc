// Instances of one template, with long names, of which one leaks.
#include <map>
#include <string>
#include <unistd.h>
#include <vector>

struct Order {};
struct Invoice {};
using Index = std::map<std::string, std::vector<std::map<std::string, std::vector<std::string>>>>;

namespace company::storage::replication::internal {
template <class Keys, class Item> struct WriteAheadLogSegmentPool {
  char *volatile newest = nullptr;
  __attribute__((noinline)) void add(size_t size) {
    newest = new char[size]();
  }
};
} // namespace company::storage::replication::internal

int main() {
  company::storage::replication::internal::WriteAheadLogSegmentPool<Index, Order> orders;
  company::storage::replication::internal::WriteAheadLogSegmentPool<Index, Invoice> invoices;
  invoices.add(40 << 20);
  for (int i = 0; i < 100; i++) {
    orders.add(1 << 20);
    usleep(20000);
  }
}
