// As many malloc and free pairs of about 80 bytes as the argument says.
#include <stdlib.h>

int main(int argc, char **argv) {
  long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  for (long i = 0; i < count; i++) {
    void *volatile block = malloc(64 + (size_t)i % 32);
    free(block);
  }
  return 0;
}
