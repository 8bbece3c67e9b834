// Names the hexadecimal addresses on stdin as the collector would, for tests and benchmarks.
// Prints the address, then a "function<TAB>file<TAB>line" row for each frame.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/symbols/modules.h"

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs("usage: resolve /PATH/OF/BINARY [DEBUG_DIR...] <ADDRESSES\n", stderr);
    return 2;
  }
  struct binary_store *store = binary_store_new((const char *const *)argv + 2);
  struct host_identity host = ended_host(geteuid());
  struct wire_module *module = module_of_file(argv[1]);
  struct binary *binary = binary_open(store, &host, module);
  for (uint64_t address; scanf("%" SCNx64, &address) == 1;) {
    const struct source_line *lines;
    size_t count = binary_resolve(binary, address, &lines);
    printf("0x%" PRIx64 "\n", address);
    for (size_t i = 0; i < count; i++)
      printf("%s\t%s\t%d\n", lines[i].function, lines[i].file, lines[i].line);
  }
  if (binary_problem(binary) != NULL)
    fprintf(stderr, "%s %s\n", argv[1], binary_problem(binary));
  binary_release(binary);
  binary_store_free(store);
  free(module);
  return 0;
}
