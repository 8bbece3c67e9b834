#include "src/collector/heap/weight.h"

#include <math.h>

#include "src/common/hash.h"

struct amount sample_weight(uint64_t size, uint64_t interval, uint64_t identity) {
  if (interval == 1 || size == 0)
    return (struct amount){1, size};
  double blocks = -1 / expm1(-(double)size / (double)interval);
  // Always rounding 1.58 blocks to 2 would be a bias, so round up with the fraction's probability.
  double chance = (double)(hash_mix(identity) >> 11) * 0x1p-53;
  return (struct amount){(uint64_t)(blocks + chance), (uint64_t)(blocks * (double)size + 0.5)};
}
