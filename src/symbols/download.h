// Fetches debug files from the debuginfod servers that the user has named in DEBUGINFOD_URLS, on a
// thread of its own. The functions are for the resolving thread.
#ifndef SYMBOLS_DOWNLOAD_H
#define SYMBOLS_DOWNLOAD_H

#include "src/symbols/build_id.h"

struct downloader;

// NULL if no server is named.
struct downloader *downloader_new(void);

// Cancels the downloads in progress. Accepts NULL.
void downloader_free(struct downloader *downloader);

// See binary_store_await_downloads. Until then, all downloads together are waited for only briefly.
void downloader_be_patient(struct downloader *downloader);

// A descriptor of the file in the user's cache, -EINPROGRESS if it may yet come, or another
// negative value. `binary` is for messages.
int download_debug_file(struct downloader *downloader, const struct build_id *id,
                        const char *binary);

// Whether download_debug_file would still give -EINPROGRESS.
bool download_is_under_way(struct downloader *downloader, const struct build_id *id);

#endif
