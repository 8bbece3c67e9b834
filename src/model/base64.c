#include "src/model/base64.h"

#include <string.h>

#include "src/base/memory.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *base64_encode(const void *data, size_t size) {
  const uint8_t *bytes = data;
  char *text = must_alloc(size / 3 + 2, 4), *out = text;
  for (size_t at = 0; at < size; at += 3) {
    uint32_t group = 0;
    for (size_t i = 0; i < 3; i++)
      group = group << 8 | (at + i < size ? bytes[at + i] : 0);
    for (size_t i = 0; i < 4; i++)
      *out++ = at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

void *base64_decode(const char *text, size_t *size) {
  size_t length = strspn(text, digits);
  if (text[length + strspn(text + length, "=")] != '\0')
    return NULL;
  uint8_t *bytes = must_alloc(length / 4 + 1, 3);
  uint32_t group = 0, bits = 0;
  *size = 0;
  for (size_t i = 0; i < length; i++) {
    group = group << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
    if ((bits += 6) >= 8)
      bytes[(*size)++] = (uint8_t)(group >> (bits -= 8));
  }
  return bytes;
}
