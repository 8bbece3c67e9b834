#ifndef TOOLS_LIBRARY_PATH_H
#define TOOLS_LIBRARY_PATH_H

#define LIBRARY_NAME "libheapprof.so"

// Finds the library from the command's own path, in a build tree or an installation.
// The caller frees the result. Says why, and returns NULL, if there is none that can be preloaded.
char *library_path(void);

// The same, or a link to it, such that LD_PRELOAD can hold it.
char *library_to_preload(void);

#endif
