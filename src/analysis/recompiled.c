#include "src/analysis/recompiled.h"

#include "src/analysis/blame.h"

// The innermost call, if generated code led to it.
static const struct call *callee_of_generated_code(const struct leaf *leaf) {
  ARRAY_EACH(call, leaf->path.calls)
    if ((*call)->frame->kind == FRAME_JIT)
      return leaf->path.calls.items[0];
  return NULL;
}

// Whether it keeps nearly all that it allocated, and stopped allocating by `point`.
static bool stopped_by(const struct leaf *leaf, int point, int last) {
  double kept = 0, freed = 0;
  ARRAY_EACH(batch, leaf->batches) {
    if (batch->born > point)
      return false;
    *(batch->died > last ? &kept : &freed) += batch->bytes;
  }
  return freed < kept / 4;
}

void add_earlier_compilations(struct finding *finding, const struct recording *recording,
                              const struct period *period, const struct suspect *suspect,
                              const leaf_list *leaves) {
  const struct call *callee = callee_of_generated_code(suspect->leaves.items[0]);
  if (callee == NULL)
    return;
  int first_born = NEVER;
  struct suspect whole = {0};
  ARRAY_EACH(leaf, suspect->leaves) {
    ARRAY_ADD(whole.leaves, *leaf);
    ARRAY_EACH(batch, (*leaf)->batches)
      first_born = batch->born < first_born ? batch->born : first_born;
  }
  ARRAY_EACH(leaf, *leaves)
    if (!(*leaf)->is_taken && callee_of_generated_code(*leaf) == callee &&
        stopped_by(*leaf, first_born + 1, period->last))
      ARRAY_ADD(whole.leaves, *leaf);
  batch_list batches = {0};
  leaves_gather(whole.leaves.items, whole.leaves.count, &batches);
  whole.growth = growth_of_batches(period, &batches, PROOF_STRICT);
  if (whole.growth.trend == GROWS && whole.growth.from < suspect->growth.from) {
    ARRAY_EACH(leaf, whole.leaves)
      (*leaf)->is_taken = true;
    struct finding longer = finding_of_suspect(recording, period, &whole, NULL);
    finding->rate = longer.rate;
    finding->grown = longer.grown;
    finding->from = longer.from;
    grown_row_list rows = finding->rows;
    finding->rows = longer.rows;
    longer.rows = rows;
    finding_clear(&longer);
  }
  free(batches.items);
  free(whole.leaves.items);
}
