// Two processes take turns to hold one block, so their total never reaches two.
//   relay TURNS SIZE
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void hold(size_t size) {
  void *volatile block = malloc(size);
  free(block);
}

int main(int argc, char **argv) {
  int there[2], back[2];
  if (argc != 3 || pipe(there) != 0 || pipe(back) != 0)
    return 1;
  long turns = strtol(argv[1], NULL, 10);
  size_t size = strtoul(argv[2], NULL, 10);
  char baton = 0;
  pid_t child = fork();
  if (child < 0 || (child == 0 && write(back[1], &baton, 1) != 1))
    return 1;
  for (long turn = 0; turn < turns; turn++) {
    if (read(child == 0 ? there[0] : back[0], &baton, 1) != 1)
      return 1;
    void *volatile block = malloc(size);
    for (int i = 0; i < 20; i++)
      hold(1);
    free(block);
    if (write(child == 0 ? back[1] : there[1], &baton, 1) != 1)
      return 1;
  }
  wait(NULL);
  return 0;
}
