#include "src/base/gzip.h"

#include <endian.h>
#include <limits.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "src/base/memory.h"
#include "src/base/text.h"

enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8, STEP = 64 << 10 };

static voidpf allocate(__attribute__((unused)) voidpf context, uInt count, uInt size) {
  return must_resize(NULL, count, size);
}

void *gzip_pack(const void *data, size_t size, size_t *packed_size) {
  z_stream stream = {.next_in = data, .zalloc = allocate};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
  size_t capacity = deflateBound(&stream, size);
  unsigned char *packed = stream.next_out = must_resize(NULL, capacity, 1);
  for (int result = Z_OK; result == Z_OK;) {
    stream.avail_in = min_u64(size - stream.total_in, UINT_MAX);
    stream.avail_out = min_u64(capacity - stream.total_out, UINT_MAX);
    result = deflate(&stream, size - stream.total_in <= UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
  }
  *packed_size = stream.total_out;
  deflateEnd(&stream);
  return must_resize(packed, *packed_size, 1);
}

size_t gzip_stated_size(const void *packed, size_t packed_size) {
  uint32_t size;
  memcpy(&size, (const char *)packed + packed_size - sizeof size, sizeof size);
  return le32toh(size);
}

static char *too_large(void) {
  return must_format("it unpacks to more than %s, which is the limit",
                     format_size(INPUT_LIMIT).text);
}

void *gzip_unpack(const void *data, size_t size, size_t *unpacked_size, char **problem) {
  if (size > INPUT_LIMIT) {
    *problem = too_large();
    return NULL;
  }
  if (size < 2 || memcmp(data, "\x1f\x8b", 2) != 0)
    return must_copy(data, *unpacked_size = size);

  z_stream stream = {.next_in = data, .avail_in = size, .zalloc = allocate};
  inflateInit2(&stream, GZIP_WINDOW);
  ARRAY(unsigned char) out = {0};
  int result = Z_OK;
  while (result == Z_OK && out.count <= INPUT_LIMIT) {
    ARRAY_RESERVE(out, out.count + STEP);
    stream.next_out = out.items + out.count;
    stream.avail_out = STEP;
    result = inflate(&stream, Z_NO_FLUSH);
    out.count += STEP - stream.avail_out;
    if (result == Z_STREAM_END && stream.avail_in > 0) // a gzip file may have several members
      result = inflateReset(&stream);
  }
  bool whole = result == Z_STREAM_END && out.count <= INPUT_LIMIT;
  if (whole)
    *unpacked_size = out.count;
  else if (out.count > INPUT_LIMIT)
    *problem = too_large();
  else if (result == Z_BUF_ERROR)
    *problem = must_copy_text("it is truncated: the gzip data ends early");
  else
    *problem = must_format("its gzip data is damaged (%s)", stream.msg ? stream.msg : "bad header");
  inflateEnd(&stream);
  if (whole)
    return out.items;
  free(out.items);
  return NULL;
}
