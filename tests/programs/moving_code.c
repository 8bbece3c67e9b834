// A runtime in miniature: it generates a routine that calls malloc, moves it, and reuses its place.
// Usage: moving_code map|monotonic|ticks FOLDER [fork|private|crowded]
// With "private" it first mounts a new file system on FOLDER. With "crowded" its map also has 64 MB
// of other names.
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "src/base/clock.h"
#include "tests/symbols/jitdump_writer.h"

// Each calls its second argument with its first. All but CPython's form make a frame record.
#if defined(__x86_64__) && defined(LIKE_CPYTHON)
static const uint8_t routine[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd6, 0x48, 0x83, 0xc4, 0x08, 0xc3};
#elif defined(__x86_64__)
static const uint8_t routine[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#else
static const uint32_t routine[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif

static FILE *file;
static bool is_map;
static uint64_t (*stamp)(void);

static void generate(char *code, const char *name) {
  memcpy(code, routine, sizeof routine);
  __builtin___clear_cache(code, code + sizeof routine);
  if (is_map) {
    fprintf(file, "%lx %zx %s\n", (uintptr_t)code, sizeof routine, name);
    fflush(file);
  } else if (name != NULL) {
    dump_lines(file, (uintptr_t)code, &(struct dump_line){(uintptr_t)code, 7, "script.toy"}, 1);
    dump_load(file, stamp(), (uintptr_t)code, sizeof routine, name);
  }
}

static __attribute__((noinline)) void run(char *code, size_t size) {
  if (((void *(*)(size_t, void *(*)(size_t)))code)(size, malloc) == NULL)
    abort();
}

static void open_file(const char *format, const char *folder) {
  is_map = strcmp(format, "map") == 0;
  stamp = strcmp(format, "ticks") == 0 ? ticks_now : clock_now;
  char path[4096];
  snprintf(path, sizeof path, is_map ? "%s/perf-%d.map" : "%s/jit-%d.dump", folder, getpid());
  if ((file = fopen(path, "w+")) == NULL)
    err(1, "%s", path);
  if (!is_map) {
    dump_header(file, stamp == ticks_now, 0);
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
      err(1, "%s", path);
  }
  puts(path);
  fflush(stdout);
}

int main(int argc, char **argv) {
  if (argc < 3)
    return 2;
  bool forks = argc > 3 && strcmp(argv[3], "fork") == 0;
  if (argc > 3 && strcmp(argv[3], "private") == 0 && mount("none", argv[2], "tmpfs", 0, NULL) != 0)
    err(1, "mount");
  open_file(argv[1], argv[2]);
  char *code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long i = 0; argc > 3 && strcmp(argv[3], "crowded") == 0 && i < 16000; i++)
    fprintf(file, "%lx 40 %04000ld\n", 4096 + i * 64, i);
  generate(code, "first");
  run(code, 100001);
  usleep(600000); // a map has no times, and only a living host shows where its dump is
  if (forks && fork() != 0) {
    usleep(150000);
    generate(code, "only in the parent");
    wait(NULL);
  } else if (forks) {
    usleep(300000);
    run(code, 100004);
  } else {
    generate(code + 64, is_map ? "first" : NULL);
    if (!is_map)
      dump_move(file, stamp(), (uintptr_t)code, (uintptr_t)code + 64, sizeof routine);
    generate(code, "second");
    run(code + 64, 100002);
    run(code, 100003);
  }
  raise(SIGKILL);
}
