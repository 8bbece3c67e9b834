#include "src/collector/heap/weight.h"

#include <math.h>

#include "src/common/hash.h"

// Always rounding 1.58 to 2 would be a bias, so this rounds up with the fraction's probability.
static uint64_t round_fairly(double value, double chance) {
  int64_t whole = (int64_t)value;
  return (uint64_t)whole + (chance < value - (double)whole);
}

struct amount sample_weight(uint64_t size, uint64_t interval, uint64_t identity) {
  if (interval == 1 || size == 0)
    return (struct amount){1, size};
  double blocks = -1 / expm1(-(double)size / (double)interval);
  double chance = (double)(hash_mix(identity) >> 11) * 0x1p-53;
  return (struct amount){round_fairly(blocks, chance), round_fairly(blocks * (double)size, chance)};
}
