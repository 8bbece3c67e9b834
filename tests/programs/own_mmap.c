// A program whose own mmap and munmap make the system calls. gcc sees which registers they leave
// alone, and keeps the caller's values there, against the usual convention (-fipa-ra).
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { SIZE = 1 << 20 };

static inline long call(long number, long a, long b, long c, long d, long e, long f) {
#ifdef __x86_64__
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                   x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                   x5 __asm__("x5") = f;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
#endif
}

__attribute__((noinline)) void *mmap(void *wanted, size_t size, int access, int flags, int fd,
                                     off_t offset) {
  return (void *)call(SYS_mmap, (long)wanted, (long)size, access, flags, fd, offset);
}

__attribute__((noinline)) int munmap(void *address, size_t size) {
  return (int)call(SYS_munmap, (long)address, (long)size, 0, 0, 0, 0);
}

int main(int argc, __attribute__((unused)) char **argv) {
  double sum = 0;
  for (int i = 0; i < 100; i++) {
    char *space = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    space[0] = 1;
    sum += argc * 0.5 + munmap(space, SIZE);
  }
  printf("%g\n", sum);
  return 0;
}
