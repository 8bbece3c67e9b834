#include "src/outputs/flight/mark.h"

#define LONGEST_CALM (300 * SECOND)

bool mark_is_crossed(struct mark *mark, uint64_t height, uint64_t level, uint64_t now) {
  if (level < mark_floor(height))
    mark->is_above = false;
  if (level < height || mark->is_above || now < mark->calm_until)
    return false;
  bool starts_afresh = mark->calm == 0 || now > mark->calm_until + LONGEST_CALM;
  uint64_t calm = starts_afresh ? SECOND : min_u64(2 * mark->calm, LONGEST_CALM);
  *mark = (struct mark){true, calm, now + calm};
  return true;
}
