// Runs a script in libpython, twice over. Unless it is linked to that, it is unloaded in between.
// Arguments: the library, the script, and then "bypass" to put an allocator in place of its own.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

struct allocator {
  void *context, *malloc, *calloc, *realloc, *free;
};

enum { DOMAIN_MEM = 1, DOMAIN_OBJECT = 2 };

static void *python;
static struct allocator original;

#define CALL(name, type, ...) ((type)dlsym(python, name))(__VA_ARGS__)

static void *other_malloc(void *context, size_t size) {
  return ((void *(*)(void *, size_t))original.malloc)(context, size);
}

__attribute__((noinline)) static void keep_without_python(void) {
  static void *volatile block;
  block = malloc(3 << 20);
  (void)block;
}

__attribute__((noinline)) static void run_script(const char *script) {
  if (CALL("PyRun_SimpleString", int (*)(const char *), script) != 0)
    _exit(1);
}

int main(int count, char **arguments) {
  for (int round = 0;; round++) {
    if ((python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL)) == NULL)
      return 1;
    if (count > 3 && round == 0) {
      CALL("PyMem_GetAllocator", void (*)(int, void *), DOMAIN_OBJECT, &original);
      struct allocator other = original;
      other.malloc = other_malloc;
      CALL("PyMem_SetAllocator", void (*)(int, void *), DOMAIN_MEM, &other);
      CALL("PyMem_SetAllocator", void (*)(int, void *), DOMAIN_OBJECT, &other);
    }
    if (getenv("DEBUG_HOOKS") != NULL) {
      int configuration[16];
      CALL("PyPreConfig_InitPythonConfig", void (*)(void *), configuration);
      struct status {
        long words[4];
      };
      CALL("Py_PreInitialize", struct status(*)(void *), configuration);
      CALL("PyMem_SetupDebugHooks", void (*)(void));
    }
    CALL("Py_InitializeEx", void (*)(int), 0);
    run_script(arguments[2]);
    if (round == 1 || count > 3)
      _exit(0);
    CALL("Py_Finalize", void (*)(void));
    if (getenv("DEBUG_HOOKS") == NULL)
      dlclose(python);
    keep_without_python();
  }
}
