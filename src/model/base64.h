// Base64 as in RFC 4648, with padding. The caller frees the results.
#ifndef MODEL_BASE64_H
#define MODEL_BASE64_H

#include "src/common/basics.h"

char *base64_encode(const void *data, size_t size);

// NULL if `text` has any other character.
void *base64_decode(const char *text, size_t *size);

#endif
