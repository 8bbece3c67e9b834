// Fetches debug files from the debuginfod servers that the user has named in DEBUGINFOD_URLS.
#ifndef SYMBOLS_DOWNLOAD_H
#define SYMBOLS_DOWNLOAD_H

#include "src/symbols/build_id.h"

// A descriptor of the file in the user's cache, or a negative value. If that takes long, it says
// so on stderr, naming `binary`. For the resolving thread.
int download_debug_file(const struct build_id *id, const char *binary);

#endif
