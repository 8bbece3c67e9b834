#include "src/preload/sampler/sampler.h"

#include "src/common/hash.h"

// Fixed point, with 32 bits after the point.
#define ONE (UINT64_C(1) << 32)
#define LN_2 UINT64_C(2977044472)

// -ln(bits / 2^64), to within 2e-9.
static uint64_t negative_log(uint64_t bits) {
  int zeros = __builtin_clzll(bits | 1);
  uint64_t mantissa = (bits | 1) << zeros >> 31; // in [1, 2)
  // ln m = 2 (z + z^3/3 + z^5/5 + ...), where z = (m - 1) / (m + 1) is at most 1/3.
  uint64_t z = ((mantissa - ONE) << 32) / (mantissa + ONE), z_squared = z * z >> 32, series = 0;
#pragma GCC unroll 9
  for (int odd = 17; odd > 0; odd -= 2)
    series = ONE / (unsigned)odd + (series * z_squared >> 32);
  uint64_t whole = (uint64_t)(zeros + 1) * LN_2;
  return whole - min_u64(whole, series * z >> 31);
}

void sampler_begin(struct sampler *sampler, uint64_t seed, uint64_t interval) {
  sampler->random = hash_mix(seed);
  sampler->begun = true;
  sampler_redraw(sampler, interval);
}

void sampler_redraw(struct sampler *sampler, uint64_t interval) {
  sampler->random += HASH_GOLDEN; // also at an interval of 1, so that every draw leaves a trace
  if (interval == 1) {
    sampler->countdown = 0;
    return;
  }
  uint64_t exponential = negative_log(hash_mix(sampler->random));
  sampler->countdown = (uint64_t)((unsigned __int128)exponential * interval >> 32) + 1;
}
