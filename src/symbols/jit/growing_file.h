// Follows a file that a runtime appends to, or now and then writes afresh.
#ifndef SYMBOLS_JIT_GROWING_FILE_H
#define SYMBOLS_JIT_GROWING_FILE_H

#include "src/linux/host_files.h"
#include "src/symbols/jit/code_table.h"

enum { GROWING_FILE_CHUNK = 1 << 20 };

// All zeros, with `fd` -1, has no file.
struct growing_file {
  int fd;
  uint64_t offset;    // of the first byte not yet parsed
  struct stat status; // at the last look
  struct moment seen; // from the last write before that look, to the look itself
  // The last bytes that were parsed. If they have changed, the file has been written afresh.
  char tail[64];
  uint64_t tail_offset;
  size_t tail_size;
};

// Returns how many bytes to go on by; 0 if more are needed. `bytes` is at most a chunk.
typedef uint64_t growing_file_parser(void *context, bool from_start, const char *bytes, size_t size,
                                     struct moment written);

// Takes `fd` in place of the file that it had.
void growing_file_switch(struct growing_file *file, int fd);

// Parses what is new.
void growing_file_read(struct growing_file *file, growing_file_parser *parse, void *context);

#endif
