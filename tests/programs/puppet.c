// A host that does what it is told on stdin, a line at a time, and answers with its pid.
//   keep SITE COUNT SIZE   allocate under the function site_a, site_b or site_c
//   free SITE              free all of a site's blocks
//   churn COUNT            allocate and free
//   map SIZE               touch anonymous memory that no allocator knows
//   fork                   the child takes over the conversation until it is told to exit
//   exec PROGRAM
//   exit
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct block {
  struct block *next;
};

static struct block *sites[3];

#define DEFINE_SITE(name, index)                                                                   \
  __attribute__((noinline)) static void name(size_t size) {                                        \
    struct block *block = malloc(size);                                                            \
    block->next = sites[index];                                                                    \
    sites[index] = block;                                                                          \
  }
DEFINE_SITE(site_a, 0)
DEFINE_SITE(site_b, 1)
DEFINE_SITE(site_c, 2)

__attribute__((noinline)) static void churn(size_t count) {
  for (size_t i = 0; i < count; i++) {
    void *volatile block = malloc(1000);
    free(block);
  }
}

static void release(struct block **list) {
  for (struct block *block; (block = *list) != NULL; free(block))
    *list = block->next;
}

static void obey(const char *line) {
  static void (*const keep[])(size_t) = {site_a, site_b, site_c};
  char site = 'a', path[256];
  size_t count, size;
  if (sscanf(line, "keep %c %zu %zu", &site, &count, &size) == 3) {
    while (count-- > 0)
      keep[site - 'a'](size);
  } else if (sscanf(line, "free %c", &site) == 1) {
    release(&sites[site - 'a']);
  } else if (sscanf(line, "churn %zu", &count) == 1) {
    churn(count);
  } else if (sscanf(line, "map %zu", &size) == 1) {
    memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
  } else if (strcmp(line, "fork\n") == 0) {
    if (fork() != 0)
      wait(NULL);
  } else if (sscanf(line, "exec %255s", path) == 1) {
    execl(path, path, NULL);
    exit(1);
  } else {
    exit(strcmp(line, "exit\n") == 0 ? 0 : 1);
  }
}

// Arguments are obeyed before stdin. Neither stream has a buffer, so no line allocates by itself.
int main(int argc, char **argv) {
  setvbuf(stdin, NULL, _IONBF, 0);
  setvbuf(stdout, NULL, _IONBF, 0);
  for (int i = 1; i < argc; i++)
    obey(argv[i]);
  for (char line[256]; fgets(line, sizeof line, stdin) != NULL;) {
    obey(line);
    printf("%d\n", getpid());
  }
  return 0;
}
