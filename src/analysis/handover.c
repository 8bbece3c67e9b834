#include "src/analysis/handover.h"

#include <math.h>

struct walk {
  int from, to;
  struct leaf *const *first;
  struct change *before; // for each leaf, the sum over those before it
  batch_list batches;
  struct curve curve;
  struct change fall;
};

// Stops at the largest nodes that move steadily.
static void add_node(struct walk *walk, const struct node *node) {
  const struct change *start = &walk->before[node->leaves - walk->first],
                      *end = start + node->count;
  double bytes = end->bytes - start->bytes, variance = end->variance - start->variance;
  double moved = end->gained + end->lost - start->gained - start->lost;
  if (moved <= 0 || moved * moved < HINT_SAMPLES * variance)
    return;
  if (bytes * bytes >= HINT_SAMPLES * variance) {
    walk->batches.count = 0;
    for (size_t i = 0; i < node->count; i++)
      if (!node->leaves[i]->is_taken)
        leaves_gather(&node->leaves[i], 1, &walk->batches);
    curve_init(&walk->curve, &walk->batches);
    if (moves_steadily(&walk->curve, walk->from, walk->to)) {
      walk->fall.bytes -= bytes;
      walk->fall.variance += variance;
      return;
    }
  }
  for (struct node child = {0}; node_next_child(node, &child);)
    add_node(walk, &child);
}

struct change handover_fall(const struct node *root, int from, int to) {
  struct walk walk = {from, to, root->leaves,
                      .before = must_alloc(root->count + 1, sizeof *walk.before)};
  for (size_t i = 0; i < root->count; i++) {
    walk.before[i + 1] = walk.before[i];
    if (!root->leaves[i]->is_taken)
      ARRAY_EACH(batch, root->leaves[i]->batches)
        change_add(&walk.before[i + 1], *batch, from, to);
  }
  add_node(&walk, root);
  free(walk.before);
  free(walk.batches.items);
  walk.fall.bytes = fmax(walk.fall.bytes, 0);
  return walk.fall;
}

bool handover_excuses(struct handover *handover, struct change rise) {
  double left = handover->fall.bytes - handover->spent, excess = rise.bytes - left;
  bool exceeds = excess > rise.bytes / 4 &&
                 excess * excess > PROOF_SAMPLES * (rise.variance + handover->fall.variance);
  // A fall that is far larger than all the rises has another cause, and excuses none.
  if (left < rise.bytes / 2 || exceeds || handover->fall.bytes > 4 * handover->all_rises)
    return false;
  handover->spent += rise.bytes;
  return true;
}
