#include "src/analysis/call_tree.h"

#include <string.h>

#include "src/analysis/estimate.h"

// Deeper calls are not told apart, which bounds the recursion of those who walk the tree.
enum { MOST_STEPS = 2048 };

// Where every block is recorded there is no sampling error, yet three small blocks are no trend.
// So each counts as one sample, or as one for each page of it.
enum { PAGE = 4096 };

// Resident pages are exact too, but any stack or table gains a few as it comes into use.
enum { RESIDENT_SAMPLE = 128 << 10 };

struct leaf *leaf_new(const struct recording *recording, const struct row *row,
                      const struct path *path, const struct axis *axis, batch_list *all) {
  struct leaf *leaf = NEW(struct leaf);
  double error = row_variance_per_byte(recording, row), size = row_block_size(row);
  double least = !row_is_heap(row) ? RESIDENT_SAMPLE : size >= 1 ? fmin(size, PAGE) : PAGE;
  double noise = fmax(error, least);
  *leaf = (struct leaf){.row = row, .path = path_copy(path, 0), .error_share = error / noise};
  COHORT_EACH(cohort, row->timeline) {
    struct batch batch = batch_of(axis, row_process(recording, row)->start, cohort);
    // An inherited block is recorded from when its parent let go of it, but was there all along.
    batch.born = row->inherited ? 0 : batch.born;
    batch.variance = (float)(batch.bytes * noise);
    leaf->allocated += batch.bytes / noise;
    if (all != NULL)
      ARRAY_ADD(*all, batch);
    if (batch.born >= batch.died)
      continue;
    ARRAY_ADD(leaf->batches, batch);
    leaf->samples += batch.bytes / noise;
  }
  return leaf;
}

void leaves_free(leaf_list *leaves) {
  ARRAY_EACH(leaf, *leaves) {
    free((*leaf)->path.calls.items);
    free((*leaf)->batches.items);
    free(*leaf);
  }
  free(leaves->items);
}

struct change leaf_change(const struct leaf *leaf, const struct growth *growth) {
  return growth_change(growth, &leaf->batches);
}

void leaves_gather(struct leaf *const *leaves, size_t count, batch_list *batches) {
  for (size_t i = 0; i < count; i++) {
    const batch_list *its = &leaves[i]->batches;
    if (its->count == 0)
      continue;
    ARRAY_RESERVE(*batches, batches->count + its->count);
    memcpy(batches->items + batches->count, its->items, its->count * sizeof *its->items);
    batches->count += its->count;
  }
}

// 0 past the path's end.
static uint64_t step_of(const struct leaf *leaf, uint32_t step) {
  size_t depth = leaf->path.calls.count;
  if (step / 2 >= depth || step >= MOST_STEPS)
    return 0;
  const struct call *call = leaf->path.calls.items[depth - 1 - step / 2];
  if (step % 2 == 0)
    return 1 + (uint64_t)call->function->id;
  // Generated code moves each time that it is compiled again.
  bool by_line = call->source->line > 0 || call->function->is_script;
  return (by_line ? (uint64_t)call->source->line : call->frame->address) << 1 | 1;
}

static uint32_t first_difference(const struct leaf *a, const struct leaf *b, uint32_t step) {
  const struct call *const *end_a = a->path.calls.items + a->path.calls.count - 1;
  const struct call *const *end_b = b->path.calls.items + b->path.calls.count - 1;
  size_t depth = min_u64(min_u64(a->path.calls.count, b->path.calls.count), MOST_STEPS / 2);
  for (size_t i = step / 2; i < depth && *(end_a - i) == *(end_b - i); i++)
    step = 2 * (i + 1);
  while (step_of(a, step) != 0 && step_of(a, step) == step_of(b, step))
    step++;
  return step;
}

static int by_path(const void *left, const void *right) {
  const struct leaf *a = *(struct leaf *const *)left, *b = *(struct leaf *const *)right;
  uint32_t step = first_difference(a, b, 0);
  if (step_of(a, step) != step_of(b, step))
    return step_of(a, step) < step_of(b, step) ? -1 : 1;
  return (a->row > b->row) - (a->row < b->row);
}

static struct node node_of(struct leaf **leaves, size_t count, uint32_t steps) {
  return (struct node){leaves, count, first_difference(leaves[0], leaves[count - 1], steps)};
}

struct node call_tree_root(const leaf_list *leaves) {
  qsort(leaves->items, leaves->count, sizeof(void *), by_path);
  return node_of(leaves->items, leaves->count, 0);
}

bool node_next_child(const struct node *node, struct node *child) {
  struct leaf **end = node->leaves + node->count;
  struct leaf **first = child->leaves == NULL ? node->leaves : child->leaves + child->count;
  if (first == end || step_of(end[-1], node->steps) == 0)
    return false;
  size_t count = 1;
  uint64_t step = step_of(*first, node->steps);
  while (first + count < end && step_of(first[count], node->steps) == step)
    count++;
  *child = node_of(first, count, node->steps);
  return true;
}

bool node_is_general(const struct node *node) {
  if (node->steps == 0)
    return true;
  const struct path *path = &node->leaves[0]->path;
  uint32_t index = node_index(node, node->leaves[0]);
  bool is_own = function_is_own_logic(path->calls.items[index]->function);
  if (is_own) {
    for (size_t i = index + 1; i < path->calls.count; i++)
      if (function_is_own_logic(path->calls.items[i]->function))
        return false;
    if (node->steps % 2 == 1)
      return true;
  }
  for (size_t i = 0; i < node->count; i++) {
    path = &node->leaves[i]->path;
    if (path->blamed < node_index(node, node->leaves[i]) &&
        function_is_own_logic(path_blamed(path)->function))
      return true;
  }
  return false;
}
