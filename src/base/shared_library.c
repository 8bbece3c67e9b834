#include "src/base/shared_library.h"

#include <dlfcn.h>
#include <string.h>

#include "src/base/text.h"

bool shared_library_load(const struct shared_library *library, void *pointers) {
  void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL), *found = handle;
  for (size_t i = 0; found != NULL && library->symbols[i] != NULL; i++) {
    found = dlsym(handle, library->symbols[i]);
    memcpy((char *)pointers + i * sizeof found, &found, sizeof found);
  }
  if (found == NULL)
    say("%s needs %s: %s.\nInstall it; on Debian and Ubuntu the package is %s.", library->needed_by,
        library->file, dlerror(), library->package);
  return found != NULL;
}
