#include "src/heap/weight.h"

#include <math.h>

// From here up, rounding bytes to the nearest is off by under 0.05%.
enum { FINE_INTERVAL = 1024 };

// Always rounding 1.58 to 2 would be a bias, so this rounds up with the fraction's probability.
static int64_t round_fairly(double value, double chance) {
  int64_t whole = (int64_t)value;
  return whole + (chance < value - (double)whole);
}

struct amount sample_weight(uint64_t size, uint64_t interval, unsigned dither) {
  if (interval == 1 || size == 0)
    return (struct amount){1, (int64_t)size};
  double blocks = -1 / expm1(-(double)size / (double)interval);
  double chance = (dither + 0.5) / (1 << DITHER_BITS);
  return (struct amount){
      round_fairly(blocks, chance),
      round_fairly(blocks * (double)size, interval < FINE_INTERVAL ? chance : 0.5)};
}
